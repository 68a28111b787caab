package fakes

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"
)

var (
	// markup matches a tag or a line break, and sepaText what may remain of a payment file without those.
	markup   = regexp.MustCompile(`<[^>]*>|\n`)
	sepaText = regexp.MustCompile(`^[A-Za-z0-9/?:().,'+ -]*$`)
)

// The fake bank knows only these countries. It is in the European Economic Area itself.
const countriesInEEA, otherSEPACountries = "NL DE BE", "CH GB"

type bankParty struct {
	Name    string `xml:"Nm"`
	Town    string `xml:"PstlAdr>TwnNm"`
	Country string `xml:"PstlAdr>Ctry"`
}

// checkPaymentFile applies the rules that a bank has beyond the schema.
func checkPaymentFile(file string) error {
	if !sepaText.MatchString(markup.ReplaceAllString(file, "")) {
		return fmt.Errorf("the file has a character outside SEPA's set:\n%s", file)
	}
	var read struct {
		Instructions []struct {
			Level      string    `xml:"PmtTpInf>SvcLvl>Cd"`
			Bearer     string    `xml:"ChrgBr"`
			Debtor     bankParty `xml:"Dbtr"`
			Creditor   bankParty `xml:"CdtTrfTxInf>Cdtr"`
			IBAN       string    `xml:"CdtTrfTxInf>CdtrAcct>Id>IBAN"`
			OldBIC     string    `xml:"CdtTrfTxInf>CdtrAgt>FinInstnId>BIC"`
			BIC        string    `xml:"CdtTrfTxInf>CdtrAgt>FinInstnId>BICFI"`
			Remittance string    `xml:"CdtTrfTxInf>RmtInf>Ustrd"`
			Amount     struct {
				Currency string `xml:"Ccy,attr"`
			} `xml:"CdtTrfTxInf>Amt>InstdAmt"`
		} `xml:"CstmrCdtTrfInitn>PmtInf"`
	}
	if err := xml.Unmarshal([]byte(file), &read); err != nil {
		return err
	}
	for _, each := range read.Instructions {
		inEEA := strings.Contains(countriesInEEA, each.IBAN[:2])
		isSEPA := each.Amount.Currency == "EUR" && (inEEA || strings.Contains(otherSEPACountries, each.IBAN[:2]))
		hasDetails := each.BIC+each.OldBIC != "" && each.Debtor.Town != "" && each.Creditor.Town != "" && each.Creditor.Country != ""
		switch {
		case isSEPA != (each.Level == "SEPA") || isSEPA != (each.Bearer == "SLEV"):
			return fmt.Errorf("the transfer %+v has the wrong service level or charge bearer", each)
		case !inEEA && !hasDetails:
			return fmt.Errorf("the transfer %+v lacks a BIC or an address", each)
		case len(each.Debtor.Name) > 70 || len(each.Creditor.Name) > 70 || len(each.Remittance) > 140:
			return fmt.Errorf("the transfer %+v has a text that is too long", each)
		}
	}
	return nil
}

// RejectTransfer returns a pain.002 report, version 10, that rejects one transfer of a file with a reason code.
func RejectTransfer(fileID, endToEndID, reason string) string {
	block := fmt.Sprintf(`<OrgnlPmtInfAndSts><OrgnlPmtInfId>%[1]s</OrgnlPmtInfId><TxInfAndSts><OrgnlEndToEndId>%[1]s</OrgnlEndToEndId>`+
		`<TxSts>RJCT</TxSts><StsRsnInf><Rsn><Cd>%[2]s</Cd></Rsn><AddtlInf>Call canary at the bank</AddtlInf></StsRsnInf>`+
		`</TxInfAndSts></OrgnlPmtInfAndSts>`, endToEndID, reason)
	return statusReport("10", fileID, "<GrpSts>PART</GrpSts>", block)
}

// RejectFile returns a pain.002 report, version 3, that rejects a whole file with a reason code.
func RejectFile(fileID, reason string) string {
	return statusReport("03", fileID, "<GrpSts>RJCT</GrpSts><StsRsnInf><Rsn><Cd>"+reason+"</Cd></Rsn></StsRsnInf>", "")
}

func statusReport(version, fileID, status, blocks string) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.002.001.%s"><CstmrPmtStsRpt>
<GrpHdr><MsgId>STATUS-1</MsgId><CreDtTm>%sT12:00:00Z</CreDtTm></GrpHdr>
<OrgnlGrpInfAndSts><OrgnlMsgId>%s</OrgnlMsgId><OrgnlMsgNmId>pain.001.001.09</OrgnlMsgNmId>%s</OrgnlGrpInfAndSts>
%s</CstmrPmtStsRpt></Document>
`, version, bookingDay, fileID, status, blocks)
}

package pain002

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/transport/commands"
)

func document(group, blocks string) string {
	return `<?xml version="1.0" encoding="ISO-8859-1"?><Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.002.001.10"><CstmrPmtStsRpt>
<OrgnlGrpInfAndSts><OrgnlMsgId> F1 </OrgnlMsgId><OrgnlMsgNmId>pain.001.001.09</OrgnlMsgNmId>` + group + `</OrgnlGrpInfAndSts>
` + blocks + `</CstmrPmtStsRpt></Document>`
}

func because(code string) string { return "<StsRsnInf><Rsn><Cd>" + code + "</Cd></Rsn></StsRsnInf>" }

func inBlock(content string) string {
	return "<OrgnlPmtInfAndSts><OrgnlPmtInfId>P</OrgnlPmtInfId>" + content + "</OrgnlPmtInfAndSts>"
}

func transaction(content string) string {
	return "<TxInfAndSts><OrgnlEndToEndId>E</OrgnlEndToEndId>" + content + "</TxInfAndSts>"
}

func describe(status commands.BankStatus) string {
	text := fmt.Sprintf("%s/%s", status.Verdict, status.ReasonCode)
	if status.Duplicate {
		text += "/duplicate"
	}
	return text
}

func TestEachLevelTakesFromAboveWhatItDoesNotState(t *testing.T) {
	const rejected, partial = "<GrpSts>RJCT</GrpSts>", "<GrpSts>PART</GrpSts>"
	for _, each := range []struct{ group, blocks, want string }{
		{rejected + because("FF01"), "", "rejected/FF01"},
		{"<GrpSts>ACTC</GrpSts>", "", "accepted/"},
		{"<GrpSts>RCVD</GrpSts>", "", "pending/"},
		{partial, inBlock("<PmtInfSts>RJCT</PmtInfSts>" + because("AM04")), "partial/ P=rejected/AM04"},
		{"", inBlock("<PmtInfSts>PART</PmtInfSts>" + transaction("<TxSts>RJCT</TxSts>"+because("ac04"))), "/ EP=rejected/AC04"},
		{partial, inBlock(transaction(because("AC04"))), "partial/ EP=partial/AC04"},
		{rejected + because("FF01"), inBlock(transaction("")), "rejected/FF01 EP=rejected/FF01"},
		{"", inBlock(transaction("<TxSts>ACSC</TxSts>") + transaction("<TxSts>PDNG</TxSts>")), "/ EP=settled/ EP=pending/"},
		{rejected + "<NbOfTxsPerSts><DtldNbOfTxs>2</DtldNbOfTxs><DtldSts>ACCP</DtldSts></NbOfTxsPerSts>", "", "partial/"},
		{rejected + "<NbOfTxsPerSts><DtldNbOfTxs>0</DtldNbOfTxs><DtldSts>ACCP</DtldSts></NbOfTxsPerSts>", "", "rejected/"},

		{rejected + because("DU01"), inBlock(transaction(because("MS03"))), "rejected/DU01/duplicate EP=rejected/MS03/duplicate"},
		{rejected + because("FF01") + because("AM05"), "", "rejected/FF01/duplicate"},
		{rejected + "<StsRsnInf><Rsn><Cd>NARR</Cd></Rsn><AddtlInf>Doppeleinreichung</AddtlInf></StsRsnInf>", "", "rejected/NARR/duplicate"},
		{rejected + "<StsRsnInf><Rsn><Prtry>File already received</Prtry></Rsn></StsRsnInf>", "", "rejected//duplicate"},
		{rejected + "<StsRsnInf><Rsn><Prtry>E-117</Prtry></Rsn></StsRsnInf>", "", "rejected/E-117"},
	} {
		reports, _, err := Read(strings.NewReader(document(each.group, each.blocks)))
		if err != nil || len(reports) != 1 || reports[0].FileID != "F1" {
			t.Fatalf("%+v gives %+v and %v", each, reports, err)
		}
		got := describe(reports[0].BankStatus)
		for _, payment := range reports[0].Payments {
			got += " " + payment.EndToEndID + payment.BlockID + "=" + describe(payment.BankStatus)
		}
		if got != each.want {
			t.Errorf("%+v gives %s", each, got)
		}
	}
}

func TestAnEnvelopeWithPrefixesIsReadAndDirectDebitsAreLeftOut(t *testing.T) {
	_, one, _ := strings.Cut(document("<OrgnlNbOfTxs>3</OrgnlNbOfTxs>", ""), "?>")
	one = strings.NewReplacer("</", "</p:", "<", "<p:", "xmlns=", "xmlns:p=").Replace(one)
	file := "<container>" + one + strings.Replace(one, "pain.001", "pain.008", 1) + one + "</container>"
	reports, skipped, err := Read(strings.NewReader(file))
	if !Detect([]byte(file)) || err != nil || len(reports) != 2 || reports[1].Count != 3 || skipped != 1 {
		t.Errorf("got %+v, %d skipped, %v", reports, skipped, err)
	}
}

func TestADamagedFileGivesNoReport(t *testing.T) {
	whole := document("<GrpSts>RJCT</GrpSts>", inBlock(transaction("<TxSts>ACCP</TxSts>")))
	cutShort, _, _ := strings.Cut(whole, "<OrgnlPmtInfAndSts>")
	for file, want := range map[string]string{
		cutShort:                            "line 3: the XML is malformed",
		strings.Replace(whole, "F1", "", 1): "OrgnlMsgId",
		document(strings.Repeat("<a>", maxDepth), ""): "nests deeper",
	} {
		if reports, _, err := Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %+v and %v, and wanted %q", reports, err, want)
		}
	}
}

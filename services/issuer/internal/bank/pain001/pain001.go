// Package pain001 writes credit transfers as an ISO 20022 pain.001 file, the format in which a company gives payment
// orders to its bank. The bank rail calls it to export its pending transfers.
package pain001

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/sepa"
)

// The versions that can be written. Banks are moving from version 3 to version 9.
const (
	Version3 = 3
	Version9 = 9
)

// Transfer is one payment.
type Transfer struct {
	// EndToEndID is also written as the id of the transfer's instruction, because some statements give only that.
	EndToEndID       string
	Debtor, Creditor policy.BankAccount
	AmountMinor      int64
	Currency         string
	Remittance       string
}

// document is the whole file.
type document struct {
	XMLName      xml.Name
	MessageID    string        `xml:"CstmrCdtTrfInitn>GrpHdr>MsgId"`
	CreatedAt    string        `xml:"CstmrCdtTrfInitn>GrpHdr>CreDtTm"`
	Count        int           `xml:"CstmrCdtTrfInitn>GrpHdr>NbOfTxs"`
	Sum          string        `xml:"CstmrCdtTrfInitn>GrpHdr>CtrlSum"`
	Initiator    string        `xml:"CstmrCdtTrfInitn>GrpHdr>InitgPty>Nm"`
	Instructions []instruction `xml:"CstmrCdtTrfInitn>PmtInf"`
}

// instruction is a PmtInf element. Each has one transfer and turns batch booking off, so that every transfer gets a
// line of its own on the statement.
type instruction struct {
	ID           string `xml:"PmtInfId"`
	Method       string `xml:"PmtMtd"`
	Batch        bool   `xml:"BtchBookg"`
	Count        int    `xml:"NbOfTxs"`
	Sum          string `xml:"CtrlSum"`
	ServiceLevel *code  `xml:"PmtTpInf"`
	Date         date   `xml:"ReqdExctnDt"`
	Debtor       party  `xml:"Dbtr"`
	DebtorIBAN   string `xml:"DbtrAcct>Id>IBAN"`
	DebtorBank   *agent `xml:"DbtrAgt"`
	ChargeBearer string `xml:"ChrgBr"`

	EndToEndID   string      `xml:"CdtTrfTxInf>PmtId>EndToEndId"`
	Amount       amount      `xml:"CdtTrfTxInf>Amt>InstdAmt"`
	CreditorBank *agent      `xml:"CdtTrfTxInf>CdtrAgt"`
	Creditor     party       `xml:"CdtTrfTxInf>Cdtr"`
	CreditorIBAN string      `xml:"CdtTrfTxInf>CdtrAcct>Id>IBAN"`
	Remittance   *remittance `xml:"CdtTrfTxInf>RmtInf"`
}

type code struct {
	Code string `xml:"SvcLvl>Cd"`
}

// date is the text of its element in version 3, and a nested element in version 9.
type date struct {
	Plain  string `xml:",chardata"`
	Nested string `xml:"Dt,omitempty"`
}

type amount struct {
	Currency string `xml:"Ccy,attr"`
	Value    string `xml:",chardata"`
}

type remittance struct {
	Text string `xml:"Ustrd"`
}

// Write returns a file of one or more transfers, which the bank is to execute on the day of createdAt. It
// converts every text to the characters that banks accept. The ids must need no conversion, and have no slash.
func Write(version int, messageID string, createdAt time.Time, transfers []Transfer) (string, error) {
	file := document{
		XMLName:   xml.Name{Space: fmt.Sprintf("urn:iso:std:iso:20022:tech:xsd:pain.001.001.%02d", version), Local: "Document"},
		MessageID: messageID,
		CreatedAt: createdAt.Format(time.RFC3339),
		Count:     len(transfers),
		Sum:       controlSum(transfers),
		Initiator: partyOf(transfers[0].Debtor).Name,
	}
	day := date{Nested: createdAt.Format(time.DateOnly)}
	if version == Version3 {
		day = date{Plain: day.Nested}
	}
	for _, transfer := range transfers {
		file.Instructions = append(file.Instructions, instructionOf(transfer, version, day))
	}
	encoded, err := xml.MarshalIndent(file, "", "  ")
	// The encoder escapes apostrophes, which XML does not need. A bank that checks the file's bytes would refuse the escape.
	return xml.Header + strings.ReplaceAll(string(encoded), "&#39;", "'") + "\n", err
}

// controlSum adds the amounts exactly. It ignores their currencies, as the standard asks.
func controlSum(transfers []Transfer) string {
	sum := new(big.Rat)
	places := 0
	for _, transfer := range transfers {
		value, _ := new(big.Rat).SetString(money.Decimal(transfer.AmountMinor, transfer.Currency))
		sum.Add(sum, value)
		digits, _ := money.Digits(transfer.Currency)
		places = max(places, digits)
	}
	return sum.FloatString(places)
}

// instructionOf marks a transfer as SEPA if it is one. For any other, each side pays its own bank's charges.
func instructionOf(transfer Transfer, version int, day date) instruction {
	value := money.Decimal(transfer.AmountMinor, transfer.Currency)
	each := instruction{
		ID:           transfer.EndToEndID,
		Method:       "TRF",
		Count:        1,
		Sum:          value,
		Date:         day,
		Debtor:       partyOf(transfer.Debtor),
		DebtorIBAN:   string(transfer.Debtor.IBAN),
		DebtorBank:   cmp.Or(agentOf(transfer.Debtor.BIC, version), unnamedAgent),
		ChargeBearer: "SHAR",
		EndToEndID:   transfer.EndToEndID,
		Amount:       amount{Currency: transfer.Currency, Value: value},
		CreditorBank: agentOf(transfer.Creditor.BIC, version),
		Creditor:     partyOf(transfer.Creditor),
		CreditorIBAN: string(transfer.Creditor.IBAN),
	}
	route := sepa.Route{From: each.DebtorIBAN, To: each.CreditorIBAN}
	if route.IsSEPA(transfer.AmountMinor, transfer.Currency) {
		each.ServiceLevel = &code{"SEPA"}
		each.ChargeBearer = "SLEV"
	}
	if text := sepa.Text(transfer.Remittance, sepa.MaxRemittance); text != "" {
		each.Remittance = &remittance{text}
	}
	return each
}

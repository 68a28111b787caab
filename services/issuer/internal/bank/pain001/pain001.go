// Package pain001 writes credit transfers as an ISO 20022 pain.001 file.
package pain001

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// The versions that can be written. Banks are moving from the first to the second.
const (
	Version3 = 3
	Version9 = 9
)

// MaxRemittance is the most characters that a transfer's text has.
const MaxRemittance = 140

// maxName is what SEPA allows.
const maxName = 70

// Transfer is one payment.
type Transfer struct {
	// EndToEndID is also the id of its instruction, so that a statement which gives only that can be matched.
	EndToEndID       string
	Debtor, Creditor events.Account
	AmountMinor      int64
	Currency         string
	Remittance       string
}

type document struct {
	XMLName      xml.Name
	MessageID    string        `xml:"CstmrCdtTrfInitn>GrpHdr>MsgId"`
	CreatedAt    string        `xml:"CstmrCdtTrfInitn>GrpHdr>CreDtTm"`
	Count        int           `xml:"CstmrCdtTrfInitn>GrpHdr>NbOfTxs"`
	Sum          string        `xml:"CstmrCdtTrfInitn>GrpHdr>CtrlSum"`
	Initiator    string        `xml:"CstmrCdtTrfInitn>GrpHdr>InitgPty>Nm"`
	Instructions []instruction `xml:"CstmrCdtTrfInitn>PmtInf"`
}

// instruction has one transfer and is not booked in a batch, so that each has a line of its own on the statement.
type instruction struct {
	ID           string `xml:"PmtInfId"`
	Method       string `xml:"PmtMtd"`
	Batch        bool   `xml:"BtchBookg"`
	Count        int    `xml:"NbOfTxs"`
	Sum          string `xml:"CtrlSum"`
	ServiceLevel *code  `xml:"PmtTpInf"`
	Date         date   `xml:"ReqdExctnDt"`
	Debtor       string `xml:"Dbtr>Nm"`
	DebtorIBAN   string `xml:"DbtrAcct>Id>IBAN"`
	DebtorBank   string `xml:"DbtrAgt>FinInstnId>Othr>Id"`
	ChargeBearer string `xml:"ChrgBr"`

	EndToEndID   string      `xml:"CdtTrfTxInf>PmtId>EndToEndId"`
	Amount       amount      `xml:"CdtTrfTxInf>Amt>InstdAmt"`
	Creditor     string      `xml:"CdtTrfTxInf>Cdtr>Nm"`
	CreditorIBAN string      `xml:"CdtTrfTxInf>CdtrAcct>Id>IBAN"`
	Remittance   *remittance `xml:"CdtTrfTxInf>RmtInf"`
}

type code struct {
	Code string `xml:"SvcLvl>Cd"`
}

// date is plain in version 3, and an element of its own in version 9.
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

// Write returns a file of one transfer or more, which are to be made on the day that it was created.
func Write(version int, messageID string, createdAt time.Time, transfers []Transfer) (string, error) {
	file := document{
		XMLName:   xml.Name{Space: fmt.Sprintf("urn:iso:std:iso:20022:tech:xsd:pain.001.001.%02d", version), Local: "Document"},
		MessageID: messageID, CreatedAt: createdAt.Format(time.RFC3339), Count: len(transfers), Initiator: name(transfers[0].Debtor),
	}
	day := date{Nested: createdAt.Format(time.DateOnly)}
	if version == Version3 {
		day = date{Plain: day.Nested}
	}
	sum, places := new(big.Rat), 0
	for _, transfer := range transfers {
		each := instruct(transfer, day)
		value, _ := new(big.Rat).SetString(each.Sum)
		digits, _ := money.Digits(transfer.Currency)
		sum, places, file.Instructions = sum.Add(sum, value), max(places, digits), append(file.Instructions, each)
	}
	file.Sum = sum.FloatString(places) // it is exact, and whatever the currencies, as the standard asks
	encoded, err := xml.MarshalIndent(file, "", "  ")
	return xml.Header + string(encoded) + "\n", err
}

func instruct(transfer Transfer, day date) instruction {
	value := money.Decimal(transfer.AmountMinor, transfer.Currency)
	each := instruction{
		ID: transfer.EndToEndID, Method: "TRF", Count: 1, Sum: value, Date: day, ChargeBearer: "SHAR",
		Debtor: name(transfer.Debtor), DebtorIBAN: transfer.Debtor.ID, DebtorBank: "NOTPROVIDED",
		EndToEndID: transfer.EndToEndID, Amount: amount{transfer.Currency, value}, Creditor: name(transfer.Creditor), CreditorIBAN: transfer.Creditor.ID,
	}
	if transfer.Currency == "EUR" {
		each.ServiceLevel, each.ChargeBearer = &code{"SEPA"}, "SLEV"
	}
	if transfer.Remittance != "" {
		each.Remittance = &remittance{transfer.Remittance}
	}
	return each
}

func name(account events.Account) string {
	return fmt.Sprintf("%.*s", maxName, cmp.Or(strings.Join(strings.Fields(account.Name), " "), "NOTPROVIDED"))
}

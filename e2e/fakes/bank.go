package fakes

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// BankAccount is the IBAN of the fake bank's one customer.
const BankAccount = "NL91ABNA0417164300"

// Bank accepts pain.001 payment files, and reports its bookings as camt statements. It keeps amounts exactly as they
// are written. The zero Bank is ready to use.
type Bank struct {
	Bookings []Booking
	messages map[string]bool
}

// Booking is one entry on the account.
type Booking struct {
	Amount, Currency, EndToEndID, IBAN, Remittance string
	// Returned is true for a transfer that has come back.
	Returned bool
}

var (
	bankReference = regexp.MustCompile(`^[A-Za-z0-9-]{1,35}$`)
	bankAmounts   = map[string]*regexp.Regexp{
		"EUR": regexp.MustCompile(`^\d+\.\d\d$`), "JPY": regexp.MustCompile(`^\d+$`), "KWD": regexp.MustCompile(`^\d+\.\d{3}$`),
	}
)

// Submit books a file's transfers. Like a real bank, it rejects a file id that it has seen, but does not detect a
// repeated transfer.
func (b *Bank) Submit(file string) error {
	if err := checkPaymentFile(file); err != nil {
		return err
	}
	var read struct {
		XMLName      xml.Name
		ID           string `xml:"CstmrCdtTrfInitn>GrpHdr>MsgId"`
		Count        int    `xml:"CstmrCdtTrfInitn>GrpHdr>NbOfTxs"`
		Instructions []struct {
			Debtor string `xml:"DbtrAcct>Id>IBAN"`
			Amount struct {
				Value    string `xml:",chardata"`
				Currency string `xml:"Ccy,attr"`
			} `xml:"CdtTrfTxInf>Amt>InstdAmt"`
			EndToEndID string `xml:"CdtTrfTxInf>PmtId>EndToEndId"`
			IBAN       string `xml:"CdtTrfTxInf>CdtrAcct>Id>IBAN"`
			Remittance string `xml:"CdtTrfTxInf>RmtInf>Ustrd"`
		} `xml:"CstmrCdtTrfInitn>PmtInf"`
	}
	if err := xml.Unmarshal([]byte(file), &read); err != nil || !strings.Contains(read.XMLName.Space, ":pain.001.001.") ||
		!bankReference.MatchString(read.ID) || b.messages[read.ID] || read.Count != len(read.Instructions) {
		return fmt.Errorf("the file %q is malformed, or has been submitted before", read.ID)
	}
	for _, each := range read.Instructions {
		if each.Debtor != BankAccount || !bankReference.MatchString(each.EndToEndID) ||
			!bankAmounts[each.Amount.Currency].MatchString(each.Amount.Value) {
			return fmt.Errorf("the transfer %+v is refused", each)
		}
		b.Bookings = append(b.Bookings,
			Booking{each.Amount.Value, each.Amount.Currency, each.EndToEndID, each.IBAN, each.Remittance, false})
	}
	if b.messages == nil {
		b.messages = map[string]bool{}
	}
	b.messages[read.ID] = true
	return nil
}

// Statement returns a camt.053 statement of all bookings, dated today.
func (b *Bank) Statement() string { return b.report("053", "BkToCstmrStmt", "Stmt") }

// Notification returns a camt.054 notification of the same bookings, with different bank references.
func (b *Bank) Notification() string { return b.report("054", "BkToCstmrDbtCdtNtfctn", "Ntfctn") }

func (b *Bank) report(kind, message, part string) string {
	var text strings.Builder
	fmt.Fprintf(&text,
		"<Document xmlns=\"urn:iso:std:iso:20022:tech:xsd:camt.%s.001.08\"><%s><%s>\n<Id>1</Id><Acct><Id><IBAN>%s</IBAN></Id></Acct>\n",
		kind, message, part, BankAccount)
	for i, booking := range b.Bookings {
		direction, reason := "DBIT", ""
		if booking.Returned {
			direction, reason = "CRDT", "<RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf>"
		}
		fmt.Fprintf(&text, `<Ntry><Amt Ccy=%q>%s</Amt><CdtDbtInd>%s</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>%s</Dt></BookgDt>`+
			`<AcctSvcrRef>%s-%d</AcctSvcrRef><NtryDtls><TxDtls><Refs><EndToEndId>%s</EndToEndId></Refs>`+
			"<RltdPties><CdtrAcct><Id><IBAN>%s</IBAN></Id></CdtrAcct></RltdPties>%s</TxDtls></NtryDtls></Ntry>\n",
			booking.Currency, booking.Amount, direction, bookingDay, kind, i+1, booking.EndToEndID, booking.IBAN, reason)
	}
	fmt.Fprintf(&text, "</%s></%s></Document>\n", part, message)
	return text.String()
}

// bookingDay is fixed, so that two reports agree across midnight.
var bookingDay = time.Now().UTC().Format(time.DateOnly)

// Package pain002 reads ISO 20022 pain.002 files, in which a bank says which payments of a pain.001 file it has accepted
// or rejected. The elements that it reads are the same in every version from 3 on. It only translates: the issuer decides
// what a status means for a transfer.
package pain002

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/sepa"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxBytes limits one file. A report on the largest file that Remit exports has less than half of it.
	//remit:limit Reconciliation | bytes | A pain.002 file
	MaxBytes = 32 << 20
	// MaxStatuses limits the reports of one import and the payments that they name, together.
	//remit:limit Reconciliation | count | Reports and statuses in the pain.002 files of one import
	MaxStatuses = 20_000
	// maxElements and maxDepth keep a malformed file from filling the memory.
	maxElements = 1_000_000
	maxDepth    = 64
	// maxID is the length of an id in the schema, and maxReasonText that of one line of a bank's explanation.
	maxID         = 35
	maxReasonText = 105
)

const messageName = "CstmrPmtStsRpt"

// Detect reports whether an XML file is a pain.002, from its first bytes.
func Detect(start []byte) bool { return messageStart.Match(start) }

var messageStart = regexp.MustCompile(`<([\w.-]+:)?` + messageName + `[\s>]`)

// message is a report on one file.
type message struct {
	Group struct {
		FileID  string   `xml:"OrgnlMsgId"`
		Format  string   `xml:"OrgnlMsgNmId"`
		Count   string   `xml:"OrgnlNbOfTxs"`
		Status  string   `xml:"GrpSts"`
		Reasons []reason `xml:"StsRsnInf"`
		Tallies []struct {
			Count  string `xml:"DtldNbOfTxs"`
			Status string `xml:"DtldSts"`
		} `xml:"NbOfTxsPerSts"`
	} `xml:"OrgnlGrpInfAndSts"`
	Blocks []block `xml:"OrgnlPmtInfAndSts"`
}

// block is about one PmtInf element of the file.
type block struct {
	ID           string   `xml:"OrgnlPmtInfId"`
	Status       string   `xml:"PmtInfSts"`
	Reasons      []reason `xml:"StsRsnInf"`
	Transactions []struct {
		EndToEndID string   `xml:"OrgnlEndToEndId"`
		Status     string   `xml:"TxSts"`
		Reasons    []reason `xml:"StsRsnInf"`
	} `xml:"TxInfAndSts"`
}

type reason struct {
	Code        string   `xml:"Rsn>Cd"`
	Proprietary string   `xml:"Rsn>Prtry"`
	Texts       []string `xml:"AddtlInf"`
}

// Read returns the reports on credit transfers in a file, whose text must be UTF-8 already. An envelope may hold several.
// It also counts the reports on other messages, such as direct debits, which it leaves out.
func Read(text io.Reader) (reports []commands.TransferReport, skipped int, err error) {
	content, err := io.ReadAll(io.LimitReader(text, MaxBytes+1))
	if err != nil {
		return nil, 0, errors.New("it cannot be unpacked")
	}
	if len(content) > MaxBytes {
		return nil, 0, fmt.Errorf("a pain.002 file may have at most %d MiB", MaxBytes>>20)
	}
	source := xml.NewDecoder(bytes.NewReader(content))
	source.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	messages, err := readMessages(xml.NewTokenDecoder(&limitedTokens{source: source}))
	if err != nil {
		line, _ := source.InputPos()
		if syntax, malformed := errors.AsType[*xml.SyntaxError](err); malformed {
			err = fmt.Errorf("the XML is malformed (%.100s)", syntax.Msg)
		}
		return nil, 0, fmt.Errorf("line %d: %w", line, err)
	}
	for _, m := range messages {
		if otherMessage.MatchString(m.Group.Format) {
			skipped++
			continue
		}
		reports = append(reports, m.report())
	}
	return reports, skipped, nil
}

// otherMessage matches the names of the messages besides pain.001 that a pain.002 can answer.
var otherMessage = regexp.MustCompile(`(?i)pain\.00[78]|camt\.`)

func readMessages(decoder *xml.Decoder) (messages []*message, err error) {
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return messages, nil
		}
		if err != nil {
			return nil, err
		}
		if start, isStart := token.(xml.StartElement); isStart && start.Name.Local == messageName {
			m := new(message)
			if err := decoder.DecodeElement(m, &start); err != nil {
				return nil, err
			}
			if clean(m.Group.FileID) == "" {
				return nil, errors.New("the report does not say which file it is about (OrgnlMsgId)")
			}
			messages = append(messages, m)
		}
	}
}

// limitedTokens is an xml.TokenReader that enforces maxElements and maxDepth.
type limitedTokens struct {
	source          *xml.Decoder
	elements, depth int
}

func (l *limitedTokens) Token() (xml.Token, error) {
	token, err := l.source.Token()
	switch token.(type) {
	case xml.StartElement:
		l.elements++
		l.depth++
	case xml.EndElement:
		l.depth--
	}
	if l.elements > maxElements || l.depth > maxDepth {
		return nil, fmt.Errorf("the XML has more than %d elements, or nests deeper than %d levels", maxElements, maxDepth)
	}
	return token, err
}

func (m *message) report() commands.TransferReport {
	report := commands.TransferReport{FileID: clean(m.Group.FileID)}
	report.BankStatus = statusUnder(commands.BankStatus{}, m.Group.Status, m.Group.Reasons)
	report.Count, _ = strconv.Atoi(strings.TrimSpace(m.Group.Count))
	// Some banks call a file rejected as soon as one payment is. Their own counts show that.
	for _, tally := range m.Group.Tallies {
		hasPayments := strings.Trim(tally.Count, "0 \t\n") != ""
		if hasPayments && report.Verdict == commands.BankRejected && verdictOf(tally.Status) != commands.BankRejected {
			report.Verdict = commands.BankPartial
		}
	}

	for _, b := range m.Blocks {
		ofBlock := statusUnder(report.BankStatus, b.Status, b.Reasons)
		if len(b.Transactions) == 0 {
			report.Payments = append(report.Payments, commands.PaymentStatus{BlockID: clean(b.ID), BankStatus: ofBlock})
		}
		for _, transaction := range b.Transactions {
			report.Payments = append(report.Payments, commands.PaymentStatus{
				EndToEndID: clean(transaction.EndToEndID),
				BlockID:    clean(b.ID),
				BankStatus: statusUnder(ofBlock, transaction.Status, transaction.Reasons),
			})
		}
	}
	return report
}

// clean trims an id. It cuts one that is too long for the schema, to a length at which it still matches no real id.
func clean(id string) string { return fmt.Sprintf("%.*s", maxID+1, strings.TrimSpace(id)) }

// codeShape matches what is kept as a reason code. A code goes into the log, so a sentence must not pass for one.
var codeShape = regexp.MustCompile(`^[A-Z0-9_.-]{1,16}$`)

// statusUnder returns the status of a file, a block or a transaction. What it does not state, it takes from the level
// above.
func statusUnder(above commands.BankStatus, code string, reasons []reason) commands.BankStatus {
	status := commands.BankStatus{Verdict: cmp.Or(verdictOf(code), above.Verdict), Duplicate: above.Duplicate}
	for _, r := range reasons {
		reasonCode := strings.ToUpper(strings.TrimSpace(cmp.Or(r.Code, r.Proprietary)))
		text := strings.Join(r.Texts, " ")
		if !codeShape.MatchString(reasonCode) {
			reasonCode, text = "", r.Proprietary+" "+text
		}
		text = strings.Join(strings.Fields(text), " ")
		status.Duplicate = status.Duplicate || sepa.IsDuplicate(reasonCode, text)
		status.ReasonCode = cmp.Or(status.ReasonCode, reasonCode)
		status.ReasonText = cmp.Or(status.ReasonText, fmt.Sprintf("%.*s", maxReasonText, text))
	}
	if status.ReasonCode == "" {
		status.ReasonCode = above.ReasonCode
		status.ReasonText = cmp.Or(status.ReasonText, above.ReasonText)
	}
	return status
}

// verdictOf takes a code that it does not know as pending, which frees nothing.
func verdictOf(code string) commands.BankVerdict {
	switch strings.ToUpper(strings.TrimSpace(code)) {
	case "":
		return ""
	case "RJCT", "CANC":
		return commands.BankRejected
	case "ACSC", "ACCC":
		return commands.BankSettled
	case "ACTC", "ACCP", "ACSP", "ACWC", "ACWP", "ACFC", "ACIS":
		return commands.BankAccepted
	case "PART":
		return commands.BankPartial
	default:
		return commands.BankPending
	}
}

package statement

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// maxDepth is several times what the standard's own elements reach.
const maxDepth = 64

// report is one statement or notification, without its entries.
type report struct {
	// version is such as camt.053.001.02.
	version  string
	notified bool
	// index is its place in the file, from 0.
	index                        int
	id, account, page, createdAt string
	balances                     []balance
}

type balance struct {
	code, direction string
	amount          amount
}

// amount is as it is written.
type amount struct{ value, currency string }

type entry struct {
	line                                int
	amount                              amount
	direction, status                   string
	reversal                            bool
	bookedAt, valueDate                 string
	bankReference, subFamily, batchInfo string
	details                             []detail
}

type detail struct {
	amount, transacted, instructed      amount
	direction, endToEndID, uetr         string
	bankReference, paymentInfo, returns string
	creditor, debtor                    party
}

type party struct{ name, iban, otherID string }

// camtParser walks a document's elements, and so holds one entry at a time.
type camtParser struct {
	onEntry  func(*report, *entry) error
	onReport func(*report) error
	// onGrowth, if set, is told when an entry takes more memory than any before it.
	onGrowth                   func(bytes int) error
	entryMemory, largestMemory int

	// path is the open elements, each after a slash. currency is the attribute of the last one, and text its content.
	path           []byte
	depth          int
	currency       string
	text           []byte
	header, report report
	entry          entry
	reports        int
}

var namespace = regexp.MustCompile(`[a-z]{4}\.\d{3}\.001\.(\d\d)`)

func (p *camtParser) parse(text io.Reader) error {
	pieces := &pieceReader{Reader: text}
	decoder := xml.NewDecoder(pieces)
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil } // all that is matched on is ASCII
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		switch token := token.(type) {
		case xml.StartElement:
			err = p.open(token, line)
		case xml.CharData:
			p.text = append(p.text, token...)
		case xml.EndElement:
			pieces.endPiece()
			if err = p.close(token.Name.Local); err != nil && token.Name.Local == "Ntry" {
				line = p.entry.line
			}
		}
		if err == nil && p.entryMemory > p.largestMemory && p.onGrowth != nil {
			err = p.onGrowth(p.entryMemory - p.largestMemory)
			p.largestMemory = p.entryMemory
		}
		if err == nil {
			continue
		}
		switch syntax, malformed := errors.AsType[*xml.SyntaxError](err); {
		case malformed:
			return atLine(syntax.Line, fmt.Errorf("the XML is malformed (%.100s)", syntax.Msg))
		case errors.Is(err, io.EOF) && p.reports == 0:
			return errors.New("line 1: the XML is no camt.053 or camt.054 with a statement or a notification in it")
		case errors.Is(err, io.EOF):
			return nil
		default:
			return atLine(line, err)
		}
	}
}

// The paths at which things are, within a document. Stmt stands for Ntfctn too.
const (
	inMessage = "/Msg"
	inReport  = inMessage + "/Stmt"
	inBalance = inReport + "/Bal"
	inEntry   = inReport + "/Ntry"
	inDetail  = inEntry + "/NtryDtls/TxDtls"
)

// step returns an element's part of the path. Whatever wraps the message has none.
func (p *camtParser) step(name string) string {
	switch {
	case name == "BkToCstmrStmt" || name == "BkToCstmrDbtCdtNtfctn":
		return inMessage
	case len(p.path) == 0:
		return ""
	case name == "Ntfctn":
		return "/Stmt"
	default:
		return "/" + name
	}
}

func (p *camtParser) open(element xml.StartElement, line int) error {
	if p.depth++; p.depth > maxDepth {
		return fmt.Errorf("the XML nests deeper than %d levels", maxDepth)
	}
	p.path, p.text, p.currency = append(p.path, p.step(element.Name.Local)...), p.text[:0], ""
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "Ccy" {
			p.currency = attribute.Value
		}
	}
	switch string(p.path) {
	case "", inMessage:
		version := namespace.FindStringSubmatch(element.Name.Space)
		if p.header = (report{notified: element.Name.Local == "BkToCstmrDbtCdtNtfctn"}); version == nil {
			break
		} else if p.header.version = version[0]; !strings.HasPrefix(version[0], "head.") && (version[1] < "02" || (version[0][:8] != "camt.053" && version[0][:8] != "camt.054")) {
			return fmt.Errorf("this is a %s, and Remit reads camt.053 and camt.054 from version 02 on", version[0])
		}
	case inReport:
		p.report = p.header
		p.report.index, p.reports = p.reports, p.reports+1
	case inBalance:
		p.report.balances = append(p.report.balances[:min(len(p.report.balances), maxBalances)], balance{})
	case inEntry:
		p.entry, p.entryMemory = entry{line: line, details: p.entry.details[:0]}, 0
	case inDetail:
		p.entryMemory += detailMemory
		if p.entry.details = append(p.entry.details, detail{}); len(p.entry.details) > MaxRecords {
			return errTooMany
		}
	}
	return nil
}

const maxBalances = 100

func (p *camtParser) close(name string) (err error) {
	switch path := string(p.path); {
	case path == inEntry:
		err = p.onEntry(&p.report, &p.entry)
	case path == inReport:
		err = p.onReport(&p.report)
	case len(p.text) > 0:
		if text := strings.TrimSpace(string(p.text)); text != "" {
			p.set(path, text)
		}
	}
	p.path, p.text, p.depth = p.path[:max(len(p.path)-len(p.step(name)), 0)], p.text[:0], p.depth-1
	return err
}

func (p *camtParser) set(path, text string) {
	if within, ok := strings.CutPrefix(path, inDetail+"/"); ok {
		p.entryMemory += len(text) + len(p.currency)
		p.entry.details[len(p.entry.details)-1].set(within, amount{text, p.currency})
	} else if within, ok := strings.CutPrefix(path, inEntry+"/"); ok {
		p.entry.set(within, amount{text, p.currency})
	} else if within, ok := strings.CutPrefix(path, inBalance+"/"); ok {
		p.report.balances[len(p.report.balances)-1].set(within, amount{text, p.currency})
	}
	switch path {
	case inMessage + "/GrpHdr/MsgPgntn/PgNb":
		p.header.page = text
	case inMessage + "/GrpHdr/CreDtTm":
		p.header.createdAt = text
	case inReport + "/StmtPgntn/PgNb", inReport + "/NtfctnPgntn/PgNb":
		p.report.page = text
	case inReport + "/Id":
		p.report.id = text
	case inReport + "/CreDtTm":
		p.report.createdAt = text
	case inReport + "/Acct/Id/IBAN", inReport + "/Acct/Id/Othr/Id":
		p.report.account = text
	}
}

func (b *balance) set(path string, given amount) {
	switch path {
	case "Tp/CdOrPrtry/Cd":
		b.code = given.value
	case "Amt":
		b.amount = given
	case "CdtDbtInd":
		b.direction = given.value
	}
}

func (e *entry) set(path string, given amount) {
	switch text := given.value; path {
	case "Amt":
		e.amount = given
	case "CdtDbtInd":
		e.direction = text
	case "RvslInd":
		e.reversal = strings.EqualFold(text, "true") || text == "1"
	case "Sts", "Sts/Cd", "Sts/Prtry":
		e.status = text
	case "BookgDt/Dt", "BookgDt/DtTm":
		e.bookedAt = text
	case "ValDt/Dt", "ValDt/DtTm":
		e.valueDate = text
	case "AcctSvcrRef":
		e.bankReference = text
	case "BkTxCd/Domn/Fmly/SubFmlyCd":
		e.subFamily = text
	case "NtryDtls/Btch/PmtInfId":
		e.batchInfo = cmp.Or(e.batchInfo, text)
	}
}

func (d *detail) set(path string, given amount) {
	switch text := given.value; path {
	case "Amt":
		d.amount = given
	case "AmtDtls/TxAmt/Amt":
		d.transacted = given
	case "AmtDtls/InstdAmt/Amt":
		d.instructed = given
	case "CdtDbtInd":
		d.direction = text
	case "Refs/EndToEndId":
		d.endToEndID = text
	case "Refs/UETR":
		d.uetr = text
	case "Refs/AcctSvcrRef":
		d.bankReference = text
	case "Refs/PmtInfId":
		d.paymentInfo = text
	case "RtrInf/Rsn/Cd", "RtrInf/Rsn/Prtry":
		d.returns = text
	default:
		if within, ok := strings.CutPrefix(path, "RltdPties/Cdtr"); ok {
			d.creditor.set(within, text)
		} else if within, ok := strings.CutPrefix(path, "RltdPties/Dbtr"); ok {
			d.debtor.set(within, text)
		}
	}
}

func (p *party) set(path, text string) {
	switch path {
	case "/Nm", "/Pty/Nm":
		p.name = text
	case "Acct/Id/IBAN":
		p.iban = text
	case "Acct/Id/Othr/Id":
		p.otherID = text
	}
}

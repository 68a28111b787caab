package statement

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// maxDepth limits the nesting of XML elements. It is several times what the standard's own elements reach.
const maxDepth = 64

// maxBalances limits the balances that are kept of one report. Each further one overwrites the one before.
const maxBalances = 100

// maxCharges limits the charges that are kept of one entry or detail, in the same way.
const maxCharges = 20

const notification = "camt.054"

// messageKinds has the name of each kind of message, by its element.
var messageKinds = map[string]string{"BkToCstmrAcctRpt": "camt.052", "BkToCstmrStmt": "camt.053", "BkToCstmrDbtCdtNtfctn": notification}

// camtParser reads a document as a stream of elements, so that it holds only one entry in memory at a time.
type camtParser struct {
	// onEntry and onReport are called at the end of each entry and report. Their arguments are reused afterwards.
	onEntry  func(*report, *entry) error
	onReport func(*report) error
	// onGrowth, if set, is called with the difference when an entry takes more memory than any before it.
	onGrowth                   func(bytes int) error
	entryMemory, largestMemory int

	// path has the names of the open elements, each after a slash.
	path  []byte
	depth int
	// currency is the Ccy attribute of the innermost open element, and text is its content so far.
	currency string
	text     []byte
	// header has what the message says about all of its reports. Each report starts as a copy of it.
	header, report report
	entry          entry
	reports        int
}

var namespace = regexp.MustCompile(`[a-z]{4}\.\d{3}\.001\.(\d\d)`)

func (p *camtParser) parse(text io.Reader) error {
	limiter := &table.Limiter{Reader: text}
	decoder := xml.NewDecoder(limiter)
	// The text is already UTF-8, whatever it declares; see withText.
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		switch token := token.(type) {
		case xml.StartElement:
			err = p.open(token, line)
		case xml.CharData:
			p.text = append(p.text, token...)
		case xml.EndElement:
			limiter.EndUnit()
			err = p.close(token.Name.Local)
			if err != nil && token.Name.Local == "Ntry" {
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
			return table.AtLine(syntax.Line, fmt.Errorf("the XML is malformed (%.100s)", syntax.Msg))
		case errors.Is(err, io.EOF) && p.reports == 0:
			return errors.New("line 1: the XML is not a camt.052, camt.053 or camt.054 with a report in it")
		case errors.Is(err, io.EOF):
			return nil
		default:
			return table.AtLine(line, err)
		}
	}
}

// The paths of the elements that matter. Msg stands for any kind of message, and Stmt for Rpt and Ntfctn too; see pathSegment.
const (
	inMessage = "/Msg"
	inReport  = inMessage + "/Stmt"
	inBalance = inReport + "/Bal"
	inEntry   = inReport + "/Ntry"
	inDetail  = inEntry + "/NtryDtls/TxDtls"
)

// pathSegment returns what an element adds to the path. An envelope around the message adds nothing.
func (p *camtParser) pathSegment(name string) string {
	switch {
	case messageKinds[name] != "":
		return inMessage
	case len(p.path) == 0:
		return ""
	case name == "Ntfctn" || name == "Rpt":
		return "/Stmt"
	default:
		return "/" + name
	}
}

func (p *camtParser) open(element xml.StartElement, line int) error {
	p.depth++
	if p.depth > maxDepth {
		return fmt.Errorf("the XML nests deeper than %d levels", maxDepth)
	}
	p.path = append(p.path, p.pathSegment(element.Name.Local)...)
	p.text = p.text[:0]
	p.currency = ""
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "Ccy" {
			p.currency = attribute.Value
		}
	}
	switch string(p.path) {
	case "", inMessage:
		return p.openMessage(element.Name)
	case inReport:
		p.report = p.header
		p.report.index = p.reports
		p.reports++
	case inBalance:
		p.report.balances = append(p.report.balances[:min(len(p.report.balances), maxBalances)], balance{})
	case inEntry:
		p.entry = entry{line: line, details: p.entry.details[:0]}
		p.entryMemory = 0
	case inDetail:
		p.entryMemory += detailMemory
		p.entry.details = append(p.entry.details, detail{})
		if len(p.entry.details) > MaxRecords {
			return errTooManyRecords
		}
	case inEntry + "/Chrgs", inEntry + "/Chrgs/Rcrd": // Version 02 repeats Chrgs, and later versions repeat Rcrd.
		p.entry.openCharge()
	case inDetail + "/Chrgs", inDetail + "/Chrgs/Rcrd":
		p.entryMemory += valueMemory
		p.entry.details[len(p.entry.details)-1].openCharge()
	}
	return nil
}

// openMessage starts a new header, and checks the version in the element's namespace, if it has one. A business
// application header (head.001) may come before the message.
func (p *camtParser) openMessage(name xml.Name) error {
	p.header = report{kind: messageKinds[name.Local]}
	match := namespace.FindStringSubmatch(name.Space)
	if match == nil {
		return nil
	}
	version, revision := match[0], match[1]
	p.header.version = version
	supported := version >= "camt.052" && version < "camt.055" && revision >= "02"
	if !supported && !strings.HasPrefix(version, "head.") {
		return fmt.Errorf("this is a %s, and Remit reads camt.052, camt.053 and camt.054 from version 02 on", version)
	}
	return nil
}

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
	p.path = p.path[:max(len(p.path)-len(p.pathSegment(name)), 0)]
	p.text = p.text[:0]
	p.depth--
	return err
}

// set stores an element's text in the field that its path stands for, if there is one.
func (p *camtParser) set(path, text string) {
	if within, ok := strings.CutPrefix(path, inDetail+"/"); ok {
		p.entryMemory += valueMemory + len(text) + len(p.currency)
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
	case inReport + "/StmtPgntn/PgNb", inReport + "/NtfctnPgntn/PgNb", inReport + "/RptPgntn/PgNb":
		p.report.page = text
	case inReport + "/Id":
		p.report.id = text
	case inReport + "/CreDtTm":
		p.report.createdAt = text
	case inReport + "/Acct/Id/IBAN", inReport + "/Acct/Id/Othr/Id":
		p.report.account = text
	}
}

package statement

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/costexport"
	"github.com/remit-gateway/remit/services/gateway/internal/pain002"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// readMember chooses a member's format, and reads it. In a ZIP, a member that is in no known format and is not named as
// a table is skipped with a warning.
func (r *reader) readMember(m member) (isStatement bool, err error) {
	if m.name != "" {
		r.member = m.name + ": "
	}
	r.warnedOfEncoding = false
	defer func() { r.done += m.size }()
	var start []byte
	err = r.withText(m, false, func(text *bufio.Reader) error {
		start, _ = text.Peek(text.Size())
		return nil
	})
	if err != nil {
		return false, err
	}
	switch extension := strings.ToLower(path.Ext(m.name)); {
	case m.isWorkbook || extension == ".xlsx":
		return true, r.readWorkbook(m)
	case bytes.HasPrefix(bytes.TrimLeftFunc(start, unicode.IsSpace), []byte("<")):
		m.declared = declaredEncoding(start)
		if pain002.Detect(start) {
			return true, r.readStatusReports(m)
		}
		r.suggestRail(api.RailBank)
		return true, r.withText(m, true, r.readCamt)
	case mt940Start.Match(start):
		r.suggestRail(api.RailBank)
		return true, r.withText(m, true, r.readMT940)
	case costexport.DetectJSON(start) && (m.name == "" || costexport.HasBuckets(start)):
		return true, r.readCostJSON(m)
	case extension == ".zip" || extension == ".xml":
		return false, errors.New("it is a ZIP within a ZIP, or no XML")
	case m.name != "" && extension != ".csv" && extension != ".tsv":
		r.warnf("it is not a camt, MT940, CSV or xlsx file, and was skipped")
		return false, nil
	case bytes.HasPrefix(start, []byte("%PDF")):
		return false, errors.New("this is a PDF; export the statement as camt, MT940, CSV or xlsx")
	case m.startsWith("\xd0\xcf\x11\xe0"):
		return false, errors.New("this is an xls workbook, or one with a password; save it as xlsx without a password, or as CSV")
	default:
		return true, r.readCSV(m)
	}
}

func (m member) startsWith(signature string) bool {
	file, err := m.open()
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(signature))
	_, _ = io.ReadFull(file, start)
	return string(start) == signature
}

// readCSV reads a member as a table. Progress is that of the second pass over it.
func (r *reader) readCSV(m member) error {
	passes := 0
	return r.readTable(func(visit table.Visitor) error {
		passes++
		return r.withText(m, passes > 1, func(text *bufio.Reader) error { return table.CSV(text, visit) })
	})
}

// readWorkbook reads each visible sheet that has a header, and warns of the others. At least one must have a header.
func (r *reader) readWorkbook(m member) error {
	file, err := m.open()
	if err != nil {
		return errors.New("it cannot be unpacked")
	}
	defer file.Close()
	book, tables := r.member, 0
	var closest *headerError
	err = table.Workbook(file, m.size, r.use, func(sheet table.Sheet) error {
		r.member = fmt.Sprintf("%ssheet %.40q: ", book, sheet.Name)
		if sheet.Hidden {
			r.warnf("it is hidden, and was skipped")
			return nil
		}
		err := r.readTable(sheet.Read)
		unknown, isUnknown := errors.AsType[*headerError](err)
		if !isUnknown {
			tables++
			return err
		}
		if unknown.closeness > 0 {
			r.warnf("it has no header that is known, and was skipped")
		}
		if closest == nil || unknown.closeness > closest.closeness {
			closest = &headerError{fmt.Errorf("sheet %.40q: %w", sheet.Name, unknown), unknown.closeness}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.member = book
	switch {
	case tables > 0:
		return nil
	case closest != nil:
		return closest
	default:
		return errors.New("the workbook has no visible sheet")
	}
}

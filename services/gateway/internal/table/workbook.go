package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// MaxWorkbookBytes limits a workbook, which is held in memory.
	//remit:limit Reconciliation | bytes | An xlsx workbook, both packed and unpacked | Save a larger one as CSV
	MaxWorkbookBytes = 128 << 20
	// maxParts limits the files within a workbook, and so its sheets.
	maxParts = 1000
	// maxSheetText limits the text of a sheet, in which any number of cells can refer to one long string.
	maxSheetText = 4 * MaxWorkbookBytes
	// maxDepth limits the nesting of a workbook's XML, and rowDepth is how deep a row is.
	maxDepth, rowDepth = 64, 3
	// elementMemory estimates what excelize keeps for an element of a part that it parses whole, such as the styles.
	elementMemory = 256
)

var (
	errDamagedWorkbook = errors.New("the workbook is damaged, or is not an xlsx file; save its sheet as CSV")
	errLargeWorkbook   = fmt.Errorf("the workbook holds more than %d MiB; save its sheet as CSV", MaxWorkbookBytes>>20)
)

// Sheet is a table in a workbook.
type Sheet struct {
	Name   string
	Hidden bool
	Read   Reader
}

// Workbook passes each sheet of an xlsx file to visit. It calls claim with the memory that it needs, before it takes it.
func Workbook(file io.Reader, size int64, claim func(bytes int) error, visit func(Sheet) error) error {
	if size > MaxWorkbookBytes {
		return errLargeWorkbook
	}
	if err := claim(3 * int(size)); err != nil { // excelize makes its own copy, which grows by doubling.
		return err
	}
	packed := make([]byte, size)
	if _, err := io.ReadFull(file, packed); err != nil {
		return errDamagedWorkbook
	}
	if err := checkParts(packed, claim); err != nil {
		return err
	}
	// With equal limits, excelize writes no temporary files.
	book, err := excelize.OpenReader(bytes.NewReader(packed),
		excelize.Options{RawCellValue: true, UnzipSizeLimit: MaxWorkbookBytes, UnzipXMLSizeLimit: MaxWorkbookBytes})
	if err != nil {
		return errDamagedWorkbook
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return errDamagedWorkbook
	}
	from1904 := properties.Date1904 != nil && *properties.Date1904
	names := book.GetSheetList()
	if len(names) == 0 || len(names) > maxParts {
		return errDamagedWorkbook
	}
	for _, name := range names {
		visible, _ := book.GetSheetVisible(name)
		read := func(visitor Visitor) error { return readSheet(book, name, from1904, visitor) }
		if err := visit(Sheet{Name: name, Hidden: !visible, Read: read}); err != nil {
			return err
		}
	}
	return nil
}

// checkParts reads all the XML of a workbook, and claims the memory that excelize will need for it. excelize has no
// such limit, and takes malformed XML for the end of a sheet, which would lose rows.
func checkParts(packed []byte, claim func(bytes int) error) error {
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil || len(archive.File) > maxParts {
		return errDamagedWorkbook
	}
	left := uint64(MaxWorkbookBytes)
	for _, part := range archive.File {
		if part.UncompressedSize64 > left {
			return errLargeWorkbook
		}
		left -= part.UncompressedSize64
	}
	for _, part := range archive.File {
		kept := 0
		if name := strings.ToLower(part.Name); strings.HasSuffix(name, ".xml") || strings.HasSuffix(name, ".rels") {
			kept, err = checkXML(part)
		}
		if err != nil {
			return err
		}
		if err := claim(3*int(part.UncompressedSize64) + kept*elementMemory); err != nil {
			return err
		}
	}
	return nil
}

// checkXML returns how many of a part's elements excelize keeps in memory. It keeps none of a sheet, which it streams.
func checkXML(part *zip.File) (kept int, _ error) {
	file, err := part.Open()
	if err != nil {
		return 0, errDamagedWorkbook
	}
	defer file.Close()
	limiter := &Limiter{Reader: file}
	decoder := xml.NewDecoder(limiter)
	depth, isSheet := 0, false
	for {
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			if depth == 1 {
				isSheet = token.Name.Local == "worksheet"
			}
			if !isSheet {
				kept++
			}
		case xml.EndElement:
			if depth <= rowDepth || !isSheet {
				limiter.EndUnit()
			}
			depth--
		}
		switch {
		case errors.Is(err, io.EOF):
			return kept, nil
		case errors.Is(err, errUnitTooLong):
			return 0, err
		case err != nil && strings.HasPrefix(part.Name, "customXml/"): // Such a part is not read, and may be in UTF-16.
			return 0, nil
		case err != nil || depth > maxDepth:
			return 0, errDamagedWorkbook
		}
	}
}

func readSheet(book *excelize.File, name string, from1904 bool, visit Visitor) error {
	rows, err := book.Rows(name)
	if err != nil {
		return errDamagedWorkbook
	}
	defer rows.Close()
	var header Row
	total := 0
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns()
		length := 0
		for i, cell := range cells {
			length += len(cell)
			cells[i] = shownNumber(cell)
		}
		total += length
		switch {
		case err != nil:
			return errDamagedWorkbook
		case len(cells) > maxColumns:
			return AtLine(line, errTooWide)
		case length > MaxUnitBytes:
			return AtLine(line, errUnitTooLong)
		case total > maxSheetText:
			return errLargeWorkbook
		}
		row := Row{Line: line, Cells: clean(cells), From1904: from1904}
		switch {
		case header.Line == 0 && line > maxTitleLines:
			return ErrNoHeader
		case header.Line == 0:
			var accepted bool
			accepted, err = visit.Header(row)
			if accepted {
				header = row
			}
		case hasData(row, header):
			err = visit.Row(row)
		}
		if err != nil {
			return AtLine(line, err)
		}
	}
	switch {
	case rows.Error() != nil:
		return errDamagedWorkbook
	case header.Line == 0:
		return ErrNoHeader
	default:
		return nil
	}
}

// shownDigits is how many significant digits a spreadsheet shows, and keeps of a number that is typed.
const shownDigits = 15

var binaryFraction = regexp.MustCompile(`^-?(\d{1,15}\.\d{1,20}([Ee](-\d\d?|\+?(0?\d|1[0-3])))?|\d[Ee]-\d\d?)$`)

// shownNumber returns a cell as a spreadsheet shows it. A workbook stores binary fractions, so 19.99 may be written as
// 19.989999999999998, and 0.07 as 7.0000000000000007E-2.
func shownNumber(cell string) string {
	if (len(cell) <= shownDigits+1 && !strings.ContainsAny(cell, "Ee")) || !binaryFraction.MatchString(cell) {
		return cell
	}
	number, _ := new(big.Rat).SetString(cell)
	whole, _, _ := strings.Cut(strings.TrimLeft(number.FloatString(shownDigits), "-0"), ".")
	rounded := number.FloatString(max(shownDigits-len(whole), 1))
	return strings.TrimSuffix(strings.TrimRight(rounded, "0"), ".")
}

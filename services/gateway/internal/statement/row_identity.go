package statement

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// rowIdentity identifies the rows of one table that have no id.
//
// Any cell may be what tells two real charges apart, so all cells count. But the cells of two tables can be compared
// only if the tables have the same columns and the same detail. So those are part of the source, and a row that comes
// again from another source counts once, unless its marks show that it differs in a column that both have.
type rowIdentity struct {
	source string
	// others has the positions of the columns that identify a row beside its amount, time and nonce, ordered by title.
	others []int
	// marked has those of them that give marks, with the columns that Remit does not read first.
	marked []int
	// wording has those that a known layout fills with free text, and places those that give a row's place in its account.
	wording, places []int
	// hasTimes and hasSeconds say how exact the table's times are.
	hasTimes, hasSeconds bool
	// altered is true if a cell has lost characters, or if days count from 1904, so that cells differ from another export's.
	altered bool
	// settlementIDs counts equal rows.
	settlementIDs idGenerator
}

// survey notes how much detail a row has.
func (i *rowIdentity) survey(r *row) {
	if r.cell(fieldID) != "" {
		return
	}
	i.altered = i.altered || r.From1904 || isUndecoded(r.Cells...)
	if text := r.writtenTime(); text != "" && !i.hasSeconds {
		when, err := parseTimestamp(text, cmp.Or(dateOrderOf(text), "dmy"))
		if err == nil && !when.dateOnly {
			i.hasTimes, i.hasSeconds = true, !when.noSeconds
		}
	}
}

// editableTitles has the columns of known layouts that an account's holder can change after a booking.
var editableTitles = []string{
	"Category", "Mercury Category", "Category split", "Kategorie", "Note", "Notes", "Notes and #tags", "Bemerkung", "Tag", "Tags",
	"GL Code", "Receipt", "Steuerrelevant", "Gekennzeichneter Umsatz",
}

// prepare chooses the identifying columns. In a known layout, those that are known to change later are left out.
func (i *rowIdentity) prepare(h *header) {
	identifies := make([]bool, len(h.keys))
	for index, key := range h.keys {
		isKey := func(title string) bool { return table.Key(title) == key }
		identifies[index] = h.signature == nil || !slices.ContainsFunc(slices.Concat(editableTitles, h.changing), isKey)
	}
	// A status changes, and the other fields are part of the record.
	for _, name := range []field{
		fieldID, fieldNonce, fieldType, fieldAmount, fieldAmount + inMinorUnits, fieldDebit, fieldCredit, fieldDirection, fieldCurrency,
		fieldDate, fieldTime, fieldZone, fieldStatus, fieldAccount, fieldTask, fieldMerchant,
	} {
		for _, index := range h.indexes[name] {
			identifies[index] = false
		}
	}
	detail := []any{i.hasTimes, i.hasSeconds, i.altered, h.has(fieldNonce), h.has(fieldTask), h.has(fieldMerchant)}
	for index := range identifies {
		if identifies[index] {
			i.others = append(i.others, index)
		}
	}
	slices.SortStableFunc(i.others, func(a, b int) int { return strings.Compare(h.keys[a], h.keys[b]) })
	for _, index := range i.others {
		if h.keys[index] != "" { // A separator at the end of each line makes a column without a title.
			detail = append(detail, h.keys[index])
		}
	}
	i.source = h.name + "/" + digest(detail...)
	i.settlementIDs = idGenerator{}
	i.classify(h)
}

// placeTitles has the columns of known layouts that hold a running balance or a sequence number.
var placeTitles = []string{
	"Balance", "Running Bal.", "Saldo nach Buchung", "Saldo na mutatie", "Resulting balance", "Saldo na trn", "Volgnr",
}

// classify sorts the identifying columns by what they can show. A bank words one booking differently from one export to
// the next, so its free text gives no marks. Nor does a title that is missing or repeated, which names no one column.
func (i *rowIdentity) classify(h *header) {
	read, titles := map[int]bool{}, map[string]int{}
	for _, index := range slices.Concat(slices.Collect(maps.Values(h.indexes))...) {
		read[index] = true
	}
	for _, key := range h.keys {
		titles[key]++
	}
	var known []int
	for _, index := range i.others {
		key := h.keys[index]
		if slices.ContainsFunc(placeTitles, func(title string) bool { return table.Key(title) == key }) {
			i.places = append(i.places, index)
		}
		switch {
		case h.signature != nil && (slices.Contains(h.indexes[fieldText], index) || slices.Contains(h.indexes[fieldPayee], index)):
			i.wording = append(i.wording, index)
		case key == "" || titles[key] > 1:
		case read[index]:
			known = append(known, index)
		default:
			i.marked = append(i.marked, index)
		}
	}
	i.marked = append(i.marked, known...)
}

// maxRowMarks limits the marks of one row.
const maxRowMarks = 8

// marksOf returns the marks of a row. A cell that may have been altered since it was exported gives none.
func (t *tableReader) marksOf(r *row) (marks []mark) {
	for _, index := range t.identity.marked {
		cell := r.Cell(index)
		if cell == "" || isUndecoded(cell) || scientific.MatchString(cell) || (r.From1904 && serial.MatchString(cell)) {
			continue
		}
		marks = append(marks, mark{r.keys[index], t.canonical(cell)})
		if len(marks) == maxRowMarks {
			break
		}
	}
	return marks
}

// identify sets the source, the ids and the marks of a row that has no id. In a known layout, the wording counts only if
// the row has neither a nonce nor a place.
func (t *tableReader) identify(r *row, b *booking, p part) {
	record := p.record(*b)
	isDistinct := payment.IsNonce(record.Nonce) || r.join(t.identity.places) != ""
	var others []any
	for _, index := range t.identity.others {
		if cell := r.Cell(index); cell != "" && (!isDistinct || !slices.Contains(t.identity.wording, index)) {
			others = append(others, r.keys[index], t.canonical(cell))
		}
	}
	b.source, b.marks = t.identity.source, t.marksOf(r)
	b.identity = digest(append(others, record.TaskID, record.Nonce, record.MerchantID, record.ChargedAt.Unix())...)

	content := []any{
		record.Type, record.TaskID, record.Nonce, record.MerchantID, record.AmountMinor, record.Currency, record.ChargedAt.UnixMilli(),
	}
	if account := cmp.Or(r.cell(fieldAccount), t.Account); account != "" {
		content = append(content, payment.CleanAccount(account))
	}
	b.settlementID = r.name + "/" + t.identity.settlementIDs.id(append(content, others...)...)
}

// canonical returns a cell in a form that is the same however a spreadsheet spells its number, its date or its letter case.
func (t *tableReader) canonical(cell string) string {
	cell = strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(cell)), " "))
	if len(cell) > maxDateBytes || !strings.ContainsAny(cell, "0123456789") {
		return cell
	}
	if written, err := parseAmount(cell, ""); err == nil {
		mark := cmp.Or(written.mark(), t.mark, point)
		if millionths, err := written.minor(mark, canonicalPlaces); err == nil {
			cell = plainNumber(millionths)
			if written.negative {
				return "-" + cell
			}
		}
	}
	// A workbook stores a date as a number, so a number that could be a date is treated as one.
	if when, err := parseTimestamp(strings.ToUpper(cell), t.order); err == nil {
		return when.Format(time.RFC3339Nano)
	}
	return cell
}

const (
	// maxDateBytes is more than the length of any date or number.
	maxDateBytes = 48
	// canonicalPlaces is the most decimal places that a number can have and be recognized in another spelling.
	canonicalPlaces = 6
)

// plainNumber writes millionths as a decimal number, with no zeros at its end.
func plainNumber(millionths int64) string {
	fraction := strconv.FormatInt(1e6+millionths%1e6, 10)[1:]
	return strings.TrimSuffix(strconv.FormatInt(millionths/1e6, 10)+point+strings.TrimRight(fraction, "0"), point)
}

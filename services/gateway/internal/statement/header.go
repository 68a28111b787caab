package statement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// maxListedTitles limits the titles that a message lists.
const maxListedTitles = 50

// header is the first row of a table, and the layout that it has been found to have.
type header struct {
	*layout
	// keys has the table.Key of each title.
	keys []string
	// indexes has the positions of each field's columns.
	indexes map[field][]int
	// metadata has the positions of the columns of metadata, which may hold a nonce.
	metadata []int
}

// headerSearch looks for the first line of a table that has a known layout, or the columns that Remit needs.
type headerSearch struct {
	mapping *layout
	found   *header
	// account is an IBAN from a line above the header, where some banks name the account.
	account string
	// closest is the line that looks most like a header, and lacks is what it would need.
	closest   table.Row
	lacks     []string
	closeness int
}

// offer is a table.Visitor's Header.
func (s *headerSearch) offer(line table.Row) (accepted bool, _ error) {
	h := &header{layout: ownLayout}
	titled := 0
	for _, title := range line.Cells {
		key := table.Key(title)
		h.keys = append(h.keys, key)
		if strings.Trim(key, "0123456789") != "" {
			titled++
		}
	}
	if at := slices.IndexFunc(knownLayouts, h.hasSignature); at >= 0 {
		h.layout = knownLayouts[at]
	}
	if s.mapping != nil {
		h.layout = h.with(s.mapping)
	}
	repeated := h.locate()
	lacks := h.lacks(s.mapping)
	switch {
	case len(lacks) == 0 && repeated >= 0:
		return false, fmt.Errorf("the header has the column %.30q twice; %s", line.Cells[repeated], h.remedyForTwice(repeated))
	case len(lacks) == 0:
		if h.isStatement() && h.account == "" && s.account != "" {
			named := *h.layout
			named.account = s.account
			h.layout = &named
		}
		s.found = h
		return true, nil
	}
	for _, cell := range line.Cells {
		if account := payment.CleanAccount(cell); iban.MatchString(account) {
			s.account = cmp.Or(s.account, account)
		}
	}
	if closeness := len(h.indexes)*maxListedTitles + titled; closeness > s.closeness {
		s.closest, s.lacks, s.closeness = line, lacks, closeness
		s.closest.Cells = slices.Clone(line.Cells)
	}
	return false, nil
}

// remedyForTwice says what to do about a column whose title is there twice.
func (h *header) remedyForTwice(index int) string {
	if slices.Contains(h.indexes[fieldCurrency], index) {
		return "if all rows have one currency, name it, as in --map currency=EUR, or else rename one of the columns"
	}
	return "rename the one that Remit should not read"
}

// headerError says why no header was found. closeness is higher for a table that has more of what is needed.
type headerError struct {
	error
	closeness int
}

func (s *headerSearch) failure() error { return &headerError{s.explain(), s.closeness} }

func (s *headerSearch) explain() error {
	line, titles := max(s.closest.Line, 1), s.closest.Cells
	if isUndecoded(titles...) {
		return table.AtLine(line, errEncoding)
	}
	if len(titles) < 2 {
		return fmt.Errorf("line %d: this is not a camt or MT940 file, nor a table with a header", line)
	}
	return fmt.Errorf("line %d: the layout is not known: the header has %.40q, and lacks %s. "+
		"Name the columns, as in --map amount=TITLE --map currency=EUR --map date=TITLE --map text=TITLE",
		line, titles[:min(len(titles), maxListedTitles)], strings.Join(s.lacks, " and "))
}

func (h *header) hasTitle(title string) bool { return slices.Contains(h.keys, table.Key(title)) }

func (h *header) hasSignature(l *layout) bool {
	for _, titles := range l.signature {
		if !slices.ContainsFunc(strings.Split(titles, "|"), h.hasTitle) {
			return false
		}
	}
	// A table with an amount in minor units or a settlement_id has been made for Remit, whatever else it has.
	return !h.hasTitle("settlement_id") && !h.hasTitle("amount_minor")
}

func (h *header) has(name field) bool { return len(h.indexes[name]) > 0 }

// locate finds the columns of each field. It returns the position of a column that is needed once and is there twice, or -1.
func (h *header) locate() (repeated int) {
	repeated = -1
	h.indexes = map[field][]int{}
	for name, titles := range h.columns {
		for _, title := range titles {
			key, seen := table.Key(title), false
			for index := range h.keys {
				if h.keys[index] != key {
					continue
				}
				if seen && name != fieldText && name != fieldOutcome && h.signature == nil {
					repeated = max(repeated, index)
				}
				h.indexes[name] = append(h.indexes[name], index)
				seen = true
			}
		}
	}
	if h.has(fieldAmount) || h.has(fieldAmount+inMinorUnits) {
		delete(h.indexes, fieldDebit)
		delete(h.indexes, fieldCredit)
	}
	for index, key := range h.keys {
		if strings.Contains(key, "metadata") || key == string(fieldNonce) {
			h.metadata = append(h.metadata, index)
		}
	}
	return repeated
}

// isStatement reports whether the table shows the direction of each amount, as an account's statement does. In any other
// table, a row is a charge unless its type says otherwise.
func (h *header) isStatement() bool {
	return h.charges != "" || h.has(fieldDebit) || h.has(fieldCredit) || h.has(fieldDirection)
}

// lacks lists what the header would need. A table that is neither known nor mapped must have a nonce, or debits and
// credits: an amount and a currency alone do not show whose payments they are, or which way they go.
func (h *header) lacks(mapping *layout) (names []string) {
	if mapping != nil {
		for _, name := range slices.Sorted(maps.Keys(mapping.columns)) {
			for _, title := range mapping.columns[name] {
				if !h.hasTitle(title) {
					names = append(names, fmt.Sprintf("%.40q (mapped to %s)", title, name))
				}
			}
		}
	}
	if len(names) > 0 {
		return names
	}
	hasSides := h.has(fieldDebit) && h.has(fieldCredit)
	if !h.has(fieldAmount) && !h.has(fieldAmount+inMinorUnits) && !h.has(fieldDebit) {
		names = append(names, "amount_minor (or amount)")
	}
	if !h.has(fieldCurrency) && h.currency == "" {
		names = append(names, "currency")
	}
	if len(names) == 0 && mapping == nil && h.signature == nil && !h.has(fieldNonce) && !hasSides {
		names = append(names, "either a nonce or a mapping")
	}
	return names
}

// row is a row of a table whose layout is known.
type row struct {
	table.Row
	*header
}

// cell returns the first filled cell of a field, or "".
func (r *row) cell(name field) string {
	for _, index := range r.indexes[name] {
		if text := r.Cell(index); text != "" {
			return text
		}
	}
	return ""
}

// titled returns the first filled cell under any of some titles, or "".
func (r *row) titled(titles ...string) string {
	for _, title := range titles {
		if index := slices.Index(r.keys, table.Key(title)); index >= 0 && r.Cell(index) != "" {
			return r.Cell(index)
		}
	}
	return ""
}

// join returns the different cells at some positions, with spaces between them.
func (r *row) join(indexes []int) string {
	var texts []string
	for _, index := range indexes {
		if text := r.Cell(index); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, " ")
}

package statement

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// This file recognizes the rows that sum up others: totals and balances.

// isTotal reports whether the row is a total: its first filled cell says so, and it has no nonce, type or time of its
// own.
func (r *row) isTotal() bool {
	first := ""
	for i := 0; first == "" && i < len(r.Cells); i++ {
		first = table.Key(r.Cells[i])
	}
	isLabel := func(name field) bool { return r.cell(name) == "" || table.Key(r.cell(name)) == first }
	saysTotal := slices.Contains([]string{"total", "totals", "sum", "grandtotal", "summe", "gesamt"}, first)
	return saysTotal && isLabel(fieldNonce) && isLabel(fieldType) && isLabel(fieldDate)
}

// balanceLabel matches the table.Key of a balance's label, which may go on with a date. New Balance is a shop.
var balanceLabel = regexp.MustCompile(`^(?:(?:opening|closing|beginning|starting|ending|previous|final)balance|` +
	`balance(?:brought|carried)?forward|(?:anfangs|end|schluss|start|zwischen|begin|eind|alter|neuer)?(?:saldo|kontostand)|` +
	`(?:anfangs|end)bestand|saldovortrag|solde(?:initial|final))(?:asof|at|on|am|vom|zum|per)?\d*$`)

// amountFields has the fields that a total or a balance fills as a booking does.
var amountFields = []field{
	fieldAmount, fieldAmount + inMinorUnits, fieldDebit, fieldCredit, fieldFee, fieldFee + inMinorUnits, fieldDirection, fieldCurrency,
}

// cellsBesides returns the row's filled cells, except those of some fields.
func (r *row) cellsBesides(fields ...field) (cells []string) {
	for index := range r.Cells {
		isField := func(name field) bool { return slices.Contains(r.indexes[name], index) }
		if cell := r.Cell(index); cell != "" && !slices.ContainsFunc(fields, isField) {
			cells = append(cells, cell)
		}
	}
	return cells
}

// isBalance reports whether the row's amount is a balance: it has such a label, no other words, and no id. A payment
// with the text "closing balance" also names its payee.
func (r *row) isBalance() (isLabelled bool) {
	if r.cell(fieldID) != "" || r.cell(fieldNonce) != "" {
		return false
	}
	for _, cell := range r.cellsBesides(slices.Concat(amountFields, []field{fieldDate, fieldAccount, fieldStatus})...) {
		switch {
		case !strings.ContainsFunc(cell, unicode.IsLetter) || isCurrency(cell):
		case balanceLabel.MatchString(table.Key(cell)):
			isLabelled = true
		default:
			return false
		}
	}
	return isLabelled || balanceLabel.MatchString(table.Key(r.cell(fieldDate)))
}

// isBare reports whether a row has nothing but amounts, in a table whose other rows have dates.
func (t *tableReader) isBare(r *row) bool {
	return t.hasDates && r.cell(fieldDate) == "" && len(r.cellsBesides(amountFields...)) == 0
}

// isUnlabelledTotal reports whether a row is bare, and its amount is the sum of the rows before it. A statement dates
// all of its bookings, so any other bare row in one is refused.
func (t *tableReader) isUnlabelledTotal(r *row, signed int64) (bool, error) {
	switch {
	case !t.isBare(r):
		t.net += signed
		t.summed++
		return false, nil
	case abs(signed) == abs(t.net) && (r.isStatement() || t.summed > 1):
		return true, nil
	case r.isStatement():
		return false, errors.New("the row has an amount, but no date or text; delete it if it is a total or a balance, or else give its date")
	default:
		t.net += signed
		return false, nil
	}
}

// hasBothTotals reports whether a row is bare, and has both a debit and a credit, as only a total can.
func (t *tableReader) hasBothTotals(r *row) bool {
	return r.cell(fieldDebit) != "" && r.cell(fieldCredit) != "" && t.isBare(r)
}

func (t *tableReader) skipTotal(r *row) {
	t.warnf("line %d: it looks like a total, and was skipped", r.Line)
}

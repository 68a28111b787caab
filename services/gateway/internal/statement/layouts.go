package statement

import (
	"regexp"
	"slices"
)

// knownLayouts lists the layouts that are recognized by their headers. The first whose signature matches is used.
var knownLayouts = slices.Concat(
	[]*layout{stripeBalance, stripeIssuing, stripePayments, wiseStatement, wiseHistory, payPal},
	bankLayouts,
)

// maxRelatedRows limits the rows with one id that a row is compared with.
const maxRelatedRows = 20

// plainRate matches an exchange rate above zero.
var plainRate = regexp.MustCompile(`^([1-9]\d{0,11}(\.\d{1,20})?|0\.0{0,11}[1-9]\d{0,20})$`)

// keep remembers a row under an id, for the rows that it is related to.
func (t *tableReader) keep(id string, r *row) error {
	kept := *r
	kept.Cells = slices.Clone(r.Cells)
	t.related[id] = append(t.related[id], kept)
	size := idMemory
	for _, cell := range r.Cells {
		size += valueMemory + len(cell)
	}
	return t.use(size)
}

// addFee is the adjustment for a layout whose amounts are without their fees.
func addFee(_ *tableReader, _ *row, _ *booking, p *part) error {
	p.signed -= p.FeeMinor
	return nil
}

package statement

import "strconv"

// This file tells apart equal entries that have no references, and are in two statements of one day.
//
// If one statement opens with the balance that another closes with, they have no entry in common. So an entry is marked
// as coming after its statement's opening balance, and before its closing one. The balance just before the entry would
// not do as its id, since a bank may list a day's entries in another order the next time.

// span returns the balances that a report opens and closes with. isWhole is false if it lacks either, if they are
// equal, or if it is known to be one of several pages, whose entries are counted by page.
func (r *report) span() (opening, closing int64, isWhole bool) {
	opening, opens := r.balance(openingCodes...)
	closing, closes := r.balance(closingCode)
	isPaged := r.continues || r.isLaterPage() || (r.kind != mt940Kind && r.page != "")
	return opening, closing, opens && closes && opening != closing && !isPaged
}

func (r *report) isLaterPage() bool { return pageIdentity(r.page) != pageIdentity("") }

// unreferencedSource returns the source of a report whose entries are told apart only by their order. Each opening
// balance starts an order of its own, which goes on in the statements and pages that follow it in the file.
func (c *camtReader) unreferencedSource(in *report) string {
	opening, _, isWhole := in.span()
	start := in.position(openingCodes...)
	follows := in.isLaterPage() || (start != position{} && start == c.lastClosing)
	account := [2]string{in.kind, in.account}
	if source, found := c.lastSources[account]; found && follows {
		return source
	}
	source := in.kind + unreferenced
	if isWhole {
		source += "/" + digest(opening)
	}
	c.lastSources[account] = source
	return source
}

// balanceMarks returns the marks of an entry without a reference. A balance of zero gives none, because an account that
// is swept has it every night.
func (c *camtReader) balanceMarks(in *report, day string) (marks []mark) {
	opening, closing, isWhole := in.span()
	if isWhole && opening != 0 && day == c.firstDay {
		marks = append(marks, mark{"the balance " + strconv.FormatInt(opening, 10), "after"})
	}
	if isWhole && closing != 0 {
		marks = append(marks, mark{"the balance " + strconv.FormatInt(closing, 10), "before"})
	}
	return marks
}

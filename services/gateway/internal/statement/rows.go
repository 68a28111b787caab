package statement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// maxSkipReasons limits the reasons for skipping rows that are counted separately.
const maxSkipReasons = 10

// tableReader turns the rows of one CSV or sheet into records.
type tableReader struct {
	*reader
	// mark is the table's decimal mark, and order is its order of day and month. Each is "" if no row has shown it.
	mark, order string
	// hasFractions is true if an amount has a decimal mark, and assumedAccount if a row has been given BankAccount.
	hasFractions, assumedAccount bool
	// refundSign is the sign with which the table writes refunds: 1 or -1, or 0 before the first.
	refundSign int
	// sideSigns has the same for its debits and its credits.
	sideSigns [2]int
	identity  rowIdentity
	// skips counts the rows that were skipped, by reason.
	skips map[string]int
	// related has rows that a layout's survey has kept, by the id of the row that they belong to.
	related map[string][]row
	// nonces has the nonces that a layout's survey has found, by the ids of their rows.
	nonces map[string]string
	// hasDates is true if any row has a date. net is the signed sum of the rows so far, and summed is their number.
	hasDates bool
	net      int64
	summed   int
}

// readTable reads a table twice, because any row may be the one that shows how the numbers and dates before it are
// written.
func (r *reader) readTable(read table.Reader) error {
	t := &tableReader{reader: r, skips: map[string]int{}, related: map[string][]row{}, nonces: map[string]string{}}
	search := &headerSearch{mapping: r.mapping}
	pass := func(visit func(*row) error) error {
		return read(table.Visitor{Header: search.offer, Row: func(each table.Row) error { return visit(&row{each, search.found}) }})
	}
	err := pass(t.survey)
	if errors.Is(err, table.ErrNoHeader) {
		if err := r.readCostTable(read); !errors.Is(err, table.ErrNoHeader) {
			return err
		}
		return search.failure()
	}
	if err != nil {
		return err
	}
	h := search.found
	t.mark = cmp.Or(map[string]string{"point": point, "comma": comma}[r.Decimal], t.mark, h.decimal)
	t.order = cmp.Or(r.Dates, t.order, h.dates)
	t.identity.prepare(h)
	r.suggestRail(railOf(h))
	r.startReport(h.name, position{})
	if err := pass(t.addRow); err != nil {
		return err
	}
	if t.assumedAccount {
		r.warnf("the file names no account, and was taken for the one that the rail bank pays from; name any other with --account")
	}
	for _, reason := range slices.Sorted(maps.Keys(t.skips)) {
		r.warnf("rows %s were skipped: %d", reason, t.skips[reason])
	}
	return nil
}

// railOf returns the rail that a table suggests. A statement in an unknown layout is taken for a bank's.
func railOf(h *header) api.Rail {
	if h.signature == nil && h.isStatement() {
		return api.RailBank
	}
	return h.rail
}

// survey takes the decimal mark and the date order from the first rows that show them.
func (t *tableReader) survey(r *row) error {
	if t.order == "" {
		t.order = dateOrderOf(r.cell(fieldDate))
	}
	for _, name := range []field{fieldAmount + inMinorUnits, fieldAmount, fieldDebit, fieldCredit} {
		if t.mark == "" {
			t.mark = r.markOf(name)
		}
	}
	t.hasFractions = t.hasFractions || strings.ContainsAny(r.cell(fieldAmount), point+comma)
	t.hasDates = t.hasDates || r.cell(fieldDate) != ""
	t.identity.survey(r)
	if r.survey != nil {
		return r.survey(t, r)
	}
	return nil
}

// skip counts a row that is no booking. The reason continues "rows ...".
func (t *tableReader) skip(reason string) {
	if t.skips[reason] == 0 && len(t.skips) == maxSkipReasons {
		reason = "with other such values"
	}
	t.skips[reason]++
}

// scientific matches a long number that a spreadsheet has rounded.
var scientific = regexp.MustCompile(`^\d[.,]\d+E\+\d\d$`)

func (t *tableReader) addRow(r *row) error {
	if r.isTotal() || t.hasBothTotals(r) {
		t.skipTotal(r)
		return nil
	}
	if r.hasAmount() && r.isBalance() {
		t.skip("that state a balance")
		return nil
	}
	if err := t.checkEncoding(r); err != nil {
		return err
	}
	if reason, err := r.reasonToSkip(); reason != "" || err != nil {
		t.skip(reason)
		return err
	}
	b := booking{account: t.accountOf(r), currency: cmp.Or(r.cell(fieldCurrency), r.currency), settlementID: r.cell(fieldID)}
	if scientific.MatchString(b.settlementID) {
		return fmt.Errorf("the id %q has been rounded by a spreadsheet; import the file as it was exported", b.settlementID)
	}
	p, err := r.describe()
	if err != nil {
		return err
	}
	if err := t.readAmounts(r, &b, &p); err != nil {
		return err
	}
	if p.signed == 0 && (p.FeeMinor == 0 || r.adjust == nil) {
		t.skip("without an amount")
		return nil
	}
	if isTotal, err := t.isUnlabelledTotal(r, p.signed); isTotal || err != nil {
		t.skipTotal(r)
		return err
	}
	return t.bookRow(r, b, p)
}

// bookRow adds the records of a row whose amounts have been read.
func (t *tableReader) bookRow(r *row, b booking, p part) error {
	if err := t.readTime(r, &b, &p); err != nil {
		return err
	}
	if r.adjust != nil {
		if err := r.adjust(t, r, &b, &p); err != nil || p.signed == 0 {
			return err
		}
	}
	b.source = ownIDSource
	if b.settlementID == "" {
		t.identify(r, &b, p)
	}
	b.parts = []part{p}
	return t.book(b)
}

// checkEncoding refuses a row with bytes that could not be decoded. In Remit's own layout, only the ids must be intact.
func (t *tableReader) checkEncoding(r *row) error {
	if !isUndecoded(r.Cells...) || t.encoding != nil {
		return nil
	}
	if r.layout != ownLayout || isUndecoded(r.cell(fieldID), r.cell(fieldTask), r.cell(fieldNonce), r.cell(fieldUse), r.cell(fieldMerchant),
		r.cell(fieldAmount), r.cell(fieldStatus), r.cell(fieldDate)) {
		return errEncoding
	}
	t.warnUndecoded(r.Line, r.Cells...)
	return nil
}

// accountOf returns the account that a row is for. That of a bank's table is the one that Remit pays from, unless the
// table or the caller names another.
func (t *tableReader) accountOf(r *row) string {
	if named := r.cell(fieldAccount); named != "" {
		return t.asIBAN(named, "")
	}
	account := cmp.Or(t.Account, r.account)
	if account == "" && cmp.Or(t.Options.Rail, railOf(r.header)) == api.RailBank {
		t.assumedAccount = t.BankAccount != ""
		return t.BankAccount
	}
	return account
}

// reasonToSkip returns why a row has moved no money, or "" if it has.
func (r *row) reasonToSkip() (string, error) {
	for _, name := range []field{fieldType, fieldOutcome, fieldStatus} {
		for _, index := range r.indexes[name] {
			value := r.Cell(index)
			switch meaning := r.meaning(name, value); {
			case meaning == skipped:
				return fmt.Sprintf("marked %.40q", strings.ToLower(value)), nil
			case meaning == "" && value != "" && name == fieldStatus:
				return "", fmt.Errorf("the status %.40q does not say whether money has moved; "+
					"say which with --map status.booked=VALUE or --map status.skipped=VALUE", value)
			}
		}
	}
	return "", nil
}

// describe returns a row's part, without its amounts and its time.
func (r *row) describe() (p part, _ error) {
	p.Type = api.SettlementType(r.meaning(fieldType, r.cell(fieldType)))
	if r.has(fieldType) && p.Type == "" && !r.isStatement() {
		return p, fmt.Errorf("the type %.40q is not charge, refund, return, chargeback, fee, exchange_difference or credit; "+
			"say what it is, as in --map type.charge=VALUE", r.cell(fieldType))
	}
	p.TaskID, p.UseID, p.MerchantID = r.cell(fieldTask), r.cell(fieldUse), r.cell(fieldMerchant)
	p.PayeeName, p.Text = r.cell(fieldPayee), r.join(r.indexes[fieldText])
	p.Nonce = r.nonce()
	// An account in another form cannot be compared with a merchant's IBAN.
	if account := payment.CleanAccount(r.cell(fieldPayeeAccount)); iban.MatchString(account) {
		p.Payee = account
	}
	return p, nil
}

// nonce returns the row's nonce, or else its reference.
func (r *row) nonce() string {
	ids, text := r.join(r.metadata), r.join(r.indexes[fieldText])
	found := findNonce(r.cell(fieldNonce), ids, text)
	if r.needsNonce && !payment.IsNonce(found) {
		if words := slices.DeleteFunc(nonceWords(text), cannotBeNonce); len(words) == 1 {
			return words[0]
		}
	}
	return found
}

package books

import (
	"bytes"
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

const (
	// maxLines limits the lines of costs in a journal, which is stored in the log.
	//remit:limit Reports and the console | count | Lines of costs in a month's journal | Close the tenants one by one
	maxLines = 100_000
	// nanosPerCent converts the unit of model and tool costs, billionths of a dollar, to the dollar's minor unit.
	nanosPerCent = int64(api.Dollar / 100)
)

var (
	errTooManyLines = api.CodeTooLarge.Problemf("the journal would have more than %d lines; close the tenants one by one", maxLines)

	columns = []string{"entry", "date", "tenant", "account", "cost_centre", "description", "currency", "debit", "credit", "adjustment_for"}
	// kinds lists the kinds of cost in the order of a journal's lines.
	kinds = []api.CostKind{api.CostModel, api.CostTool, api.CostPurchase, api.CostFee, api.CostExchange, api.CostSuspense}
	// descriptions has the description of a line of each kind.
	descriptions = map[api.CostKind]string{
		api.CostModel: "Model calls", api.CostTool: "Tool calls", api.CostPurchase: "Purchases", api.CostFee: "Payment fees",
		api.CostExchange: "Exchange differences", api.CostSuspense: "Payments without a spend token",
	}
)

// Cost is a sum of costs that have everything but their amounts in common.
type Cost struct {
	// Period is the month in which the cost counts. AdjustmentFor is the closed month that it belongs to, if any.
	Period, AdjustmentFor Month
	Kind                  api.CostKind
	Tenant, Team, Agent   string
	// CostCentre and AccountCode are those of a purchase's task.
	CostCentre, AccountCode string
	Currency                string
	// Amount is in billionths of a dollar for model and tool calls, and otherwise in the currency's minor unit.
	Amount *big.Int
}

// Journal collects the costs of one month. Its file does not depend on the order in which they are added.
type Journal struct {
	month      Month
	accounting policy.Accounting
	// amounts holds the exact sum of each line, in the unit of Cost.Amount.
	amounts map[line]*big.Int
}

// entry identifies a set of lines whose debits equal their credits.
type entry struct {
	tenant, currency string
	adjustmentFor    Month
}

// line identifies a line of costs.
type line struct {
	entry
	kind                api.CostKind
	account, costCentre string
}

// posting is a line with its amount in minor units. An amount below zero is a credit.
type posting struct {
	line
	minor *big.Int
}

// NewJournal returns an empty journal.
func NewJournal(month Month, accounting policy.Accounting) *Journal {
	accounting.Accounts = accounting.Accounts.OrDefaults()
	return &Journal{month: month, accounting: accounting, amounts: map[line]*big.Int{}}
}

// Add adds a cost to its line. It fails if the journal has too many lines.
func (j *Journal) Add(cost Cost) error {
	at := line{
		entry:      entry{tenant: cost.Tenant, currency: cost.Currency, adjustmentFor: cost.AdjustmentFor},
		kind:       cost.Kind,
		account:    j.accountOf(cost),
		costCentre: cost.CostCentre,
	}
	// Nobody is known to have caused a payment without a token, so no rule gives it a cost centre.
	if at.costCentre == "" && cost.Kind != api.CostSuspense {
		at.costCentre = j.accounting.CostCentreOf(cost.Tenant, cost.Team, cost.Agent)
	}
	addTo(j.amounts, at, cost.Amount)
	if len(j.amounts) > maxLines {
		return errTooManyLines
	}
	return nil
}

// accountOf returns the account that a cost is debited to.
func (j *Journal) accountOf(cost Cost) string {
	accounts := j.accounting.Accounts
	switch cost.Kind {
	case api.CostModel:
		return accounts.Models
	case api.CostTool:
		return accounts.Tools
	case api.CostPurchase:
		return cmp.Or(cost.AccountCode, accounts.Purchases)
	case api.CostFee:
		return accounts.Fees
	case api.CostExchange:
		return accounts.ExchangeDifferences
	default:
		return accounts.Suspense
	}
}

// postings returns the lines in order, in minor units, without those that come to zero.
//
// Model and tool costs are finer than a cent. Each line gets what it adds to the rounded running total of its entry
// and kind. It is then less than a cent from its exact amount, and many small lines still add up to their rounded sum.
func (j *Journal) postings() []posting {
	type subtotal struct {
		entry
		kind api.CostKind
	}
	exact := map[subtotal]*big.Int{}
	var postings []posting
	for _, at := range slices.SortedFunc(maps.Keys(j.amounts), compareLines) {
		minor := j.amounts[at]
		if isUsage(at.kind) {
			after := addTo(exact, subtotal{at.entry, at.kind}, minor)
			before := new(big.Int).Sub(after, minor)
			minor = new(big.Int).Sub(roundToCents(after), roundToCents(before))
		}
		if minor.Sign() != 0 {
			postings = append(postings, posting{at, minor})
		}
	}
	return postings
}

// CSV returns the journal's file. Each entry has its lines of costs, and then the lines that balance them.
func (j *Journal) CSV() []byte {
	file := &api.Report{Columns: columns}
	for postings := j.postings(); len(postings) > 0; {
		current := postings[0].entry
		accrued, cleared := new(big.Int), new(big.Int)
		for ; len(postings) > 0 && postings[0].entry == current; postings = postings[1:] {
			cost := postings[0]
			file.Rows = append(file.Rows, j.row(cost, descriptions[cost.kind]))
			if isUsage(cost.kind) {
				accrued.Sub(accrued, cost.minor)
			} else {
				cleared.Sub(cleared, cost.minor)
			}
		}
		if accrued.Sign() != 0 {
			offset := posting{line{entry: current, account: j.accounting.Accounts.Accrued}, accrued}
			file.Rows = append(file.Rows, j.row(offset, "Model and tool calls"))
		}
		if cleared.Sign() != 0 {
			offset := posting{line{entry: current, account: j.accounting.Accounts.Clearing}, cleared}
			file.Rows = append(file.Rows, j.row(offset, "Payments"))
		}
	}
	var out bytes.Buffer
	_ = reports.WriteCSV(&out, file) // Writing to a buffer does not fail.
	return out.Bytes()
}

// row returns the cells of a posting, in the order of columns.
func (j *Journal) row(p posting, description string) []string {
	debit, credit := Decimal(new(big.Int).Abs(p.minor), p.currency), ""
	if p.minor.Sign() < 0 {
		debit, credit = credit, debit
	}
	if p.adjustmentFor != "" {
		description += " (adjustment for " + string(p.adjustmentFor) + ")"
	}
	parts := []string{string(j.month), p.tenant, p.currency, string(p.adjustmentFor)}
	id := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
	return []string{id, j.month.lastDay(), p.tenant, p.account, p.costCentre, description, p.currency, debit, credit, string(p.adjustmentFor)}
}

// Totals adds up the file's lines of costs, by kind and currency.
func (j *Journal) Totals() []api.ClosingTotal {
	amounts, adjustments := map[line]*big.Int{}, map[line]*big.Int{}
	for _, p := range j.postings() {
		total := line{entry: entry{currency: p.currency}, kind: p.kind}
		addTo(amounts, total, p.minor)
		if p.adjustmentFor != "" {
			addTo(adjustments, total, p.minor)
		}
	}
	var totals []api.ClosingTotal
	for _, total := range slices.SortedFunc(maps.Keys(amounts), compareLines) {
		totals = append(totals, api.ClosingTotal{
			Kind:        total.kind,
			Currency:    total.currency,
			Amount:      Decimal(amounts[total], total.currency),
			Adjustments: Decimal(cmp.Or(adjustments[total], new(big.Int)), total.currency),
		})
	}
	return totals
}

// Decimal formats an amount of minor units in major units, with all the decimal places of its currency. Unlike
// money.Decimal, it takes sums of any size.
func Decimal(minor *big.Int, currency string) string {
	digits, _ := money.Digits(currency)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
	return new(big.Rat).SetFrac(minor, unit).FloatString(digits)
}

// roundToCents rounds billionths of a dollar to the nearest cent, and a half upwards. Rounding away from zero would
// change a line of whole cents when the running total changes its sign.
func roundToCents(nanos *big.Int) *big.Int {
	raised := new(big.Int).Add(nanos, big.NewInt(nanosPerCent/2))
	return raised.Div(raised, big.NewInt(nanosPerCent))
}

// isUsage reports whether a kind of cost is metered by Remit, as opposed to paid on a rail.
func isUsage(kind api.CostKind) bool { return kind == api.CostModel || kind == api.CostTool }

// addTo adds an amount to one of several sums, and returns that sum.
func addTo[Key comparable](sums map[Key]*big.Int, key Key, amount *big.Int) *big.Int {
	if sums[key] == nil {
		sums[key] = new(big.Int)
	}
	return sums[key].Add(sums[key], amount)
}

func compareLines(a, b line) int {
	return cmp.Or(
		cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.adjustmentFor, b.adjustmentFor), cmp.Compare(a.currency, b.currency),
		cmp.Compare(slices.Index(kinds, a.kind), slices.Index(kinds, b.kind)),
		cmp.Compare(a.account, b.account), cmp.Compare(a.costCentre, b.costCentre),
	)
}

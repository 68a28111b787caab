// Package bills compares a model provider's bill with what Remit metered. It does no I/O.
//
//   - provider.go: which calls went to the provider.
//   - names.go: one name for a model, however the bill, the provider's answer and the policy write it.
//   - compare.go: the differences, and what can explain them.
package bills

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// roundingPerCall bounds what Remit's own rounding adds to a call. It rounds the cost of each kind of token up to a
// billionth of a dollar, and again after a price multiplier.
const roundingPerCall api.USD = 10

// Usage is the metered cost of a group of calls that started on one day.
type Usage struct {
	// Day is in UTC, in the form 2006-01-02.
	Day string
	// Policy is the policy under which the calls were made.
	Policy *policy.Policy
	Tenant string
	// Model is the name by which agents asked for the model. UpstreamModel is the one in the provider's answer, or "" for
	// calls that did not go through the model proxy.
	Model, UpstreamModel string
	// Tool is set if the cost is that of a hosted tool, which the provider ran for the model.
	Tool  string
	Calls int64
	// EstimatedUSD and OvernightUSD are parts of CostUSD: that of calls whose usage is not known, and that of calls which
	// ended on the next day.
	CostUSD, EstimatedUSD, OvernightUSD api.USD
}

type rowKey struct{ day, model string }

// row is a row of the comparison, with the cost of the calls that ran across the midnights at either end of its day.
type row struct {
	api.BillRow
	fromDayBefore, intoNextDay api.USD
}

type comparison struct {
	bill *commands.Bill
	// byModel is false if the bill has only a total for each day.
	byModel bool
	rows    map[rowKey]*row
	// assumed holds the hosts whose calls count as the provider's only because of their models' names.
	assumed map[string]bool
}

// Compare sets a bill of at least one day against the usage of its days and of the day before each. It ignores usage that
// is not the provider's.
func Compare(bill *commands.Bill, usage []Usage, now time.Time) api.BillComparison {
	c := comparison{bill: bill, rows: map[rowKey]*row{}, assumed: map[string]bool{}}
	c.byModel = len(bill.Lines) == 0 || slices.ContainsFunc(bill.Lines, func(line commands.BillLine) bool { return line.Item != "" })
	billed := map[string]bool{}
	for _, line := range bill.Lines {
		name := itemName(line.Item)
		billed[name] = true
		r := c.row(line.Day, name)
		r.BilledUSD = r.BilledUSD.Add(line.CostUSD)
		r.RoundingUSD = r.RoundingUSD.Add(line.RoundingUSD)
	}
	provider := newProvider(bill.Provider, billed, usage)
	for _, used := range usage {
		if name, assumedHost, isBilled := provider.bills(&used); isBilled {
			c.addUsage(&used, name, assumedHost)
		}
	}

	result := api.BillComparison{
		Provider: string(bill.Provider), FirstDay: bill.Days[0], LastDay: bill.Days[len(bill.Days)-1], CreditsUSD: bill.CreditsUSD,
		Warnings: c.warnings(now),
	}
	for _, r := range c.rows {
		if c.covers(r.Day) && (r.BilledUSD > 0 || r.MeteredUSD > 0) {
			addRow(&result, r.judge())
		}
	}
	slices.SortFunc(result.Rows, func(a, b api.BillRow) int { return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Model, b.Model)) })
	return result
}

func (c *comparison) covers(day string) bool {
	_, found := slices.BinarySearch(c.bill.Days, day)
	return found
}

func (c *comparison) row(day, name string) *row {
	key := rowKey{day: day}
	if c.byModel {
		key.model = cmp.Or(name, "other")
	}
	if c.rows[key] == nil {
		c.rows[key] = &row{BillRow: api.BillRow{Day: day, Model: key.model}}
	}
	return c.rows[key]
}

func (c *comparison) addUsage(used *Usage, name, assumedHost string) {
	r := c.row(used.Day, name)
	r.Calls += used.Calls
	r.MeteredUSD = r.MeteredUSD.Add(used.CostUSD)
	r.EstimatedUSD = r.EstimatedUSD.Add(used.EstimatedUSD)
	r.RoundingUSD = r.RoundingUSD.Add(roundingPerCall.Times(used.Calls))
	if used.OvernightUSD > 0 {
		day, _ := time.Parse(time.DateOnly, used.Day)
		next := c.row(day.AddDate(0, 0, 1).Format(time.DateOnly), name)
		next.fromDayBefore = next.fromDayBefore.Add(used.OvernightUSD)
		r.intoNextDay = r.intoNextDay.Add(used.OvernightUSD)
	}
	if assumedHost != "" && c.covers(used.Day) {
		c.assumed[assumedHost] = true
	}
}

// judge returns the row with its difference and its finding. Remit counts a call on the day that it started, and a
// provider may count it on the day that it ended.
func (r *row) judge() api.BillRow {
	judged := r.BillRow
	judged.DifferenceUSD = r.BilledUSD.Less(r.MeteredUSD)
	judged.Finding = api.BilledMore
	overnight := r.fromDayBefore
	if r.MeteredUSD > r.BilledUSD {
		judged.DifferenceUSD = r.MeteredUSD.Less(r.BilledUSD)
		judged.Finding = api.BilledLess
		overnight = r.intoNextDay
	}
	switch {
	case judged.DifferenceUSD == 0:
		judged.Finding = api.BillEqual
	case r.MeteredUSD == 0 && overnight == 0:
		// Rounding makes no cost out of nothing.
	case judged.DifferenceUSD <= r.RoundingUSD:
		judged.Finding = api.BillRounding
	case judged.DifferenceUSD <= r.RoundingUSD.Add(overnight):
		judged.Finding = api.BillMidnight
	}
	return judged
}

func addRow(result *api.BillComparison, added api.BillRow) {
	result.Rows = append(result.Rows, added)
	result.BilledUSD = result.BilledUSD.Add(added.BilledUSD)
	result.MeteredUSD = result.MeteredUSD.Add(added.MeteredUSD)
	switch added.Finding {
	case api.BilledMore:
		result.BilledMoreUSD = result.BilledMoreUSD.Add(added.DifferenceUSD)
	case api.BilledLess:
		result.BilledLessUSD = result.BilledLessUSD.Add(added.DifferenceUSD)
	}
}

func (c *comparison) warnings(now time.Time) (warnings []string) {
	if !c.byModel {
		warnings = append(warnings,
			"the export names no models, so only each day's total is compared; group it by line item (OpenAI) or description (Anthropic)")
	}
	if today := now.UTC().Format(time.DateOnly); c.covers(today) {
		warnings = append(warnings, today+" has not ended in UTC, so the export may lack its latest calls")
	}
	if len(c.assumed) > 0 {
		hosts := strings.Join(slices.Sorted(maps.Keys(c.assumed)), ", ")
		warnings = append(warnings, fmt.Sprintf("calls to %s are counted as calls to %s, because they name its models", hosts, c.bill.Provider))
	}
	return warnings
}

package costexport

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Bills joins the exports of one import into one bill for each provider. The zero value is empty.
type Bills struct {
	byProvider map[policy.ModelAPI]*Export
}

// Add takes over an export. A day that an earlier export has too counts once if both agree. Otherwise it is an error,
// since the two could as well be parts of that day's cost as versions of it.
func (b *Bills) Add(export *Export) error {
	if export.IsEmpty() {
		return nil
	}
	if b.byProvider == nil {
		b.byProvider = map[policy.ModelAPI]*Export{}
	}
	if b.byProvider[export.Provider] == nil {
		b.byProvider[export.Provider] = &Export{Provider: export.Provider}
	}
	joined := b.byProvider[export.Provider]
	for date := export.first; !date.After(export.last); date = date.Add(day) {
		known, err := joined.cover(date)
		if err != nil {
			return err
		}
		switch costs := export.days[date]; {
		case costs == nil || costs.isEmpty():
		case known.isEmpty():
			*known = *costs
			known.rounding = export.rounding()
			joined.lines += len(costs.items)
		case !maps.Equal(known.items, costs.items) || known.credits != costs.credits:
			return fmt.Errorf("two exports have different costs for %s; import one export of the whole account", date.Format(time.DateOnly))
		}
	}
	if joined.lines > maxLines {
		return errTooManyLines
	}
	return nil
}

func (c *dayCosts) isEmpty() bool { return len(c.items) == 0 && c.credits == 0 }

// All returns the bills, ordered by provider.
func (b *Bills) All() []commands.Bill {
	var bills []commands.Bill
	for _, provider := range slices.Sorted(maps.Keys(b.byProvider)) {
		bill := commands.Bill{Provider: provider}
		days := b.byProvider[provider].days
		for _, date := range slices.SortedFunc(maps.Keys(days), time.Time.Compare) {
			costs, name := days[date], date.Format(time.DateOnly)
			bill.Days = append(bill.Days, name)
			bill.CreditsUSD = bill.CreditsUSD.Add(costs.credits)
			for _, item := range slices.Sorted(maps.Keys(costs.items)) {
				sum := costs.items[item]
				line := commands.BillLine{Day: name, Item: item, CostUSD: sum.cost, RoundingUSD: costs.rounding.Times(sum.rows)}
				bill.Lines = append(bill.Lines, line)
			}
		}
		bills = append(bills, bill)
	}
	return bills
}

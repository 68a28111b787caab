package ledger

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func TestALaterPartOfAnOrderIsFlaggedOnlyIfItTakesItsTaskOverItsBudget(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{})
	order := f.buy("ink", 100, "")
	f.settle(order, api.Charge, 50)
	f.buy("ink", 30, "")
	for i, minor := range []int64{20, 1} {
		part := &events.SettlementRecorded{Tenant: "acme", TaskID: "task", CallID: order, BookedMinor: minor, Further: true}
		part.Record.Type, part.Record.SettlementID = api.Charge, fmt.Sprint(i)
		f.read(f.Append(events.Reconciliation, part))
	}
	f.recordDue()
	f.expectBalance("100 30 71")
	f.recordDue()

	var flagged []string
	for _, commit := range f.Commits {
		_ = commit.Each(func(event events.Event) error {
			if overspent, ok := event.Data.(*events.TaskOverspent); ok {
				flagged = append(flagged, fmt.Sprint(overspent.SettlementID, " ", overspent.TotalMinor))
			}
			return nil
		})
	}
	f.equal("what was flagged", fmt.Sprint(flagged), "[1 101]")
}

package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// examplesPerKind bounds the calls that are named for each kind of change.
const examplesPerKind = 3

// differences counts what a replay finds.
type differences struct {
	decisions, changed, unknown int64
	kinds                       map[kind]*api.ReplayChange
	inOrder                     []*api.ReplayChange
}

type kind struct {
	tenant, call string
	was, wouldBe api.Ruling
}

// note counts a call by the first of its answers that differs.
func (d *differences) note(t *retrial, was, wouldBe api.Ruling, answer events.Data, now time.Time) {
	if t.noted {
		return
	}
	if t.noted = true; wouldBe.Decision == api.Unknown {
		d.unknown++
	} else {
		d.changed++
	}
	key := kind{t.Tenant, cmp.Or(t.Tool, t.Purchase.MerchantID, t.Model), was, wouldBe}
	if d.kinds[key] == nil && len(d.kinds) >= api.MaxReplayKinds {
		key.tenant, key.call = "", ""
	}
	change := d.kinds[key]
	if change == nil {
		if change = (&api.ReplayChange{Tenant: key.tenant, Call: key.call, Was: was, WouldBe: wouldBe}); d.kinds == nil {
			d.kinds = map[kind]*api.ReplayChange{}
		}
		d.kinds[key], d.inOrder = change, append(d.inOrder, change)
	}
	if change.Calls++; len(change.Examples) < examplesPerKind {
		example := api.ReplayedCall{Time: now, RunID: t.RunID, IntentID: t.IntentID, CallID: t.CallID}
		if refused, ok := answer.(*events.BudgetRefused); ok {
			example.Message = refused.Message
		}
		change.Examples = append(change.Examples, example)
	}
}

func (d *differences) report(into *api.Replay) {
	into.Decisions, into.Changed, into.Unknown = d.decisions, d.changed, d.unknown
	for _, change := range d.inOrder {
		into.Changes = append(into.Changes, *change)
	}
	slices.SortStableFunc(into.Changes, func(a, b api.ReplayChange) int { return cmp.Compare(b.Calls, a.Calls) })
}

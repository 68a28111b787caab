package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// examplesPerKind limits the calls that the report names for each kind of change.
const examplesPerKind = 3

// differences counts the calls that a replay has decided, and groups those whose answer would differ.
type differences struct {
	decisions, changed, unknown int64
	// refused and held count the calls that would newly be denied, or newly wait. observed counts those that an entry
	// under the proposed policy's observe covers.
	refused, held, observed int64
	kinds                   map[kind]*api.ReplayChange
	inOrder                 []*api.ReplayChange
}

// kind is a group in the report: the calls of one tool, merchant or model in one tenant whose answer changes in the
// same way.
type kind struct {
	tenant, call string
	was, wouldBe api.Ruling
}

// add counts a call whose answer differs or is unknown. A call that waits is answered more than once, and only its
// first difference counts. Beyond api.MaxReplayKinds groups, new ones no longer tell tenants and tools apart.
func (d *differences) add(c *openCall, was, wouldBe api.Ruling, answer events.Data, now time.Time) {
	if c.reported {
		return
	}
	c.reported = true
	if wouldBe.Decision == api.Unknown {
		d.unknown++
	} else {
		d.changed++
	}
	if was.Decision != api.Deny && wouldBe.Decision == api.Deny {
		d.refused++
	}
	if was.Decision == api.Allow && wouldBe.Decision == api.Pending {
		d.held++
	}

	key := kind{c.Tenant, cmp.Or(c.Tool, c.Purchase.MerchantID, c.Model), was, wouldBe}
	if d.kinds[key] == nil && len(d.kinds) >= api.MaxReplayKinds {
		key.tenant, key.call = "", ""
	}
	change := d.kinds[key]
	if change == nil {
		change = &api.ReplayChange{Tenant: key.tenant, Call: key.call, Was: was, WouldBe: wouldBe}
		d.kinds[key] = change
		d.inOrder = append(d.inOrder, change)
	}
	change.Calls++
	if len(change.Examples) < examplesPerKind {
		example := api.ReplayedCall{Time: now, RunID: c.RunID, IntentID: c.IntentID, CallID: c.CallID}
		if refused, ok := answer.(*events.BudgetRefused); ok {
			example.Message = refused.Message
		}
		change.Examples = append(change.Examples, example)
	}
}

// report fills in a replay's result, with the largest group first.
func (d *differences) report(into *api.Replay) {
	into.Decisions, into.Changed, into.Unknown = d.decisions, d.changed, d.unknown
	into.Refused, into.Held, into.Observed = d.refused, d.held, d.observed
	for _, change := range d.inOrder {
		into.Changes = append(into.Changes, *change)
	}
	slices.SortStableFunc(into.Changes, func(a, b api.ReplayChange) int { return cmp.Compare(b.Calls, a.Calls) })
}

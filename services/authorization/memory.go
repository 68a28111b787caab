package authorization

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/packedmap"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// memory holds intents while they are open, and for the retry window after. Nearly all are allowed or denied at their first
// judgement, and nothing else refers to them. Those go on a shelf; the rest stay at hand.
type memory struct {
	atHand map[events.IntentKey]*intent
	closed []*intent // of those at hand, in the order of closing

	openShelf, closedShelf packedmap.Map[shelved, shelvedWith]
	shares                 fair.Count
}

// shelved is an intent of which isPlain is true.
type shelved struct {
	Call                events.Call
	Stage               stage
	ClosedAt, AllowedAt time.Time
	Limits              []api.Remaining
	Denial              *events.BudgetRefused
	Outcome             api.Outcome
	OutputCap           int64
}

type shelvedWith struct {
	tool       *policy.ToolRules
	signingKey *events.SigningKeyCreated
}

// isPlain reports whether all that can still happen to an intent is that it ends, and is forgotten.
func (i *intent) isPlain() bool {
	return i.stage >= denied && i.past == nil && i.deferral == nil && i.reduction == nil && i.claim == claimed && i.call.TaskID == "" &&
		(i.cleared == nil || (i.cleared.Approval == events.Clearance{} && !i.cleared.Unclaimed))
}

// plainClearing is read, and never written, for an intent from a shelf.
var plainClearing = new(events.IntentCleared)

func unshelve(from *shelved, with shelvedWith) *intent {
	if from == nil {
		return nil
	}
	return &intent{
		call: &from.Call, stage: from.Stage, closedAt: from.ClosedAt, allowedAt: from.AllowedAt, limits: from.Limits, denial: from.Denial,
		outcome: from.Outcome, outputCap: from.OutputCap, tool: with.tool, signingKey: with.signingKey, cleared: plainClearing,
	}
}

// find returns an intent, or nil. One from a shelf is a copy, so a change to it must be kept.
func (m *memory) find(key events.IntentKey) *intent {
	if i := m.atHand[key]; i != nil {
		return i
	} else if i := unshelve(m.openShelf.Get(key)); i != nil {
		return i
	}
	return unshelve(m.closedShelf.Get(key))
}

// add makes an intent the one with its name.
func (m *memory) add(i *intent) {
	key := i.call.IntentKey
	if m.atHand[key] == nil && !m.openShelf.Delete(key) && !m.closedShelf.Delete(key) {
		m.shares.Add(i.call.Tenant, 1)
	}
	m.atHand[key] = i
}

// keep stores an intent that was open, as it now stands.
func (m *memory) keep(i *intent) {
	key, to := i.call.IntentKey, &m.openShelf
	if !i.isPlain() {
		if m.atHand[key] == i && !i.closedAt.IsZero() {
			m.closed = append(m.closed, i)
		}
		return
	} else if !i.closedAt.IsZero() {
		m.openShelf.Delete(key)
		to = &m.closedShelf
	}
	delete(m.atHand, key)
	to.Put(key, &shelved{*i.call, i.stage, i.closedAt, i.allowedAt, i.limits, i.denial, i.outcome, i.outputCap}, shelvedWith{i.tool, i.signingKey})
}

func (m *memory) drop(call *events.Call) {
	delete(m.atHand, call.IntentKey)
	m.shares.Add(call.Tenant, -1)
}

// hasClosedBefore reports whether forget would take any.
func (m *memory) hasClosedBefore(before time.Time) bool {
	oldest, _ := m.closedShelf.Oldest()
	return (oldest != nil && oldest.ClosedAt.Before(before)) || (len(m.closed) > 0 && m.closed[0].closedAt.Before(before))
}

// forget drops those that closed before a time, and tells of each.
func (m *memory) forget(before time.Time, forgotten func(*events.Call)) {
	for ; len(m.closed) > 0 && m.closed[0].closedAt.Before(before); m.closed[0], m.closed = nil, m.closed[1:] {
		if call := m.closed[0].call; m.atHand[call.IntentKey] == m.closed[0] {
			m.drop(call)
			forgotten(call)
		}
	}
	for oldest, _ := m.closedShelf.Oldest(); oldest != nil && oldest.ClosedAt.Before(before); oldest, _ = m.closedShelf.Oldest() {
		m.closedShelf.Delete(oldest.Call.IntentKey)
		m.drop(&oldest.Call)
		forgotten(&oldest.Call)
	}
}

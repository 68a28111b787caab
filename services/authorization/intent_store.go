package authorization

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/packedmap"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// intentStore holds intents while they are open, and for the retry window after that. Nearly all intents are allowed or
// denied at their first judgement, and nothing else in the state points to them. Those are packed into bytes, which
// neither the garbage collector nor a snapshot has to walk. The rest stay unpacked.
type intentStore struct {
	unpacked map[events.IntentKey]*intent
	closed   []*intent // the unpacked intents that have closed, oldest first

	packedOpen, packedClosed packedmap.Map[packedIntent, packedRefs]
	// shares counts each tenant's intents against Settings.MaxIntents.
	shares fair.Count
}

// packedIntent is the part of a packable intent that is stored as bytes.
type packedIntent struct {
	Call                events.Call
	Stage               stage
	ClosedAt, AllowedAt time.Time
	Limits              []api.Remaining
	Denial              *events.BudgetRefused
	Outcome             api.Outcome
	OutputCap           int64
	Would               *api.Would
	Sourced             bool
}

// packedRefs is the part of a packable intent that points to values which many intents share.
type packedRefs struct {
	tool       *policy.ToolRules
	signingKey *events.SigningKeyCreated
}

// isPackable reports whether an intent is decided, and uses none of the fields that packing leaves out. All that can
// still happen to such an intent is that it ends and is forgotten.
func (i *intent) isPackable() bool {
	return i.stage >= denied && i.claim == claimed && i.call.TaskID == "" &&
		i.history == nil && i.deferral == nil && i.reduction == nil && i.standing == nil &&
		(i.cleared == nil || (i.cleared.Approval == events.Clearance{} && !i.cleared.Unclaimed))
}

// emptyCleared stands in for the intent.cleared of a packed intent. It is shared, and must never be written.
var emptyCleared = new(events.IntentCleared)

func unpack(from *packedIntent, refs packedRefs) *intent {
	if from == nil {
		return nil
	}
	return &intent{
		call: &from.Call, stage: from.Stage, closedAt: from.ClosedAt, allowedAt: from.AllowedAt,
		limits: from.Limits, denial: from.Denial, outcome: from.Outcome, outputCap: from.OutputCap, would: from.Would,
		tool: refs.tool, signingKey: refs.signingKey, cleared: emptyCleared, sourced: from.Sourced,
	}
}

// find returns an intent, or nil. A packed intent is returned as a copy, so a change to it is lost unless it is saved.
func (m *intentStore) find(key events.IntentKey) *intent {
	if i := m.unpacked[key]; i != nil {
		return i
	}
	if i := unpack(m.packedOpen.Get(key)); i != nil {
		return i
	}
	return unpack(m.packedClosed.Get(key))
}

// add stores an intent unpacked, in place of any other with the same key.
func (m *intentStore) add(i *intent) {
	key := i.call.IntentKey
	if m.unpacked[key] == nil && !m.packedOpen.Delete(key) && !m.packedClosed.Delete(key) {
		m.shares.Add(i.call.Tenant, 1)
	}
	m.unpacked[key] = i
}

// save stores the changes to an intent that was open, and packs it if it can be packed.
func (m *intentStore) save(i *intent) {
	key := i.call.IntentKey
	isClosed := !i.closedAt.IsZero()
	if !i.isPackable() {
		if isClosed && m.unpacked[key] == i {
			m.closed = append(m.closed, i)
		}
		return
	}
	to := &m.packedOpen
	if isClosed {
		m.packedOpen.Delete(key)
		to = &m.packedClosed
	}
	delete(m.unpacked, key)
	packed := &packedIntent{*i.call, i.stage, i.closedAt, i.allowedAt, i.limits, i.denial, i.outcome, i.outputCap, i.would, i.sourced}
	to.Put(key, packed, packedRefs{i.tool, i.signingKey})
}

// drop takes a call out of its tenant's count, and removes its intent if that is unpacked.
func (m *intentStore) drop(call *events.Call) {
	delete(m.unpacked, call.IntentKey)
	m.shares.Add(call.Tenant, -1)
}

// hasClosedBefore reports whether any intent closed before the given time, and so would be dropped by forget.
func (m *intentStore) hasClosedBefore(before time.Time) bool {
	oldest, _ := m.packedClosed.Oldest()
	return (oldest != nil && oldest.ClosedAt.Before(before)) || (len(m.closed) > 0 && m.closed[0].closedAt.Before(before))
}

// forget drops the intents that closed before the given time, and calls forgotten for each.
func (m *intentStore) forget(before time.Time, forgotten func(*events.Call)) {
	for len(m.closed) > 0 && m.closed[0].closedAt.Before(before) {
		oldest := m.closed[0]
		m.closed[0] = nil
		m.closed = m.closed[1:]
		if m.unpacked[oldest.call.IntentKey] == oldest { // otherwise a newer intent has taken its key
			m.drop(oldest.call)
			forgotten(oldest.call)
		}
	}
	for {
		oldest, _ := m.packedClosed.Oldest()
		if oldest == nil || !oldest.ClosedAt.Before(before) {
			return
		}
		m.packedClosed.Delete(oldest.Call.IntentKey)
		m.drop(&oldest.Call)
		forgotten(&oldest.Call)
	}
}

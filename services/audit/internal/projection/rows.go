package projection

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// outcomeExpired is the outcome of a call that nobody completed.
	outcomeExpired api.Outcome = "expired"
	// outcomeClosed is that of a purchase whose token can no longer be used.
	outcomeClosed api.Outcome = "closed"
)

// batch is the rows that some commits give. They follow from those commits and the registry alone,
// so a projection can start anywhere in the log.
type batch struct {
	events, approvals, payments []eventRow
	calls                       []*callRow
	byID                        map[string]*callRow
	keys                        []keyRow
	// bytes counts those of all its commits, and taken those before the last takeFinished.
	bytes, taken int
	last         *events.Commit
	// counts is of all its commits too.
	counts counts
}

type eventRow struct {
	commit  *events.Commit
	ordinal int
	event   *events.Event
	void    bool
}

// callRow is what a batch knows of one call. Each part has the place in the log that it comes from, or 0.
type callRow struct {
	ref  *events.CallRef
	call *events.Call // nil without a judgement
	// places has that of each event that the row is made from.
	places []uint64

	judgedAt uint64
	tool     *policy.ToolRules

	decidedAt uint64
	decision  api.Verdict
	refusal   events.BudgetRefused
	hold      api.USD
	reduced   bool
	outputCap int64

	askedOn uint64
	grant   events.Grant // only its id until it is granted

	loggedAt  uint64
	loggedRef string

	chargedAt uint64
	charge    events.BudgetSettled

	correctedAt   uint64
	correction    *events.CostCorrected
	correctedTime time.Time
}

func (b *batch) add(commit *events.Commit, registry *catalog.Catalog) error {
	decoded, err := commit.Events()
	if err != nil {
		return err
	}
	for ordinal, event := range decoded {
		row, ref := eventRow{commit: commit, ordinal: ordinal, event: &decoded[ordinal]}, events.RefOf(event.Data)
		place := commit.Position<<16 | uint64(ordinal)
		if isOfPayment(event.Data) {
			b.payments = append(b.payments, row)
			b.counts.payments++
			if _, closes := event.Data.(*events.TokenClosed); closes {
				call := b.call(ref, place)
				call.chargedAt, call.charge.Outcome = place, outcomeClosed
			}
		} else if ref.CallID != "" {
			row.void = !b.call(ref, place).add(event, place, registry)
		} else if err := b.addChange(event, registry); err != nil {
			return err
		}
		b.events = append(b.events, row)
		b.counts.events++
		if approvalOf(event.Data) != "" {
			b.approvals = append(b.approvals, row)
			b.counts.approvals++
		}
	}
	b.bytes, b.last = b.bytes+len(commit.Bytes), commit
	return nil
}

// takeFinished moves the rows to a batch of their own, but for those of calls that have been cleared and not answered.
// A call that is heard of again gets another row.
func (b *batch) takeFinished() *batch {
	taken := *b
	*b = batch{bytes: b.bytes, taken: b.bytes, last: b.last, counts: b.counts, byID: b.byID}
	clear(b.byID)
	taken.calls = slices.DeleteFunc(taken.calls, func(row *callRow) bool {
		unanswered := row.judgedAt > row.decidedAt
		if unanswered {
			b.byID[row.ref.CallID], b.calls = row, append(b.calls, row)
		}
		return unanswered
	})
	return &taken
}

// advance returns where the projection stands once the batch is stored.
func (b *batch) advance(at progress) progress {
	at.position, at.hash = b.last.Position, b.last.Hash.String()
	at.counts.events += b.counts.events
	at.counts.calls += b.counts.calls
	at.counts.approvals += b.counts.approvals
	at.counts.payments += b.counts.payments
	return at
}

// call returns the row that the event at a place goes into.
func (b *batch) call(ref *events.CallRef, place uint64) *callRow {
	row := b.byID[ref.CallID]
	if row == nil {
		if b.byID == nil {
			b.byID = map[string]*callRow{}
		}
		row = &callRow{ref: ref, places: make([]uint64, 0, 3)}
		b.byID[ref.CallID], b.calls = row, append(b.calls, row)
	}
	row.places = append(row.places, place)
	b.counts.calls++
	return row
}

// add takes in an event, and reports whether it counts.
func (r *callRow) add(event events.Event, place uint64, registry *catalog.Catalog) (counts bool) {
	judge := func(call *events.Call, loggedRef string) bool {
		if loggedRef != "" { // a judgement that is made again logs nothing anew
			r.loggedAt, r.loggedRef = place, loggedRef
		}
		if registry.Voids(call) {
			return false
		}
		r.ref, r.call, r.judgedAt, r.tool = &call.CallRef, call, place, registry.Policy.Tools[call.Tool]
		return true
	}
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		if !judge(&data.Call, data.LoggedRef) {
			return false
		} else if grant := cmp.Or(data.Approval.Grant, data.Approval.Extension); grant != nil {
			if r.askedOn, r.grant = place, *grant; grant != data.Approval.Grant {
				r.grant.ArgumentsDigest = "" // a budget's extension approves no arguments
			}
		}
	case *events.IntentDismissed:
		r.decidedAt, r.decision, r.refusal = place, api.Deny, events.BudgetRefused{Reason: data.Reason, Message: data.Message}
	case *events.IntentDenied:
		if !judge(&data.Call, data.LoggedRef) {
			return false
		}
		r.decidedAt, r.decision, r.refusal = place, api.Deny, events.BudgetRefused{Reason: data.Reason, Message: data.Message}
	case *events.BudgetRefused:
		if !events.IsDecision(data.Reason) {
			return false
		}
		r.decidedAt, r.decision, r.refusal = place, api.Deny, *data
	case *events.BudgetReserved:
		r.decidedAt, r.decision, r.refusal, r.hold = place, api.Allow, events.BudgetRefused{}, data.HoldUSD
		r.refusal.Limit, r.reduced = strings.Join(data.Exceeds, ", "), data.Reduced
		r.outputCap = data.MaxOutputTokens
	case *events.BudgetDeferred:
		r.decidedAt, r.decision, r.refusal = place, api.Pending, events.BudgetRefused{Reason: data.Reason, Limit: data.Limit}
		if data.ApprovalID != "" {
			r.askedOn, r.grant = place, events.Grant{ApprovalID: data.ApprovalID}
		}
	case *events.BudgetLapsed:
		r.decidedAt, r.decision = place, api.Deny
		r.refusal = events.BudgetRefused{Reason: api.ReasonLimitReached, Limit: data.Limit, Message: "It was queued, and never took its turn."}
	case *events.BudgetExpired:
		r.chargedAt, r.charge = place, events.BudgetSettled{Outcome: outcomeExpired, CostUSD: data.CostUSD, Estimated: true}
	case *events.BudgetSettled:
		r.chargedAt, r.charge = place, *data
	case *events.CostCorrected:
		r.correctedAt, r.correction, r.correctedTime = place, data, event.Time
	}
	return true
}

// approvalOf returns the approval that an event opens or is about, or "".
func approvalOf(data events.Data) string {
	switch data := data.(type) {
	case *events.IntentDismissed: // it may be about any call that has waited for it
	case interface{ Approval() *events.ApprovalRef }:
		return data.Approval().ApprovalID
	case *events.BudgetDeferred:
		if data.Opens != nil {
			return data.ApprovalID
		}
	}
	return ""
}

func isOfPayment(data events.Data) bool {
	switch data.(type) {
	case interface{ Token() *events.TokenRef }, *events.SettlementRecorded, *events.ExceptionRaised, *events.ExceptionResolved:
		return true
	default:
		return false
	}
}

package authorization

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/services/authorization/internal/refusals"
)

// storedMemo is a purchase's memo in the payload store. The zero value means that none was stored.
type storedMemo struct {
	// callID is the id that the purchase must get, because the entry can be read only under that id.
	callID, ref string
}

// storeMemo stores a request's memo, which must be done before an event refers to it. It first judges the request
// without recording anything, and stores nothing for a retry or for a purchase that the policy denies. The ledger may
// still refuse the purchase, so the memo's bytes are reserved in the key's allowance for refusals.
func (a *authorization) storeMemo(ctx context.Context, p *purchaseRequest, caughtUp bool, reserved *refusals.Reservation) (storedMemo, error) {
	if p.memo.IsZero() {
		return storedMemo{}, nil
	}
	var cleared *events.IntentCleared
	err := a.Peek(func(s *state, now time.Time) error {
		callID := ident.NewAt("call_", now)
		_, recorded, _ := s.admitPurchase(p, callID, caughtUp, now) // the real attempt reports a refusal
		cleared = newlyCleared(recorded, callID)
		return nil
	})
	if err != nil || cleared == nil {
		return storedMemo{}, err
	}

	content, err := payloads.Encode(p.memo)
	if err != nil {
		return storedMemo{}, err
	}
	if _, err := a.refusals.Reserve(ctx, reserved, &cleared.Call, false, len(content)); err != nil {
		return storedMemo{}, err
	}
	ref, err := a.Payloads.Put(ctx, payloads.OwnerOf(payloads.PurchaseMemo, &cleared.Call), content, a.MemoLifetime)
	return storedMemo{callID: cleared.CallID, ref: ref}, err
}

// admitWithMemo is admitPurchase, and gives a new purchase the reference of its stored memo. If the state has changed
// since storeMemo, it discards a memo that is not needed after all, and returns errStale for one that is missing.
func (a *authorization) admitWithMemo(
	s *state, p *purchaseRequest, stored storedMemo, caughtUp bool, now time.Time,
) (events.IntentKey, []events.Data, error) {
	callID := stored.callID
	if callID == "" {
		callID = ident.NewAt("call_", now)
	}
	name, recorded, err := s.admitPurchase(p, callID, caughtUp, now)
	switch cleared := newlyCleared(recorded, callID); {
	case cleared == nil:
		a.discard(stored.ref, payloads.PurchaseMemo, stored.callID)
	case stored.ref == "" && !p.memo.IsZero():
		return name, nil, errStale
	default:
		cleared.MemoRef = stored.ref
	}
	return name, recorded, err
}

// discardRefusedMemo discards the memo of a purchase that has just been refused, unless approvers have been shown it.
// Nothing else would ever show it, and an agent in a loop could otherwise fill the store for years.
func (a *authorization) discardRefusedMemo(recorded []events.Data, found *answer) {
	if len(recorded) == 0 || found.stage != denied || found.approvalID != "" {
		return
	}
	switch judged := recorded[0].(type) {
	case *events.IntentCleared:
		a.discard(judged.MemoRef, payloads.PurchaseMemo, judged.CallID)
	case *events.IntentDenied:
		a.discard(judged.MemoRef, payloads.PurchaseMemo, judged.CallID)
	}
}

// newlyCleared returns the event that clears a call with the given new id, or nil if the events do anything else.
func newlyCleared(recorded []events.Data, newID string) *events.IntentCleared {
	if len(recorded) == 0 {
		return nil
	}
	if cleared, ok := recorded[0].(*events.IntentCleared); ok && cleared.CallID == newID {
		return cleared
	}
	return nil
}

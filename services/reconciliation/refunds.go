package reconciliation

import (
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// refundCheck is the state of a token's refund_above_charge. A refund may come before its charge, so that exception
// follows from the token's balance and not from one record. It is raised whenever the refunds exceed what can be
// charged, and resolves itself when they no longer do.
type refundCheck struct {
	// acceptedMinor is what had been refunded when an operator last resolved the exception. Only a further refund raises
	// another.
	acceptedMinor int64
	// raised counts the token's exceptions of this kind, and open is the one that is open, or nil.
	raised int
	open   *exception
	// due is set while refundEvent has an event.
	due *schedule.Entry[*token]
}

// refundLimit returns the most that may come back for the token. A bank can give back its fee with a payment.
func (t *token) refundLimit() int64 { return money.Sum(t.Refundable(), max(t.Fees, 0)) }

// refundEvent returns the event that raises or resolves the token's refund_above_charge, or nil.
func (t *token) refundEvent() events.Data {
	isAbove := t.Refunded > t.refundLimit()
	switch {
	case t.refunds.open != nil && !isAbove:
		return t.refunds.open.resolution(events.Actor{}, "")
	case t.refunds.open != nil || !isAbove || t.Refunded <= t.refunds.acceptedMinor:
		return nil
	}
	id := ident.Derive("exc_", t.Nonce, string(api.RefundAboveCharge), fmt.Sprint(t.refunds.raised))
	raised := t.exception(id, api.RefundAboveCharge, t.Refunded-t.refundLimit(), fmt.Sprintf("%s has come back for a payment of %s.",
		money.Format(t.Refunded, t.Currency), money.Format(t.Refundable(), t.Currency)))
	for _, recorded := range slices.Backward(t.booked) {
		if payment.IsRepayment(recorded.Record.Type) {
			raised.SettlementID = recorded.Record.SettlementID
			break
		}
	}
	return raised
}

// checkRefunds must follow every change to a token's balance or to its refund_above_charge.
func (s *state) checkRefunds(t *token) {
	s.refundsDue.Remove(t.refunds.due)
	t.refunds.due = nil
	if t.refundEvent() != nil {
		t.refunds.due = s.refundsDue.Add(t, time.Time{})
	}
}

// applyRefundException notes that a token's refund_above_charge has been raised or resolved.
func (s *state) applyRefundException(e *exception) {
	t := s.tokens[e.Nonce]
	if t == nil || e.Kind != api.RefundAboveCharge {
		return
	}
	t.refunds.open = nil
	switch {
	case e.resolved == nil:
		t.refunds.open = e
		t.refunds.raised++
	case e.resolved.By.KeyID != "":
		t.refunds.acceptedMinor = t.Refunded
	}
	s.checkRefunds(t)
}

// overRefunds reports whether a record that is about to be booked takes its token's refunds above their limit.
func (s *state) overRefunds(recorded *events.SettlementRecorded) bool {
	t := s.tokenOf(recorded)
	return t != nil && payment.IsRepayment(recorded.Record.Type) && money.Sum(t.Refunded, recorded.BookedMinor) > t.refundLimit()
}

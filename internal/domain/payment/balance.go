package payment

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// TokenBalance is what has been used and charged of one spend token. It only adds and subtracts, so the result does not
// depend on the order in which the issuer's and reconciliation's events are folded.
type TokenBalance struct {
	// Ceiling, Used, Charged and Refunded are in the minor unit of the token's currency. Used leaves out voided uses.
	Ceiling                 int64
	Used, Charged, Refunded int64
	// Uses counts the accepted uses, without increments and voided uses. Charges counts the charges, without further
	// captures of the same use.
	MaxUses, Uses, Charges int32
	// usesLapse and chargesVary are those of events.TokenIssued.
	usesLapse, chargesVary bool
	Revoked, Closed        bool
	// Disputed is true after a charge that is not as authorized. Such a charge frees no hold, since the right one may
	// still come.
	Disputed bool
}

// Fold applies an event about the token. It ignores events that change no count.
func (t *TokenBalance) Fold(data events.Data) {
	switch data := data.(type) {
	case *events.TokenIssued:
		t.Ceiling = data.AmountCeilingMinor
		t.MaxUses = int32(data.MaxUses)
		t.usesLapse = data.UsesLapse
		t.chargesVary = data.ChargesVary
	case *events.TokenUsed:
		t.Used = money.Sum(t.Used, data.AmountMinor)
		if !data.Adds {
			t.Uses++
		}
	case *events.UseEnded:
		t.Used -= data.VoidedMinor
		if data.VoidedMinor > 0 {
			t.Uses--
		}
	case *events.TokenRevoked:
		t.Revoked = true
	case *events.TokenClosed:
		t.Closed = true
	case *events.SettlementRecorded:
		t.foldSettlement(data)
	}
}

func (t *TokenBalance) foldSettlement(recorded *events.SettlementRecorded) {
	switch recorded.Record.Type {
	case api.Charge:
		t.Charged = money.Sum(t.Charged, recorded.BookedMinor)
		if recorded.Finding != "" {
			t.Disputed = true
		}
		if !recorded.Further {
			t.Charges++
		}
	case api.Refund:
		t.Refunded = money.Sum(t.Refunded, recorded.BookedMinor)
	case api.RefundReversal:
		t.Refunded -= recorded.BookedMinor
	}
}

// Taken returns how many of the token's uses are gone. A charge takes one even if no use was recorded for it.
func (t *TokenBalance) Taken() int32 { return max(t.Uses, t.Charges) }

// uncharged returns the amount that has been used and that is still expected to be charged.
func (t *TokenBalance) uncharged() int64 {
	if t.Charges >= t.Uses && !t.Disputed {
		return 0
	}
	return max(t.Used-t.Charged, 0)
}

// Counts returns what the token holds and has spent in its budgets.
//
// Charges are spent, less refunds. A use without a charge is spent too, or held if the rail may still give it up. The
// rest of the ceiling is held until the token closes, or until it has had all the charges that it can have.
func (t *TokenBalance) Counts() (held, spent int64) {
	spent = t.Charged
	if t.usesLapse {
		held = t.uncharged()
	} else {
		spent += t.uncharged()
	}
	fullyCharged := t.Charges >= max(t.MaxUses, 1) && !t.chargesVary && !t.Disputed
	if !t.Closed && !fullyCharged {
		held = max(held, t.Ceiling-spent)
	}
	return held, max(spent-t.Refunded, 0)
}

// Describe returns a token as the API shows it.
func (t *TokenBalance) Describe(issued *events.TokenIssued) api.Payment {
	shown := api.Payment{
		Nonce:              issued.Nonce,
		Status:             t.status(),
		Tenant:             issued.Tenant,
		TaskID:             issued.TaskID,
		RunID:              issued.RunID,
		CallID:             issued.CallID,
		IntentID:           issued.IntentID,
		Rail:               issued.Rail,
		MerchantID:         issued.MerchantID,
		Currency:           issued.Currency,
		AmountCeilingMinor: t.Ceiling,
		MaxUses:            issued.MaxUses,
		NotBefore:          issued.NotBefore,
		NotAfter:           issued.NotAfter,
		Uses:               int64(t.Uses),
		UsedMinor:          t.Used,
		ChargedMinor:       t.Charged,
		RefundedMinor:      t.Refunded,
	}
	shown.HeldMinor, shown.SpentMinor = t.Counts()
	return shown
}

func (t *TokenBalance) status() api.PaymentStatus {
	switch {
	case t.Uses > t.Charges:
		return api.PaymentUsed
	case t.Charges > 0:
		return api.PaymentSettled
	case t.Revoked:
		return api.PaymentRevoked
	case t.Closed:
		return api.PaymentExpired
	default:
		return api.PaymentIssued
	}
}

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
	// Fees and Exchange add up the token's fees and exchange differences. Either can be below zero.
	Fees, Exchange int64
	// Uses counts the accepted uses, without increments and voided uses. Charges counts the charges, without further
	// captures of the same use.
	MaxUses, Uses, Charges int32
	// disputes counts the charges that are not as authorized.
	disputes int32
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
		t.foldSettlement(data, 1)
	case *events.SettlementWithdrawn:
		t.foldSettlement(&data.SettlementRecorded, -1)
	}
}

// foldSettlement adds a record if sign is 1, and takes it out again if sign is -1.
func (t *TokenBalance) foldSettlement(recorded *events.SettlementRecorded, sign int32) {
	add := func(total *int64, minor int64) { *total = money.Add(*total, int64(sign)*minor) }
	add(&t.Fees, recorded.Fee.BookedMinor)
	add(&t.Exchange, recorded.Exchange.BookedMinor)
	switch recorded.Record.Type {
	case api.Charge:
		add(&t.Charged, recorded.BookedMinor)
		if recorded.Finding != "" && recorded.Finding != api.OverTolerance {
			t.disputes += sign
			t.Disputed = t.disputes > 0
		}
		if !recorded.Further {
			t.Charges += sign
		}
	case api.Refund, api.Return, api.Chargeback:
		add(&t.Refunded, recorded.BookedMinor)
	case api.RefundReversal:
		add(&t.Refunded, -recorded.BookedMinor)
	case api.Fee:
		add(&t.Fees, recorded.BookedMinor)
	case api.ExchangeDifference:
		add(&t.Exchange, recorded.BookedMinor)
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
// Charges, fees and exchange differences are spent, less refunds.
func (t *TokenBalance) Counts() (held, spent int64) {
	held, spent = t.payments()
	return held, max(money.Add(money.Add(spent, -t.Refunded), money.Add(t.Fees, t.Exchange)), 0)
}

// Refundable returns the most that can rightly come back for the token: what it has been charged, or still can be.
func (t *TokenBalance) Refundable() int64 { return money.Sum(t.payments()) }

// payments is Counts for the payments alone. A use without a charge is spent, or held if the rail may still give it up.
// The rest of the ceiling is held until the token closes, or until it has had all the charges that it can have.
func (t *TokenBalance) payments() (held, spent int64) {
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
	return held, spent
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
		FeesMinor:          t.Fees,
		ExchangeMinor:      t.Exchange,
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

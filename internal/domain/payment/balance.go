// Package payment is what the services that deal with spend tokens must agree on, as each folds it from the log.
package payment

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// TokenBalance is what has been drawn on one token. It only counts, so its events can be folded in any order.
type TokenBalance struct {
	Ceiling                 int64
	Used, Charged, Refunded int64
	MaxUses, Uses, Charges  int32
	usesLapse, chargesVary  bool
	Revoked, Closed         bool
	// Disputed is set by a charge that is not as authorized. That frees nothing, since the right one may still come.
	Disputed bool
}

// Fold takes in an event about the token.
func (t *TokenBalance) Fold(data events.Data) {
	switch data := data.(type) {
	case *events.TokenIssued:
		t.Ceiling, t.MaxUses, t.usesLapse, t.chargesVary = data.AmountCeilingMinor, int32(data.MaxUses), data.UsesLapse, data.ChargesVary
	case *events.TokenUsed:
		if t.Used = money.Sum(t.Used, data.AmountMinor); !data.Adds {
			t.Uses++
		}
	case *events.UseEnded:
		if t.Used -= data.VoidedMinor; data.VoidedMinor > 0 {
			t.Uses--
		}
	case *events.TokenRevoked:
		t.Revoked = true
	case *events.TokenClosed:
		t.Closed = true
	case *events.SettlementRecorded:
		t.book(data)
	}
}

func (t *TokenBalance) book(recorded *events.SettlementRecorded) {
	switch recorded.Record.Type {
	case api.Charge:
		t.Charged, t.Disputed = money.Sum(t.Charged, recorded.BookedMinor), t.Disputed || recorded.Finding != ""
		if !recorded.Further {
			t.Charges++
		}
	case api.Refund:
		t.Refunded = money.Sum(t.Refunded, recorded.BookedMinor)
	case api.RefundReversal:
		t.Refunded -= recorded.BookedMinor
	}
}

// Taken counts the uses that are gone. A charge that no use was recorded for takes one too.
func (t *TokenBalance) Taken() int32 { return max(t.Uses, t.Charges) }

// awaited is what has been used and has yet to be charged.
func (t *TokenBalance) awaited() int64 {
	if t.Charges >= t.Uses && !t.Disputed {
		return 0
	}
	return max(t.Used-t.Charged, 0)
}

// Counts returns what the token counts for in its budgets.
func (t *TokenBalance) Counts() (held, spent int64) {
	if held, spent = t.awaited(), t.Charged; !t.usesLapse {
		held, spent = 0, spent+held
	}
	if settled := t.Charges >= max(t.MaxUses, 1) && !t.chargesVary && !t.Disputed; !t.Closed && !settled {
		held = max(held, t.Ceiling-spent)
	}
	return held, max(spent-t.Refunded, 0)
}

// Describe returns a token as the API shows it.
func (t *TokenBalance) Describe(issued *events.TokenIssued) api.Payment {
	shown := api.Payment{
		Nonce: issued.Nonce, Status: t.status(), Tenant: issued.Tenant, TaskID: issued.TaskID, RunID: issued.RunID, CallID: issued.CallID,
		IntentID: issued.IntentID, Rail: issued.Rail, MerchantID: issued.MerchantID, Currency: issued.Currency,
		AmountCeilingMinor: t.Ceiling, MaxUses: issued.MaxUses, NotBefore: issued.NotBefore, NotAfter: issued.NotAfter,
		Uses: int64(t.Uses), UsedMinor: t.Used, ChargedMinor: t.Charged, RefundedMinor: t.Refunded,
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

// NonceOf returns the nonce of the token that a call is given. It is no secret: it can be read on a bank statement.
func NonceOf(callID string) string {
	sum := sha256.Sum256([]byte("nonce " + callID))
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:16])
}

var nonceShape = regexp.MustCompile(`^[A-Za-z2-7]{26}$`)

// IsNonce reports whether a reference has the shape of one, in any letter case.
func IsNonce(reference string) bool { return nonceShape.MatchString(reference) }

// CleanNonce puts a reference in capitals if it is a nonce, whose case a bank or a person may have changed.
func CleanNonce(reference string) string {
	if reference = strings.TrimSpace(reference); IsNonce(reference) {
		return strings.ToUpper(reference)
	}
	return reference
}

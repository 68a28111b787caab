package reconciliation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// match completes the event for a charge on a token: it finds the use that the charge is for, and any way in which the
// charge is not as authorized. The flag converts says that the charge's amount in the token's currency is known.
func (s *state) match(recorded *events.SettlementRecorded, t *token, record *events.Record, converts bool) {
	var used *use
	used, recorded.Further = t.useFor(record.UseID, recorded.BookedMinor)
	if used != nil {
		recorded.UseID = used.id
	}
	if used != nil && used.finding != "" {
		recorded.Finding = used.finding // without a message, since the use has already raised the exception
		return
	}
	recorded.Finding, recorded.Message = s.findDiscrepancy(t, used, record, recorded, converts)
}

// useFor returns the use that a charge is for, or nil, and whether the charge is a further part of one that has been
// charged before. The charge may name a use.
//
// An order can be captured in parts, as long as those add up to no more than was redeemed. A charge that names no known
// use is for the first of these: an uncharged use of its amount; a charged use of which that much is left; any
// uncharged use; any charged use, if the token's uses together have that much left. While the token can have more uses,
// a charge may be for one of those, so it is a part only if it completes a use.
func (t *token) useFor(useID string, minor int64) (used *use, further bool) {
	fitsToken := minor > 0 && !t.ChargesVary && minor <= t.Used-t.Charged
	isPart := func(u *use) bool { return fitsToken && u.charged && minor <= u.amount-u.chargedMinor }
	if named := t.useWithID(useID); named != nil {
		return named, isPart(named) || (named.captured && t.ChargesVary)
	}
	usesAreKnown := t.Closed || t.Uses >= t.TokenBalance.MaxUses
	used = cmp.Or(
		t.findUse(func(u *use) bool { return !u.charged && u.amount == minor }),
		t.findUse(func(u *use) bool {
			return u.chargedMinor > 0 && isPart(u) && (usesAreKnown || minor == u.amount-u.chargedMinor)
		}),
		t.findUse(func(u *use) bool { return !u.charged }),
		t.findUse(func(*use) bool { return fitsToken && usesAreKnown }),
	)
	if used != nil {
		return used, used.charged
	}
	// With no use on record, only their id shows that two charges are for one order.
	sameOrder := func(earlier *events.SettlementRecorded) bool {
		return earlier.Record.Type == api.Charge && earlier.Record.UseID == useID
	}
	return nil, useID != "" && len(t.uses) == 0 && minor <= t.chargeable() && slices.ContainsFunc(t.booked, sameOrder)
}

// findDiscrepancy returns the most serious way in which a charge is not as authorized, with the message for operators,
// or "" if there is none. The use is nil if the token has none for the charge.
func (s *state) findDiscrepancy(
	t *token, used *use, record *events.Record, recorded *events.SettlementRecorded, converts bool,
) (api.ExceptionKind, string) {
	charged := money.Format(record.AmountMinor, record.Currency)
	total := money.Sum(t.Charged, recorded.BookedMinor)
	maxUses := t.TokenBalance.MaxUses
	switch {
	case used == nil && t.Revoked && t.Charges < maxUses && !t.precedesRevocation(record):
		return api.UnauthorizedCharge, fmt.Sprintf("%s was charged with a token that had been revoked.", charged)

	case !s.paysMerchant(t, used, record):
		return api.MerchantMismatch, fmt.Sprintf("%s went to someone other than %s, whom the token is for.", charged, t.MerchantID)

	case record.TaskID != "" && record.TaskID != t.TaskID:
		return api.TaskMismatch, fmt.Sprintf("%s was charged to the task %s, with a token of the task %s.", charged, record.TaskID, t.TaskID)

	case !converts:
		return api.CurrencyMismatch, fmt.Sprintf("%s was charged with a token in %s, and the record gives no rate.", charged, t.Currency)

	case !recorded.Further && (t.Charges >= maxUses || (used == nil && t.Closed && t.Uses > 0)):
		return api.DuplicateCharge, fmt.Sprintf("%s was charged with a token that had no use left.", charged)

	case !recorded.Further && used != nil && used.captured:
		return api.DuplicateCharge, fmt.Sprintf("%s was charged for the use %s, which had less than that left.", charged, used.id)

	case record.Reverses:
		return api.UnauthorizedCharge, fmt.Sprintf("%s was debited as a reversal, and the token has no such refund to reverse.", charged)

	case total > t.Ceiling:
		return api.OverCeiling, fmt.Sprintf("%s was charged in all, and the token's ceiling is %s.",
			money.Format(total, t.Currency), money.Format(t.Ceiling, t.Currency))

	case used != nil && recorded.BookedMinor > t.chargeable():
		return api.OverCeiling, fmt.Sprintf("%s was charged in all, and the token was redeemed for %s.",
			money.Format(total, t.Currency), money.Format(t.Used, t.Currency))

	// A use was checked against the window when it was accepted, and its charge may come much later.
	case used == nil && !t.windowCovers(record):
		return api.OutsideWindow, fmt.Sprintf("%s was charged at %s, with a token that was good from %s to %s.",
			charged, record.ChargedAt.Format(time.RFC3339), t.NotBefore.Format(time.RFC3339), t.NotAfter.Format(time.RFC3339))

	default:
		return "", ""
	}
}

// paysMerchant reports whether nothing in a record contradicts the token's merchant. The payee's account is the
// merchant's if the policy lists it, or if the use was accepted for it. If neither knows any account, every one passes.
func (s *state) paysMerchant(t *token, used *use, record *events.Record) bool {
	if record.MerchantID != "" && record.MerchantID != t.MerchantID {
		return false
	}
	accounts := s.Policy.Route(t.MerchantID).Accounts
	if used != nil && used.payee != "" {
		accounts = append(slices.Clip(accounts), used.payee) // Clip keeps append from writing to the policy's array
	}
	if record.Payee == "" || len(accounts) == 0 {
		return true
	}
	return slices.ContainsFunc(accounts, func(account string) bool { return strings.EqualFold(account, record.Payee) })
}

// windowCovers reports whether a record's own time can be within the token's window. A record without a time can, and
// one with only a date can if any moment of that day is.
func (t *token) windowCovers(record *events.Record) bool {
	earliest := record.ChargedAt
	latest := earliest
	if record.DateOnly {
		latest = earliest.Add(24*time.Hour - time.Nanosecond)
	}
	return earliest.IsZero() || (earliest.Before(t.NotAfter) && !latest.Before(t.NotBefore))
}

// precedesRevocation reports whether a record is certainly from before the token was revoked. A record's time may have
// been rounded down, so a date alone or the same second is not enough.
func (t *token) precedesRevocation(record *events.Record) bool {
	return !record.ChargedAt.IsZero() && !record.DateOnly && record.ChargedAt.Unix() < t.revokedAt
}

// exceptionOf returns the exception that a booked record raises, or nil.
func exceptionOf(recorded *events.SettlementRecorded) *events.ExceptionRaised {
	if recorded.Message == "" {
		return nil
	}
	record := &recorded.Record
	return &events.ExceptionRaised{DetailsRef: recorded.DetailsRef, Discrepancy: api.Discrepancy{
		ExceptionID:  recorded.ExceptionID,
		Kind:         recorded.Finding,
		Message:      recorded.Message,
		Tenant:       recorded.Tenant,
		TaskID:       recorded.TaskID,
		RunID:        recorded.RunID,
		Rail:         recorded.Rail,
		Nonce:        record.Nonce,
		SettlementID: record.SettlementID,
		AmountMinor:  record.AmountMinor,
		Currency:     record.Currency,
	}}
}

package reconciliation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// match completes the event for a charge on a token: it finds the use that the charge is for, and any way in which the
// charge is not as authorized.
//
// A charge that names no known use is for the oldest uncharged use of the same amount, or else for the oldest uncharged
// use of any amount.
func (s *state) match(recorded *events.SettlementRecorded, t *token, record *events.Record) {
	used := t.useWithID(record.UseID)
	if used != nil {
		recorded.Further = used.captured && t.ChargesVary
	} else {
		sameAmount := t.findUse(func(u *use) bool { return !u.charged && u.amount == record.AmountMinor })
		used = cmp.Or(sameAmount, t.findUse(func(u *use) bool { return !u.charged }))
	}
	if used != nil {
		recorded.UseID = used.id
	}
	if used != nil && used.finding != "" {
		recorded.Finding = used.finding // without a message, since the use has already raised the exception
		return
	}
	recorded.Finding, recorded.Message = s.findDiscrepancy(t, used, record, recorded.Further)
}

// findDiscrepancy returns the most serious way in which a charge is not as authorized, with the message for operators,
// or "" if there is none. The use is nil if the token has none for the charge. The flag further says that the use has
// been captured before.
func (s *state) findDiscrepancy(t *token, used *use, record *events.Record, further bool) (api.ExceptionKind, string) {
	charged := money.Format(record.AmountMinor, record.Currency)
	total := money.Sum(t.Charged, record.AmountMinor)
	maxUses := t.TokenBalance.MaxUses
	switch {
	case used == nil && t.Revoked && t.Charges < maxUses && !t.precedesRevocation(record):
		return api.UnauthorizedCharge, fmt.Sprintf("%s was charged with a token that had been revoked.", charged)

	case !s.paysMerchant(t, used, record):
		return api.MerchantMismatch, fmt.Sprintf("%s went to someone other than %s, whom the token is for.", charged, t.MerchantID)

	case record.TaskID != "" && record.TaskID != t.TaskID:
		return api.TaskMismatch, fmt.Sprintf("%s was charged to the task %s, with a token of the task %s.", charged, record.TaskID, t.TaskID)

	case record.Currency != t.Currency:
		return api.CurrencyMismatch, fmt.Sprintf("%s was charged with a token in %s.", charged, t.Currency)

	case !further && (t.Charges >= maxUses || (used == nil && t.Closed && t.Uses > 0)):
		return api.DuplicateCharge, fmt.Sprintf("%s was charged with a token that had no use left.", charged)

	case record.Reverses:
		return api.UnauthorizedCharge, fmt.Sprintf("%s was debited as a reversal, and the token has no such refund to reverse.", charged)

	case total > t.Ceiling:
		return api.OverCeiling, fmt.Sprintf("%s was charged in all, and the token's ceiling is %s.",
			money.Format(total, t.Currency), money.Format(t.Ceiling, t.Currency))

	// Once a token can have no more uses, the rest of its ceiling is freed, and its charges must fit its uses.
	case used != nil && !t.ChargesVary && total > t.Used && (t.Closed || t.Uses >= maxUses):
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
func exceptionOf(recorded *events.SettlementRecorded, now time.Time) *events.ExceptionRaised {
	if recorded.Message == "" {
		return nil
	}
	record := &recorded.Record
	id := ident.Derive("exc_", recorded.Tenant, string(recorded.Rail), record.SettlementID, now.UTC().Format(time.RFC3339Nano))
	return &events.ExceptionRaised{Discrepancy: api.Discrepancy{
		ExceptionID:  id,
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

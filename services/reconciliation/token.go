package reconciliation

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// token is what was authorized.
type token struct {
	*events.TokenIssued
	payment.TokenBalance
	// uses holds those that have not been given up, oldest first.
	uses      []*use
	revokedAt int64 // in seconds
}

// use is a charge that is expected.
type use struct {
	token     *token
	id, payee string
	amount    int64
	deadline  *schedule.Entry[*use]
	// charged is set once any charge stands for it, and captured once one has named it.
	charged, captured bool
	// finding is set if the rail let it through against Remit's rules.
	finding api.ExceptionKind
}

// findings is what it comes to when a rail overrules a refusal. Any other is an unauthorized charge.
var findings = map[api.Reason]api.ExceptionKind{
	api.ReasonNotYetValid: api.OutsideWindow, api.ReasonExpired: api.OutsideWindow, api.ReasonMerchantMismatch: api.MerchantMismatch,
	api.ReasonCurrencyMismatch: api.CurrencyMismatch, api.ReasonOverCeiling: api.OverCeiling, api.ReasonAlreadyUsed: api.DuplicateCharge,
}

func (t *token) find(wanted func(*use) bool) *use {
	if at := slices.IndexFunc(t.uses, wanted); at >= 0 {
		return t.uses[at]
	}
	return nil
}

func (t *token) named(useID string) *use { return t.find(func(u *use) bool { return u.id == useID }) }

func (s *state) observeToken(t *token, event events.Event) {
	t.Fold(event.Data)
	switch data := event.Data.(type) {
	case *events.TokenUsed:
		if earlier := t.named(data.UseID); data.Adds && earlier != nil {
			earlier.amount += data.AmountMinor
			return
		}
		added := &use{token: t, id: data.UseID, payee: data.Payee.ID, amount: data.AmountMinor}
		added.deadline, t.uses = s.deadlines.Add(added, data.SettleBy), append(t.uses, added)
		if data.Objection != "" {
			if added.finding = findings[data.Objection]; added.finding == "" {
				added.finding = api.UnauthorizedCharge
			}
			s.exceptions.owe(added.raise(added.finding, "The rail authorized "+added.describe()+", which Remit would have refused as "+string(data.Objection)+"."))
		}
		s.pair(t)
	case *events.TokenRevoked:
		t.revokedAt = event.Time.Unix()
	case *events.UseEnded:
		if ended := t.named(data.UseID); ended != nil && data.VoidedMinor > 0 {
			s.expectNoMore(ended)
			t.uses = slices.DeleteFunc(t.uses, func(u *use) bool { return u == ended })
		}
	}
}

// pair lets the charges that came before their uses stand for them, so that it does not matter which came first.
func (s *state) pair(t *token) {
	spare := t.Charges
	for _, u := range t.uses {
		if u.charged {
			spare--
		}
	}
	for _, u := range t.uses {
		if !u.charged && spare > 0 {
			spare, u.charged = spare-1, true
			s.expectNoMore(u)
		}
	}
}

// expectNoMore also clears the use's missing_charge, if it has one.
func (s *state) expectNoMore(u *use) {
	s.deadlines.Remove(u.deadline)
	if u.deadline == nil {
		s.exceptions.clear(u.exceptionID(api.MissingCharge))
	}
	u.deadline = nil
}

func (s *state) forgetTokens(nonces []string) {
	for _, nonce := range nonces {
		for _, u := range s.tokens[nonce].uses {
			s.deadlines.Remove(u.deadline)
		}
		delete(s.tokens, nonce)
	}
}

func (u *use) describe() string { return money.Format(u.amount, u.token.Currency) }

func (u *use) exceptionID(kind api.ExceptionKind) string {
	return ident.Derive("exc_", u.token.Nonce, u.id, string(kind))
}

func (u *use) raise(kind api.ExceptionKind, message string) *events.ExceptionRaised {
	t := u.token
	return &events.ExceptionRaised{UseID: u.id, Discrepancy: api.Discrepancy{
		ExceptionID: u.exceptionID(kind), Kind: kind, Message: message, Tenant: t.Tenant, TaskID: t.TaskID, RunID: t.RunID,
		Rail: t.Rail, Nonce: t.Nonce, AmountMinor: u.amount, Currency: t.Currency,
	}}
}

func (u *use) missing() *events.ExceptionRaised {
	return u.raise(api.MissingCharge, "The token was used for "+u.describe()+", and no charge had been seen by "+u.deadline.At.Format(time.RFC3339)+".")
}

// applyRaised may find a missing charge to be there after all, if the log has a use's end that had not been read yet.
func (s *state) applyRaised(raised *events.ExceptionRaised, now time.Time) {
	s.exceptions.applyRaised(raised, now)
	if t := s.tokens[raised.Nonce]; t != nil && raised.Kind == api.MissingCharge {
		if u := t.named(raised.UseID); u != nil && !u.charged {
			s.deadlines.Remove(u.deadline)
			u.deadline = nil
		} else {
			s.exceptions.clear(raised.ExceptionID)
		}
	}
}

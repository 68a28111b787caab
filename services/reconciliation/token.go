package reconciliation

import (
	"cmp"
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

// token is a spend token: what was authorized.
type token struct {
	*events.TokenIssued
	payment.TokenBalance
	// uses holds the uses that have not been voided, oldest first.
	uses []*use
	// revokedAt is the Unix time of the token's revocation.
	revokedAt int64
	// booked holds the token's records that are in the books, oldest first.
	booked  []*events.SettlementRecorded
	reports tokenReports
	refunds refundCheck
}

// use is an accepted use of a token, for which a charge is expected.
type use struct {
	token *token
	id    string
	// payee is the account that the use was accepted for, on rails that have one.
	payee string
	// amount includes the use's increments.
	amount int64
	// deadline is nil once the use has been charged or voided, or its charge has been reported as missing. It is at
	// settleBy.
	deadline *schedule.Entry[*use]
	settleBy time.Time
	// charged is true once any charge has been assigned to the use, and captured once a charge has named it by its id.
	charged, captured bool
	// chargedMinor adds up the charges that were assigned to the use when they were booked.
	chargedMinor int64
	// finding is the kind of exception that was raised if the rail accepted the use against Remit's rules.
	finding api.ExceptionKind
}

// findingForRefusal holds the kind of exception for a use that a rail accepted, by the reason for which Remit would
// have refused it. Any other reason makes it an unauthorized charge.
var findingForRefusal = map[api.Reason]api.ExceptionKind{
	api.ReasonNotYetValid:      api.OutsideWindow,
	api.ReasonExpired:          api.OutsideWindow,
	api.ReasonMerchantMismatch: api.MerchantMismatch,
	api.ReasonCurrencyMismatch: api.CurrencyMismatch,
	api.ReasonOverCeiling:      api.OverCeiling,
	api.ReasonAlreadyUsed:      api.DuplicateCharge,
}

// findUse returns the oldest use that meets a condition, or nil.
func (t *token) findUse(wanted func(*use) bool) *use {
	at := slices.IndexFunc(t.uses, wanted)
	if at < 0 {
		return nil
	}
	return t.uses[at]
}

func (t *token) useWithID(id string) *use {
	return t.findUse(func(u *use) bool { return u.id == id })
}

// chargeable returns how much more the token may be charged. Once it can have no more uses, the rest of its ceiling is
// freed, and its charges must fit its uses.
func (t *token) chargeable() int64 {
	if len(t.uses) > 0 && !t.ChargesVary && (t.Closed || t.Uses >= t.TokenBalance.MaxUses) {
		return t.Used - t.Charged
	}
	return t.Ceiling - t.Charged
}

// add counts a booked record for the token, and returns the use that it charges, or nil.
func (t *token) add(recorded *events.SettlementRecorded) *use {
	t.Fold(recorded)
	t.booked = append(t.booked, recorded)
	u := t.useWithID(recorded.UseID)
	if u != nil {
		u.charged = true
		u.captured = u.captured || recorded.Record.UseID == u.id
		u.chargedMinor = money.Sum(u.chargedMinor, recorded.BookedMinor)
	}
	return u
}

// withdraw undoes add.
func (t *token) withdraw(withdrawn *events.SettlementWithdrawn) {
	at := slices.IndexFunc(t.booked, func(recorded *events.SettlementRecorded) bool {
		return recorded.Record.SettlementID == withdrawn.Record.SettlementID && recorded.Record.Type == withdrawn.Record.Type
	})
	if at < 0 {
		return
	}
	recorded := t.booked[at]
	t.booked = slices.Delete(t.booked, at, at+1)
	t.Fold(withdrawn)
	if u := t.useWithID(recorded.UseID); u != nil {
		u.chargedMinor -= recorded.BookedMinor
		u.charged = u.charged && recorded.Further
	}

	// A charge that came before its use does not name it. Such a use is charged only while a charge is left for it.
	unassigned := t.Charges
	for _, named := range []bool{true, false} {
		for _, u := range t.uses {
			if u.charged && (u.chargedMinor > 0) == named {
				u.charged = named || unassigned > 0
				unassigned--
			}
		}
	}
}

// clone returns a copy of the token that can be changed, and that has no timers.
func (t *token) clone() *token {
	copied := *t
	copied.booked = slices.Clone(t.booked)
	copied.reports = tokenReports{t.Currency, slices.Clone(t.reports.shares), slices.Clone(t.reports.items)}
	copied.refunds.due = nil
	copied.uses = make([]*use, len(t.uses))
	for i, u := range t.uses {
		copied.uses[i] = new(*u)
		copied.uses[i].token = &copied
		copied.uses[i].deadline = nil
	}
	return &copied
}

// observeToken folds one of the issuer's events about a token.
func (s *state) observeToken(t *token, event events.Event) {
	t.Fold(event.Data)
	switch data := event.Data.(type) {
	case *events.TokenUsed:
		s.observeUse(t, data)
	case *events.TokenRevoked:
		t.revokedAt = event.Time.Unix()
	case *events.UseEnded:
		if ended := t.useWithID(data.UseID); ended != nil && data.VoidedMinor > 0 {
			s.stopExpectingCharge(ended)
			t.uses = slices.DeleteFunc(t.uses, func(u *use) bool { return u == ended })
		}
	}
	s.checkRefunds(t)
}

// observeUse starts to expect a charge for a use, or adds an increment to an earlier use. A new use that Remit would
// have refused raises an exception at once.
func (s *state) observeUse(t *token, used *events.TokenUsed) {
	if earlier := t.useWithID(used.UseID); used.Adds && earlier != nil {
		earlier.amount += used.AmountMinor
		return
	}
	u := &use{token: t, id: used.UseID, payee: used.Payee.ID, amount: used.AmountMinor, settleBy: used.SettleBy}
	u.deadline = s.deadlines.Add(u, used.SettleBy)
	t.uses = append(t.uses, u)
	if used.Objection != "" {
		u.finding = cmp.Or(findingForRefusal[used.Objection], api.UnauthorizedCharge)
		message := fmt.Sprintf("The rail authorized %s, which Remit would have refused as %s.", u.formatAmount(), used.Objection)
		s.exceptions.enqueue(u.exception(u.finding, message))
	}
	s.assignEarlyCharges(t)
}

// assignEarlyCharges gives the charges that came before any use to the oldest uses without one, so that it does not
// matter whether a use or its charge arrives first.
func (s *state) assignEarlyCharges(t *token) {
	unassigned := t.Charges
	for _, u := range t.uses {
		if u.charged {
			unassigned--
		}
	}
	for _, u := range t.uses {
		if !u.charged && unassigned > 0 {
			unassigned--
			u.charged = true
			s.stopExpectingCharge(u)
		}
	}
}

// stopExpectingCharge cancels a use's deadline. If that has already passed, it resolves the use's missing_charge.
func (s *state) stopExpectingCharge(u *use) {
	if u.deadline == nil {
		s.exceptions.autoResolve(u.exceptionID(api.MissingCharge))
		return
	}
	s.deadlines.Remove(u.deadline)
	u.deadline = nil
}

func (s *state) forgetTokens(nonces []string) {
	for _, nonce := range nonces {
		for _, u := range s.tokens[nonce].uses {
			s.deadlines.Remove(u.deadline)
		}
		s.refundsDue.Remove(s.tokens[nonce].refunds.due)
		delete(s.tokens, nonce)
	}
}

func (u *use) formatAmount() string { return money.Format(u.amount, u.token.Currency) }

// exceptionID is derived from the use, so the exception can be found again without an index.
func (u *use) exceptionID(kind api.ExceptionKind) string {
	return ident.Derive("exc_", u.token.Nonce, u.id, string(kind))
}

// exception returns the event that raises an exception about the use itself, and not about a record.
func (u *use) exception(kind api.ExceptionKind, message string) *events.ExceptionRaised {
	raised := u.token.exception(u.exceptionID(kind), kind, u.amount, message)
	raised.UseID = u.id
	return raised
}

// exception returns the event that raises an exception about the token.
func (t *token) exception(id string, kind api.ExceptionKind, amountMinor int64, message string) *events.ExceptionRaised {
	return &events.ExceptionRaised{Discrepancy: api.Discrepancy{
		ExceptionID: id,
		Kind:        kind,
		Message:     message,
		Tenant:      t.Tenant,
		TaskID:      t.TaskID,
		RunID:       t.RunID,
		Rail:        t.Rail,
		Nonce:       t.Nonce,
		AmountMinor: amountMinor,
		Currency:    t.Currency,
	}}
}

func (u *use) missingCharge() *events.ExceptionRaised {
	deadline := u.deadline.At.Format(time.RFC3339)
	message := fmt.Sprintf("The token was used for %s, and no charge had been seen by %s.", u.formatAmount(), deadline)
	return u.exception(api.MissingCharge, message)
}

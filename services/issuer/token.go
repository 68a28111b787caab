package issuer

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// token is a spend token, from its issue until its task is forgotten.
type token struct {
	*events.TokenIssued
	payment.TokenBalance
	// number is its place in the order of issue.
	number uint64
	task   *task
	// call is what a freeze is held against. It is dropped once there is nothing left to stop.
	call       *events.Call
	sharedWith []string
	timer      *schedule.Entry[*token]

	uses     []use
	refusals []*events.TokenRefused
	card     *card
	transfer *transfer
	// precedesLoss is set if the log has lost commits since its purchase, in which it may have been used.
	precedesLoss bool
	// reported is set once a rail has told of a charge.
	reported bool
	// movedBack is how far corrections of the clock have put NotAfter before the time that was signed.
	movedBack time.Duration
}

// use is an accepted attempt. An increment is one too, with the id of the use that it adds to.
type use struct {
	id     string
	amount int64
	// detail is kept only where more than the amount is needed again.
	detail    *events.TokenUsed
	increment int32

	ended, voided, charged bool
}

// card is a token's virtual card.
type card struct {
	id                 string
	retired, cancelled bool
}

// isRevoked is also true for the moment before the end of a token's task or key is recorded as its own.
// A token is a bearer's, so it ends with any key that has been given it.
func (s *state) isRevoked(t *token) bool {
	return t.Revoked || (!t.Closed && (t.precedesLoss || t.task.IsCancelled() || s.IsVoided(t.KeyID) || slices.ContainsFunc(t.sharedWith, s.IsVoided)))
}

func (t *token) find(useID string) *use {
	if at := slices.IndexFunc(t.uses, func(u use) bool { return u.id == useID }); at >= 0 {
		return &t.uses[at]
	}
	return nil
}

// book notes which use has been charged. An exception of the record's does not matter here: the rail is done with it.
func (t *token) book(recorded *events.SettlementRecorded) {
	t.Fold(recorded)
	if u := t.find(cmp.Or(recorded.Record.UseID, recorded.UseID)); u != nil && recorded.Record.Type == api.Charge {
		u.charged = true
	}
}

func (t *token) applyEnded(ended *events.UseEnded) {
	for i := range t.uses {
		if u := &t.uses[i]; u.id == ended.UseID {
			u.ended, u.voided = true, ended.VoidedMinor > 0
		}
	}
	if t.transfer != nil {
		t.transfer.cancelled = true
	}
}

// end returns the event by which a rail gives up a use, or is done with charging it; or nothing if it has before.
func (t *token) end(useID string, void bool) []events.Data {
	if u := t.find(useID); u == nil || u.ended {
		return nil
	}
	ended := &events.UseEnded{TokenRef: t.TokenRef, UseID: useID}
	for _, u := range t.uses {
		if u.id == useID && void {
			ended.VoidedMinor += u.amount
		}
	}
	return []events.Data{ended}
}

// lapsingUses returns the uses that the rail may yet charge, or charge more of.
func (t *token) lapsingUses() (open []use) {
	for _, u := range t.uses {
		if t.UsesLapse && !u.detail.Adds && !u.voided && (!u.charged || (t.ChargesVary && !u.ended)) {
			open = append(open, u)
		}
	}
	return open
}

// next returns the next event that the token calls for by itself, and its time; or nil.
// It closes only once its rail can charge nothing but its uses, so a card must have been cancelled, and its authorizations have ended.
func (s *state) next(t *token) (events.Data, time.Time) {
	var varying []use
	if t.ChargesVary {
		varying = t.lapsingUses()
	}
	end := t.NotAfter
	if t.Revoked || t.Closed || (len(varying) == 0 && (t.Taken() >= t.TokenBalance.MaxUses || t.Used >= t.Ceiling)) {
		end = time.Time{}
	}
	switch {
	case s.isRevoked(t) && !t.Revoked:
		return &events.TokenRevoked{TokenRef: t.TokenRef}, time.Time{}
	case t.card != nil && !t.card.retired:
		return &events.CardRetired{TokenRef: t.TokenRef}, end
	case t.Closed || (t.card != nil && !t.card.cancelled):
		return nil, end
	case t.card != nil:
		end = time.Time{}
	}
	for _, u := range varying {
		if u.detail.SettleBy.After(end) {
			end = u.detail.SettleBy
		}
	}
	return &events.TokenClosed{TokenRef: t.TokenRef}, end
}

// plan is for a token that has just changed.
func (s *state) plan(t *token) {
	s.timers.Remove(t.timer)
	t.timer = nil
	if next, at := s.next(t); next != nil {
		t.timer = s.timers.Add(t, at)
	}
	s.unspent.update(t)
	if len(t.lapsingUses()) > 0 {
		s.lapsing[t] = true
	} else if delete(s.lapsing, t); t.Closed && !t.transfer.isPending() {
		t.call = nil
	}
}

// visible returns a token that a key has been given, or oversees.
func (s *state) visible(keyID, nonce string, now time.Time) (*token, error) {
	key, err := s.Usable(keyID, now)
	t := s.tokens[payment.CleanNonce(nonce)]
	if err != nil || t == nil || !key.Sees(t.Tenant) || (!t.isHeldBy(keyID) && !s.OverseesSpending(key)) {
		return nil, cmp.Or[error](err, errNoToken)
	}
	return t, nil
}

// revoke undoes no use.
func (s *state) revoke(keyID, nonce string, now time.Time) ([]events.Data, error) {
	t, err := s.visible(keyID, nonce, now)
	switch key := s.Key(keyID); {
	case err != nil:
		return nil, err
	case !t.isHeldBy(keyID) && !s.Allows(key, scope.AdminTasks):
		return nil, api.CodeForbidden.Problemf("this needs the token's key, or one with the scope %s", scope.AdminTasks)
	case t.Revoked:
		return nil, nil
	default:
		return []events.Data{&events.TokenRevoked{TokenRef: t.TokenRef, By: key.Actor()}}, nil
	}
}

func (t *token) describe() api.Payment { return t.Describe(t.TokenIssued) }

// list gives the oldest first.
func list[Shown any](s *state, keyID string, filter commands.TaskPage, now time.Time, all []*token, status func(*token) string, show func(*token) Shown,
) (api.List[Shown], error) {
	tenant, err := s.SpendingOverseer(keyID, filter.Page.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(err, cursorErr); err != nil {
		return api.List[Shown]{}, err
	}
	return commands.PageOf(filter.Page, all, after, func(t *token) uint64 { return t.number }, func(t *token) bool {
		return policy.IsUnsetOr(tenant, t.Tenant) && policy.IsUnsetOr(filter.TaskID, t.TaskID) && s.tokens[t.Nonce] != nil &&
			policy.IsUnsetOr(filter.Status, status(t))
	}, show), nil
}

func (s *state) listTokens(keyID string, filter commands.TaskPage, now time.Time) (api.List[api.Payment], error) {
	page, err := list(s, keyID, filter, now, s.listed, func(t *token) string { return string(t.describe().Status) }, (*token).describe)
	return page, cmp.Or(err, filter.CheckStatus(
		string(api.PaymentIssued), string(api.PaymentUsed), string(api.PaymentSettled), string(api.PaymentRevoked), string(api.PaymentExpired)))
}

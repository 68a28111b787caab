package issuer

import (
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

const (
	// maxRememberedRefusals limits the refusals that one token remembers. Later ones are still recorded in the log, but
	// a retry of one is judged again.
	//remit:limit Spending | count | Refusals of one token that are repeated to a retry | Later ones are recorded, and judged again
	maxRememberedRefusals = 100
	// maxAcceptedUses limits the accepted uses of one token, counting increments and the uses that were voided.
	maxAcceptedUses = 4 * api.MaxTokenUses
)

var refusalMessages = map[api.Reason]string{
	api.ReasonBadToken: "This is not a spend token that Remit has signed for this tenant, " +
		"or its signing key is retired, or its task is long closed.",
	api.ReasonNotYetValid:      "The token's window has not begun.",
	api.ReasonExpired:          "The token's window is over.",
	api.ReasonRevoked:          "The token or its key has been revoked, or its task closed.",
	api.ReasonFrozen:           "The token's task has an open exception, or a freeze stops it.",
	api.ReasonWrongRail:        "The token cannot be paid in this way.",
	api.ReasonMerchantMismatch: "The token is for another merchant, or the policy no longer lists its own.",
	api.ReasonCurrencyMismatch: "The token is in another currency.",
	api.ReasonOverCeiling:      "The amount is above what is left of the token's ceiling.",
	api.ReasonAlreadyUsed:      "The token has no use left.",
}

var errUseIDConflict = api.CodeConflict.Problemf("this use_id was used for another amount or currency; a retry must be identical")

// Judge decides an attempt to use a token, by the same rules on every rail. A retry gets the first outcome, and causes
// no event.
func (s *state) Judge(a *rail.Attempt, now time.Time) ([]events.Data, rail.Outcome, error) {
	t := s.tokens[a.Nonce]
	if t == nil {
		return refuse(events.TokenRef{}, a, api.ReasonBadToken)
	}

	first, identical := s.firstOutcome(t, a)
	switch {
	case identical:
		first.Replayed = true
		return nil, *first, nil
	case first != nil && s.traits(a.Rail).HasUseIDs:
		return nil, rail.Outcome{}, errUseIDConflict
	}

	// The attempt is new. On a rail without use ids, that includes one which differs from an earlier attempt.
	voided, reason := s.judgeDespiteChecks(t, a, now)
	if reason != "" {
		return refuse(t.TokenRef, a, reason)
	}
	if a.AmountMinor == 0 { // this only checks that a card is valid, and is not a use
		return nil, rail.Outcome{Redemption: api.Redemption{Result: api.Accepted, Nonce: t.Nonce}, Issued: t.TokenIssued}, nil
	}
	used := s.usedEvent(t, a, now)
	return append(voided, used), acceptance(t, a, used), nil
}

// refusalReason returns why a new attempt at some time is refused, or "" if it is accepted. The order of the checks is
// documented for users, who get the first reason that applies.
func (s *state) refusalReason(t *token, a *rail.Attempt, at time.Time) api.Reason {
	switch {
	case at.Before(t.NotBefore):
		return api.ReasonNotYetValid
	case !at.Before(t.NotAfter):
		return api.ReasonExpired
	case s.isRevoked(t):
		return api.ReasonRevoked
	case s.isFrozen(t, a.Holder):
		return api.ReasonFrozen
	case a.Rail != t.Rail:
		return api.ReasonWrongRail
	case a.Objection != "":
		return a.Objection
	case a.MerchantID != t.MerchantID || !s.Policy.HasMerchant(t.MerchantID):
		return api.ReasonMerchantMismatch
	case a.Currency != t.Currency:
		return api.ReasonCurrencyMismatch
	case s.followsItsCharge(t, a):
		return ""
	case t.Taken() >= t.TokenBalance.MaxUses && !isIncrement(t, a):
		return api.ReasonAlreadyUsed
	case len(t.Accepted) >= maxAcceptedUses:
		return api.ReasonAlreadyUsed
	case max(t.Used, t.Charged) > t.Ceiling-a.AmountMinor:
		return api.ReasonOverCeiling
	case t.Closed || t.Instrument == rail.InstrumentRetired || t.Instrument == rail.InstrumentCancelled:
		return api.ReasonAlreadyUsed
	default:
		return ""
	}
}

// followsItsCharge reports whether an attempt redeems a charge that has already been booked. Accepting it takes nothing
// more from the token, and causes no other payment.
func (s *state) followsItsCharge(t *token, a *rail.Attempt) bool {
	hasUnredeemedCharge := t.Uses < t.Charges && t.Uses < t.TokenBalance.MaxUses && !t.Disputed
	return hasUnredeemedCharge && t.Used+a.AmountMinor <= t.Charged && s.traits(t.Rail).ChargeMayComeFirst
}

// isIncrement reports whether an attempt would raise the amount of a use that has not ended.
func isIncrement(t *token, a *rail.Attempt) bool {
	if !t.ChargesVary {
		return false
	}
	earlier := t.FindUse(a.UseID)
	return earlier != nil && !earlier.Ended
}

// firstOutcome returns the outcome of an earlier attempt with the same id, or nil, and whether the two attempts are
// identical. An id belongs to one rail and one merchant, so nobody can replay or block another's attempt.
func (s *state) firstOutcome(t *token, a *rail.Attempt) (first *rail.Outcome, identical bool) {
	for _, refused := range t.refusals {
		if refused.Rail == a.Rail && refused.MerchantID == a.MerchantID && refused.UseID == a.UseID && refused.Increment == a.Increment {
			return new(refusal(t.Nonce, refused.Reason)), refused.AmountMinor == a.AmountMinor && refused.Currency == a.Currency
		}
	}

	// An attempt that the rail objects to is not the one that was accepted. The exception is bad_token, which only says
	// that the token's signing key has been retired since.
	if a.Rail != t.Rail || a.MerchantID != t.MerchantID || (a.Objection != "" && a.Objection != api.ReasonBadToken) {
		return nil, false
	}
	for _, use := range t.Accepted {
		if use.ID != a.UseID || int(use.Increment) != a.Increment || (use.Voided && !s.traits(t.Rail).HasUseIDs) {
			continue
		}
		outcome := acceptance(t, a, use.Event)
		outcome.Stopped = s.isRevoked(t) || t.precedesLoss || t.task.IsCancelled() || s.isFrozen(t, a.Holder)
		sameContent := use.Event == nil || (use.Event.RemittanceDigest == a.RemittanceDigest && use.Event.ChallengeDigest == a.ChallengeDigest)
		return &outcome, use.AmountMinor == a.AmountMinor && a.Currency == t.Currency && sameContent
	}
	return nil, false
}

// ForcedUse implements rail.View.
func (s *state) ForcedUse(a *rail.Attempt, acceptedAt, now time.Time) []events.Data {
	t := s.tokens[a.Nonce]
	voided, objection := s.judgeDespiteChecks(t, a, acceptedAt)
	used := s.usedEvent(t, a, now)
	used.Objection = objection
	return append(voided, used)
}

func (s *state) usedEvent(t *token, a *rail.Attempt, now time.Time) *events.TokenUsed {
	settleBy := now.Add(s.Policy.SettlementDeadline(a.Rail))
	return &events.TokenUsed{TokenRef: t.TokenRef, Use: a.Use, Adds: isIncrement(t, a), SettleBy: settleBy}
}

func acceptance(t *token, a *rail.Attempt, used *events.TokenUsed) rail.Outcome {
	id := ident.Derive("red_", t.Nonce, a.UseID, strconv.Itoa(a.Increment))
	redemption := api.Redemption{Result: api.Accepted, Nonce: t.Nonce, RedemptionID: id}
	return rail.Outcome{Redemption: redemption, Issued: t.TokenIssued, Used: used}
}

func refusal(nonce string, reason api.Reason) rail.Outcome {
	return rail.Outcome{Redemption: api.Redemption{Result: api.Refused, Reason: reason, Message: refusalMessages[reason], Nonce: nonce}}
}

// refuse returns what Judge does for a new refusal.
func refuse(ref events.TokenRef, a *rail.Attempt, reason api.Reason) ([]events.Data, rail.Outcome, error) {
	return []events.Data{&events.TokenRefused{TokenRef: ref, Use: a.Use, Reason: reason}}, refusal(ref.Nonce, reason), nil
}

// isFrozen reports whether an open exception of the task, or a freeze, stops a token. Freezes are matched against the
// token's purchase and, unless holder is nil, against the key that now wants to use the token.
func (s *state) isFrozen(t *token, holder *catalog.Key) bool {
	if len(t.task.Exceptions) > 0 {
		return true
	}
	if t.Call == nil || len(s.Freezes) == 0 {
		return false
	}
	return s.FreezeFor(t.Call) != nil || (holder != nil && s.FreezeFor(holder.BaseCall()) != nil)
}

// BlocksSending implements rail.View. Sending a payment is further spending, so freezes and exceptions block it. A
// missing charge does not, since the unsent payment may be that very charge. A token from before a loss of commits is
// blocked for good, since its payment may have been sent in one of those.
func (s *state) BlocksSending(nonce string) bool {
	t := s.tokens[nonce]
	return t.precedesLoss || len(t.task.Exceptions) > t.task.Missing || s.FreezeFor(t.Call) != nil
}

func (s *state) applyUsed(t *token, used *events.TokenUsed) {
	use := rail.Use{ID: used.UseID, AmountMinor: used.AmountMinor, Increment: int32(used.Increment)}
	if !s.traits(t.Rail).DiscardsUseEvents {
		use.Event = used
	}
	t.Accepted = append(t.Accepted, use)
}

// applyRefused remembers a refusal if a retry can name it.
func (s *state) applyRefused(t *token, refused *events.TokenRefused) {
	attempted := s.Rail(refused.Rail) // it need not be the token's rail
	if attempted != nil && attempted.Traits().HasUseIDs && refused.UseID != "" && len(t.refusals) < maxRememberedRefusals {
		t.refusals = append(t.refusals, refused)
	}
}

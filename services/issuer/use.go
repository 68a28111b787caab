package issuer

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// Bounds on one token. Refusals past theirs are still recorded, but a retry of one is judged afresh.
const (
	maxRemembered = 100
	maxAccepted   = 4 * api.MaxTokenUses // with increments, and uses that were given up
)

// attempt is a use of a token, as its rail has read it.
type attempt struct {
	events.Use
	// token is nil if it is bad.
	token *token
	// holder is the token's key, if that makes the attempt.
	holder *catalog.Key
	// objection is what only the rail could find wrong.
	objection api.Reason
}

// outcome is what comes of an attempt.
type outcome struct {
	api.Redemption
	// issued and used are set if it is accepted, the second where the rail needs it again.
	issued *events.TokenIssued
	used   *events.TokenUsed
	// stopped is true for a retry that comes after a revocation or a freeze.
	stopped bool
}

var refusalMessages = map[api.Reason]string{
	api.ReasonBadToken:         "This is no spend token that Remit has signed for this tenant, or its signing key is retired, or its task is long closed.",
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

var errOtherUse = api.CodeConflict.Problemf("this use_id was used for another amount or currency; a retry must be identical")

// use judges an attempt by the same rules on every rail. A retry gets the first result, and causes nothing.
func (s *state) use(a *attempt, now time.Time) ([]events.Data, outcome, error) {
	t := a.token
	if t == nil {
		return refuse(events.TokenRef{}, a.Use, api.ReasonBadToken)
	}
	if earlier, err := s.repeat(a); earlier != nil || err != nil {
		return nil, *cmp.Or(earlier, new(outcome)), err
	}
	if reason := s.objection(a, now); reason != "" {
		return refuse(t.TokenRef, a.Use, reason)
	}
	if a.AmountMinor == 0 { // a check that a card is good
		return nil, outcome{Redemption: api.Redemption{Result: api.Accepted, Nonce: t.Nonce}, issued: t.TokenIssued}, nil
	}
	used := s.used(a, now)
	return []events.Data{used}, outcome{Redemption: t.acceptance(a.UseID, a.Increment), issued: t.TokenIssued, used: used}, nil
}

func (s *state) used(a *attempt, now time.Time) *events.TokenUsed {
	return &events.TokenUsed{TokenRef: a.token.TokenRef, Use: a.Use, Adds: a.adds(), SettleBy: now.Add(s.Policy.SettlementDeadline(a.Rail))}
}

func refuse(ref events.TokenRef, attempted events.Use, reason api.Reason) ([]events.Data, outcome, error) {
	return []events.Data{&events.TokenRefused{TokenRef: ref, Use: attempted, Reason: reason}}, refusal(ref.Nonce, reason), nil
}

func refusal(nonce string, reason api.Reason) outcome {
	return outcome{Redemption: api.Redemption{Result: api.Refused, Reason: reason, Message: refusalMessages[reason], Nonce: nonce}}
}

func (t *token) acceptance(useID string, increment int) api.Redemption {
	return api.Redemption{Result: api.Accepted, Nonce: t.Nonce, RedemptionID: ident.Derive("red_", t.Nonce, useID, strconv.Itoa(increment))}
}

// repeat returns the outcome of an attempt that has been made before, or nil. A use's id belongs to its merchant.
// On a rail that gives uses no ids, an attempt that differs is simply another.
func (s *state) repeat(a *attempt) (*outcome, error) {
	t, named := a.token, traitsOf[a.Rail].namesUses
	var earlier outcome
	var same bool
	accepted := slices.IndexFunc(t.uses, func(u use) bool { return u.id == a.UseID && int(u.increment) == a.Increment && (named || !u.voided) })
	refused := slices.IndexFunc(t.refusals, func(r *events.TokenRefused) bool {
		return r.Rail == a.Rail && r.MerchantID == a.MerchantID && r.UseID == a.UseID && r.Increment == a.Increment
	})
	switch {
	case refused >= 0:
		first := t.refusals[refused]
		earlier, same = refusal(t.Nonce, first.Reason), first.AmountMinor == a.AmountMinor && first.Currency == a.Currency
	case accepted >= 0 && a.Rail == t.Rail && a.MerchantID == t.MerchantID && (a.objection == "" || a.objection == api.ReasonBadToken):
		first := t.uses[accepted]
		earlier = outcome{t.acceptance(a.UseID, a.Increment), t.TokenIssued, first.detail, s.isRevoked(t) || t.precedesLoss || t.task.IsCancelled() || s.isFrozen(t, a.holder)}
		same = first.amount == a.AmountMinor && a.Currency == t.Currency && (first.detail == nil || first.detail.RemittanceDigest == a.RemittanceDigest)
	default:
		return nil, nil
	}
	if earlier.Replayed = true; same {
		return &earlier, nil
	} else if named {
		return nil, errOtherUse
	}
	return nil, nil
}

// adds reports whether the attempt would raise the amount of a use that is still open.
func (a *attempt) adds() bool {
	earlier := a.token.find(a.UseID)
	return a.token.ChargesVary && earlier != nil && !earlier.ended
}

// objection returns why an attempt at a time is refused, or "".
func (s *state) objection(a *attempt, at time.Time) api.Reason {
	t := a.token
	// A merchant may charge first and redeem after. That takes no more of the token, and causes no other payment.
	late := a.Rail == api.RailDirect && t.Uses < t.Charges && t.Used+a.AmountMinor <= t.Charged && !t.Disputed
	switch {
	case at.Before(t.NotBefore):
		return api.ReasonNotYetValid
	case !at.Before(t.NotAfter):
		return api.ReasonExpired
	case s.isRevoked(t):
		return api.ReasonRevoked
	case s.isFrozen(t, a.holder):
		return api.ReasonFrozen
	case a.Rail != t.Rail:
		return api.ReasonWrongRail
	case a.objection != "":
		return a.objection
	case a.MerchantID != t.MerchantID || !s.Policy.HasMerchant(t.MerchantID):
		return api.ReasonMerchantMismatch
	case a.Currency != t.Currency:
		return api.ReasonCurrencyMismatch
	case late && t.Uses < t.TokenBalance.MaxUses:
		return ""
	case (t.Taken() >= t.TokenBalance.MaxUses && !a.adds()) || len(t.uses) >= maxAccepted:
		return api.ReasonAlreadyUsed
	case max(t.Used, t.Charged) > t.Ceiling-a.AmountMinor:
		return api.ReasonOverCeiling
	case t.Closed || (t.card != nil && t.card.retired):
		return api.ReasonAlreadyUsed
	default:
		return ""
	}
}

func (t *token) applyUsed(used *events.TokenUsed) {
	accepted := use{id: used.UseID, amount: used.AmountMinor, increment: int32(used.Increment)}
	if used.Rail != api.RailDirect {
		accepted.detail = used
	}
	t.uses = append(t.uses, accepted)
}

func (t *token) applyRefused(refused *events.TokenRefused) {
	if traitsOf[refused.Rail].namesUses && refused.UseID != "" && len(t.refusals) < maxRemembered {
		t.refusals = append(t.refusals, refused)
	}
}

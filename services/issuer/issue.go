package issuer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
)

// purchase is a cleared call, with the policy that cleared it.
type purchase struct {
	*events.Call
	rules *policy.Policy
}

// traits is how a rail differs from the plainest one, in all that the rules need to know.
type traits struct {
	// oneUse is true if the nonce is the payment's own reference, and so serves once.
	oneUse bool
	// usesLapse and chargesVary are those of events.TokenIssued.
	usesLapse, chargesVary bool
	// namesUses is true if each attempt has an id of its own, so that a refusal too can be given again.
	namesUses bool
	// lag is how far the rail's clock may be behind. The window starts earlier by as much, up to a tenth of its length.
	lag time.Duration
}

var traitsOf = map[api.Rail]traits{
	api.RailDirect: {namesUses: true},
	api.RailCard:   {usesLapse: true, chargesVary: true, namesUses: true},
	api.RailBank:   {oneUse: true},
	api.RailX402:   {oneUse: true, usesLapse: true, lag: 15 * time.Second},
}

// issue gives a window in whole seconds, which is all that nbf and exp can say, and that ends with the task at the latest.
func (s *state) issue(p *purchase, now time.Time) *events.TokenIssued {
	asked, spending := &p.Purchase, p.rules.Document.Spending
	rail, ttl := p.rules.Route(asked.MerchantID).Rail, spending.TokenTTL(asked.TTLSeconds)
	has := traitsOf[rail]
	issued := &events.TokenIssued{
		TokenRef: events.TokenRef{
			Nonce: payment.NonceOf(p.CallID), TaskRef: events.TaskRef{Tenant: p.Tenant, TaskID: p.TaskID}, RunID: p.RunID, CallID: p.CallID,
		},
		KeyID: p.KeyID, IntentID: p.IntentID, Issuer: spending.Issuer, Rail: rail, MerchantID: asked.MerchantID,
		MerchantCategory: p.rules.Merchants[asked.MerchantID].Category, AmountCeilingMinor: asked.AmountCeilingMinor, Currency: asked.Currency,
		NotBefore: now.Truncate(time.Second).Add(-min(has.lag, ttl/10).Truncate(time.Second)), MaxUses: asked.MaxUses,
		SigningKeyID: s.signingKeys.Current().KeyID, UsesLapse: has.usesLapse, ChargesVary: has.chargesVary,
	}
	issued.NotAfter = issued.NotBefore.Add(ttl)
	if t := s.tasks[issued.TaskRef]; t != nil && !t.ExpiresAt.IsZero() && t.ExpiresAt.Before(issued.NotAfter) {
		issued.NotAfter = t.ExpiresAt.Truncate(time.Second)
	}
	if has.oneUse {
		issued.MaxUses = 1
	}
	return issued
}

func (s *state) applyIssued(issued *events.TokenIssued, moved time.Duration) error {
	if len(s.reserved) == 0 || s.reserved[0].CallID != issued.CallID {
		return fmt.Errorf("the issuer gives a token to %s, whose turn it is not", issued.CallID)
	}
	s.issued++
	t := &token{TokenIssued: issued, number: s.issued, call: s.reserved[0].Call, task: s.tasks[issued.TaskRef]}
	t.precedesLoss = s.PrecedesLoss(t.call)
	t.movedBack = -clock.WholeSecondsBack(moved)
	s.reserved[0], s.reserved = nil, s.reserved[1:]
	if t.task != nil {
		t.Fold(issued)
		s.tokens[t.Nonce], s.listed, t.task.Own = t, append(s.listed, t), append(t.task.Own, t)
		s.plan(t)
	}
	return nil
}

func claimsOf(issued *events.TokenIssued) *api.SpendToken {
	return &api.SpendToken{
		Issuer: issued.Issuer, Subject: issued.RunID, Tenant: issued.Tenant, Rail: issued.Rail, TaskID: issued.TaskID,
		MerchantCategory: issued.MerchantCategory, MerchantID: issued.MerchantID, AmountCeilingMinor: issued.AmountCeilingMinor,
		Currency: issued.Currency, NotBefore: issued.NotBefore, NotAfter: issued.NotAfter, MaxUses: issued.MaxUses, Nonce: issued.Nonce,
		NBF: issued.NotBefore.Unix(), EXP: issued.NotAfter.Unix(),
	}
}

// maxShared bounds the other keys that are given one token.
const maxShared = 100

// hand returns why a spender who has been allowed a token cannot have it, or else the event that lets another key use it.
func (s *state) hand(keyID string, t *token, now time.Time) (withheld string, shared []events.Data, err error) {
	key, err := s.Usable(keyID, now)
	switch {
	case err != nil:
		return "", nil, err
	case !t.task.HasSpender(key):
		return "", nil, errNoToken
	case s.isRevoked(t):
		return "This token has been revoked. A new purchase needs a new intent_id.", nil, nil
	case s.signingKeys.IsRetired(t.SigningKeyID):
		return "The key that signed this token has been retired. A new purchase needs a new intent_id.", nil, nil
	case !t.Closed && s.isFrozen(t, key):
		return "This token is frozen, so it is not given out.", nil, nil
	case t.isHeldBy(keyID):
		return "", nil, nil
	case len(t.sharedWith) >= maxShared:
		return fmt.Sprintf("This token has been given to %d other keys, which is the most.", maxShared), nil, nil
	default:
		return "", []events.Data{&events.TokenShared{TokenRef: t.TokenRef, KeyID: keyID}}, nil
	}
}

func (t *token) isHeldBy(keyID string) bool {
	return keyID == t.KeyID || slices.Contains(t.sharedWith, keyID)
}

var errNoToken = api.CodeNotFound.Problemf("this key has no token with this nonce")

// held returns a token that a key has been given, and may still spend.
func (s *state) held(keyID, nonce string, now time.Time) (*token, *catalog.Key, error) {
	key, err := s.Authorize(keyID, catalog.Need{Scope: scope.SpendRequest}, now)
	t := s.tokens[payment.CleanNonce(nonce)]
	if err != nil || t == nil || !t.isHeldBy(keyID) {
		return nil, nil, cmp.Or[error](err, errNoToken)
	}
	return t, key, nil
}

// isFrozen goes by the call that the token was issued to and, unless it is nil, by the key that now wants to use it.
func (s *state) isFrozen(t *token, holder *catalog.Key) bool {
	if len(t.task.Exceptions) > 0 {
		return true
	} else if t.call == nil || len(s.Freezes) == 0 {
		return false
	}
	return s.Stopping(t.call) != nil || (holder != nil && s.Stopping(holder.Stated()) != nil)
}

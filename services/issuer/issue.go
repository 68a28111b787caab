package issuer

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// purchase is a call that asks for a token, with the policy that cleared it.
type purchase struct {
	*events.Call
	policy *policy.Policy
}

// issue returns the token for a reserved purchase. Its window is in whole seconds, because the claims nbf and exp can
// say no more, and ends with the task at the latest.
func (s *state) issue(p *purchase, now time.Time) *events.TokenIssued {
	terms := &p.Purchase
	spending := p.policy.Document.Spending
	traits := s.traits(p.policy.Route(terms.MerchantID).Rail)
	ttl := spending.TokenTTL(terms.TTLSeconds)
	lag := min(traits.ClockLag, ttl/10).Truncate(time.Second)
	notBefore := now.Truncate(time.Second).Add(-lag)

	issued := &events.TokenIssued{
		TokenRef: events.TokenRef{
			Nonce:   payment.NonceOf(p.CallID),
			TaskRef: events.TaskRef{Tenant: p.Tenant, TaskID: p.TaskID},
			RunID:   p.RunID,
			CallID:  p.CallID,
		},
		KeyID:              p.KeyID,
		IntentID:           p.IntentID,
		Issuer:             spending.Issuer,
		Rail:               traits.Name,
		MerchantID:         terms.MerchantID,
		MerchantCategory:   p.policy.Merchants[terms.MerchantID].Category,
		AmountCeilingMinor: terms.AmountCeilingMinor,
		Currency:           terms.Currency,
		NotBefore:          notBefore,
		NotAfter:           notBefore.Add(ttl),
		MaxUses:            terms.MaxUses,
		SigningKeyID:       s.signingKeys.Current().KeyID,
		Provenance:         p.Provenance().WithoutSubjects(),
		MemoRef:            p.MemoRef,
		UsesLapse:          traits.UsesLapse,
		ChargesVary:        traits.ChargesVary,
	}
	if t := s.tasks[issued.TaskRef]; t != nil {
		issued.CostCentre = t.CostCentre
		issued.AccountCode = t.AccountCode
		if !t.ExpiresAt.IsZero() && t.ExpiresAt.Before(issued.NotAfter) {
			issued.NotAfter = t.ExpiresAt.Truncate(time.Second)
		}
	}
	if traits.SingleUse {
		issued.MaxUses = 1
	}
	return issued
}

// applyIssued turns the oldest reserved purchase into a token.
func (s *state) applyIssued(issued *events.TokenIssued, event events.Event) error {
	if len(s.reserved) == 0 || s.reserved[0].CallID != issued.CallID {
		return fmt.Errorf("a token is issued for %s, which is not the oldest reserved purchase", issued.CallID)
	}
	if s.Rail(issued.Rail) == nil {
		return fmt.Errorf("the token of %s is on the rail %q, which this version of Remit does not have", issued.CallID, issued.Rail)
	}
	call := s.reserved[0].Call
	s.reserved[0] = nil
	s.reserved = s.reserved[1:]
	s.issued++

	owner := s.tasks[issued.TaskRef]
	if owner == nil { // the task has been forgotten
		return nil
	}
	t := &token{
		Token:        rail.Token{TokenIssued: issued, Sequence: s.issued, Call: call, MovedBack: -clock.WholeSecondsBack(event.Moved)},
		task:         owner,
		precedesLoss: s.PrecedesLoss(call),
	}
	s.tokens[t.Nonce] = t
	s.listed = append(s.listed, t)
	owner.Own = append(owner.Own, t)
	s.applyToToken(t, event)
	return nil
}

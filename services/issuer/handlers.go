package issuer

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// handToken adds the signed token to a decision that allows a purchase, or else a message that says why it is withheld.
func (i *issuer) handToken(ctx context.Context, by commands.By[api.Decision]) (api.Decision, error) {
	decision := by.Input
	// Only a retry has to catch up with the log, to learn of a revocation or a freeze since the decision.
	if decision.Replayed {
		if err := i.CatchUp(ctx); err != nil {
			return decision, err
		}
	}
	if err := i.Until(ctx, func(s *state) bool { return s.tokens[decision.Nonce] != nil }); err != nil {
		return decision, err
	}

	// Do returns once the token's issue is durable, and with it any revocation or sharing that the answer rests on.
	var issued *events.TokenIssued
	var key *events.SigningKeyCreated
	err := i.Do(ctx, func(s *state, now time.Time) (shared []events.Data, err error) {
		t := s.tokens[decision.Nonce]
		if t == nil {
			return nil, runner.ErrUnavailable // the state has been rebuilt since Until returned
		}
		issued = t.TokenIssued
		key = s.signingKeys.Find(t.SigningKeyID)
		decision.Message, shared, err = s.handOut(by.KeyID, t, now)
		return shared, err
	})
	if err != nil || decision.Message != "" {
		return decision, err
	}
	decision.Token, err = i.signer.Sign(ctx, key, claimsOf(issued))
	return decision, err
}

func (i *issuer) getToken(ctx context.Context, by commands.By[string]) (api.Payment, error) {
	found, err := runner.Read(ctx, i.Runner, func(s *state, now time.Time) (listedToken, error) {
		t, err := s.VisibleToken(by.KeyID, by.Input, now)
		if err != nil {
			return listedToken{}, err
		}
		return s.tokens[t.Nonce].listing(), nil
	})
	if err != nil {
		return api.Payment{}, err
	}
	return i.withMemo(ctx, found)
}

// withMemo completes a token's description with what the payload store still has of its memo.
func (i *issuer) withMemo(ctx context.Context, t listedToken) (api.Payment, error) {
	memo, err := i.Payloads.FindMemo(ctx, t.memoRef, t.CallID)
	t.Memo, t.OrderReference = memo.Memo, memo.OrderReference
	return t.Payment, err
}

func (i *issuer) revokeToken(ctx context.Context, by commands.By[string]) (api.Payment, error) {
	err := i.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.revoke(by.KeyID, by.Input, now) })
	if err != nil {
		return api.Payment{}, err
	}
	return i.getToken(ctx, by)
}

func (i *issuer) listTokens(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Payment], error) {
	page, err := runner.Read(ctx, i.Runner, func(s *state, now time.Time) (api.List[listedToken], error) {
		return s.listTokens(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.List[api.Payment]{}, err
	}
	list := api.List[api.Payment]{Items: make([]api.Payment, len(page.Items)), NextCursor: page.NextCursor}
	for at, t := range page.Items {
		list.Items[at], err = i.withMemo(ctx, t)
		if err != nil {
			return api.List[api.Payment]{}, err
		}
	}
	return list, nil
}

func (i *issuer) findAffectedTokens(ctx context.Context, by commands.By[catalog.Revocation]) (commands.AffectedTokens, error) {
	return runner.Read(ctx, i.Runner, func(s *state, now time.Time) (commands.AffectedTokens, error) {
		return s.affectedTokens(by.KeyID, by.Input, now)
	})
}

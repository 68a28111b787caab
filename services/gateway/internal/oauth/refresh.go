package oauth

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

const (
	// A request that waits for the registry asks again after firstPause, and then less often, up to longestPause.
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
	// finishTimeout is how long a provider's answer is offered to a registry that is restarting.
	finishTimeout = 10 * time.Second
)

var errRefreshing = api.CodeUnavailable.Problemf("another request is refreshing this session; try again")

// RefreshToken implements op.Server. Of the requests that come with one token, at any gateways, one asks the provider
// and the others get the same answer.
func (s *Server) RefreshToken(ctx context.Context, r *op.ClientRequest[oidc.RefreshTokenRequest]) (*op.Response, error) {
	given, genuine := s.openRefreshToken(r.Data.RefreshToken)
	if !genuine {
		return nil, oidc.ErrInvalidGrant().WithDescription("the refresh token is unknown or has expired")
	}
	if err := s.checkUse(given, r.Client, r.Form); err != nil {
		return nil, err
	}
	turn, err := s.awaitTurn(ctx, given.token())
	if err != nil {
		return nil, grantError(err)
	}
	if newer, kept := s.providerTokens.Open(turn.SealedProviderToken, time.Now()); kept {
		given.ProviderToken = newer
	}
	if turn.Done {
		return s.tokensOf(given.next(), turn.ExpiresAt), nil
	}
	// The provider may replace its token, so the outcome must reach the registry even if the client has gone.
	next, expiry, err := s.refresh(context.WithoutCancel(ctx), given)
	if err != nil {
		return nil, grantError(err)
	}
	return s.tokensOf(next, expiry), nil
}

// awaitTurn returns a turn that is granted or done.
func (s *Server) awaitTurn(ctx context.Context, token commands.SessionToken) (commands.RefreshTurn, error) {
	return backoff.RetryWithData(func() (commands.RefreshTurn, error) {
		turn, err := edge.Send(ctx, s.config.Client, "", commands.BeginRefresh, token)
		if err == nil && !turn.Granted && !turn.Done {
			return turn, errRefreshing
		}
		return turn, backoff.Permanent(err)
	}, backoff.WithContext(pausesFor(signin.Timeout), ctx))
}

// refresh asks the provider about the person, and has the registry apply the policy to its answer.
func (s *Server) refresh(ctx context.Context, given grant) (next grant, expiry time.Time, err error) {
	person, providerErr := s.config.SignIn.Provider().Recheck(ctx, given.Person, given.ProviderToken)
	if signin.IsGone(providerErr) {
		err := s.endSession(ctx, commands.SessionEnd{SessionID: given.sessionID(), Refused: true})
		return grant{}, time.Time{}, cmp.Or(err, providerErr)
	}
	next = given.next()
	next.ProviderToken = cmp.Or(person.RefreshToken, given.ProviderToken)
	result := commands.RefreshResult{
		Token:               given.token(),
		SecretSHA256:        ident.HashSecret(next.accessToken()),
		SealedProviderToken: s.providerTokens.Seal(next.ProviderToken, time.Now().Add(commands.SessionLifetime)),
	}
	if providerErr == nil {
		result.Claims = person.Claims
	}
	expiry, err = backoff.RetryWithData(func() (time.Time, error) {
		expiry, err := edge.Send(ctx, s.config.Client, "", commands.FinishRefresh, result)
		if problem, isProblem := errors.AsType[*api.Problem](err); isProblem && problem.Code == api.CodeUnavailable {
			return expiry, err
		}
		return expiry, backoff.Permanent(err)
	}, pausesFor(finishTimeout))
	return next, expiry, cmp.Or(providerErr, err)
}

func pausesFor(total time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstPause), backoff.WithMaxInterval(longestPause), backoff.WithMaxElapsedTime(total))
}

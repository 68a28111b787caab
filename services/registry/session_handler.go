package registry

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxTurns is far more refreshes than can be in flight.
	maxTurns = 100_000
	// providerTokenLifetime and providerTokenMemory limit the sealed provider tokens that are kept for retries.
	providerTokenLifetime = 24 * time.Hour
	providerTokenMemory   = 16 << 20
)

// sessionHandler serves the commands about sessions.
//
// An identity provider may end a sign-in whose refresh token it sees twice. So the handler lets one gateway at a time
// refresh a session, and keeps the provider's newest token for whoever comes next with the same token of Remit's. Both
// are only in memory, because the log holds no tokens. If they are lost during a refresh, the worst outcome is that a
// person signs in again.
type sessionHandler struct {
	runner *runner.Runner[*state]

	mu sync.Mutex
	// taken is true for a token whose turn a gateway has. It stays so once the token is refreshed.
	taken          *ttlcache.Map[commands.SessionToken, bool]
	providerTokens *ttlcache.Map[commands.SessionToken, string]
}

func (r *registry) sessionRoutes() []bus.Route {
	h := &sessionHandler{
		runner:         r.Runner,
		taken:          ttlcache.New[commands.SessionToken, bool](commands.RefreshTurnTimeout, maxTurns),
		providerTokens: ttlcache.New[commands.SessionToken, string](providerTokenLifetime, providerTokenMemory),
	}
	return []bus.Route{
		commands.OpenSession.Handle(h.open),
		commands.ClaimSession.Handle(h.claim),
		commands.BeginRefresh.Handle(h.beginRefresh),
		commands.FinishRefresh.Handle(h.finishRefresh),
		commands.EndSession.Handle(h.end),
	}
}

func (h *sessionHandler) open(ctx context.Context, by commands.By[commands.SessionOpening]) (time.Time, error) {
	return runner.Change(ctx, h.runner, func(s *state, now time.Time) ([]events.Data, time.Time, error) {
		return s.openSession(by.Input, now)
	})
}

func (h *sessionHandler) claim(ctx context.Context, by commands.By[string]) (time.Time, error) {
	outcome, err := runner.Change(ctx, h.runner, func(s *state, now time.Time) ([]events.Data, sessionOutcome, error) {
		return s.claimSession(by.Input, now)
	})
	return outcome.expiresAt, cmp.Or(err, outcome.refusal)
}

func (h *sessionHandler) beginRefresh(ctx context.Context, by commands.By[commands.SessionToken]) (turn commands.RefreshTurn, err error) {
	outcome, err := runner.Change(ctx, h.runner, func(s *state, now time.Time) ([]events.Data, sessionOutcome, error) {
		return s.checkRefreshToken(by.Input, now)
	})
	if err := cmp.Or(err, outcome.refusal); err != nil {
		return turn, err
	}
	if outcome.isPending() {
		turn.Granted = h.takeTurn(by.Input)
	} else {
		turn.Done, turn.ExpiresAt = true, outcome.expiresAt
	}
	turn.SealedProviderToken, _ = h.providerTokens.Get(by.Input)
	return turn, nil
}

func (h *sessionHandler) takeTurn(token commands.SessionToken) (granted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if taken, _ := h.taken.Get(token); taken {
		return false
	}
	h.taken.Put(token, true, 1)
	return true
}

func (h *sessionHandler) finishRefresh(ctx context.Context, by commands.By[commands.RefreshResult]) (time.Time, error) {
	result := by.Input
	// It is stored first, so that it is there for whoever sees the refresh done, or gets the next turn.
	h.providerTokens.Put(result.Token, result.SealedProviderToken, len(result.SealedProviderToken))
	var outcome sessionOutcome
	var err error
	if result.Claims != nil {
		outcome, err = runner.Change(ctx, h.runner, func(s *state, now time.Time) ([]events.Data, sessionOutcome, error) {
			return s.refreshSession(result, now)
		})
	}
	if err != nil || outcome.isPending() {
		h.taken.Put(result.Token, false, 1)
	}
	return outcome.expiresAt, cmp.Or(err, outcome.refusal)
}

func (h *sessionHandler) end(ctx context.Context, by commands.By[commands.SessionEnd]) (struct{}, error) {
	return struct{}{}, h.runner.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.endSession(by.Input, now), nil })
}

package registry

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxTokenReads limits how often one command reads tokens that a refresh replaces just then.
	maxTokenReads = 3
	// tokensLifetime outlasts the connection, so that its tokens can still be revoked once it has expired.
	tokensLifetime = catalog.ConnectionLifetime + 7*24*time.Hour
)

func (r *registry) tokensOf(opened *events.ConnectionOpened) payloads.Rotating {
	owner := payloads.Owner{Kind: payloads.ConnectionTokens, ID: opened.ConnectionID, Tenant: opened.Tenant, User: opened.User}
	return payloads.Rotating{Store: r.Payloads, Owner: owner, KeyRef: opened.KeyRef, Lifetime: tokensLifetime}
}

// openConnection stores a person's tokens. The rule runs twice: first as a check, so that a refusal stores nothing, and
// then to record the event.
func (r *registry) openConnection(ctx context.Context, by commands.By[commands.ConnectionOpening]) (api.Connection, error) {
	checked, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (*events.ConnectionOpened, error) {
		return s.openConnection(&by.Input, now)
	})
	if err != nil {
		return api.Connection{}, err
	}
	tokens := r.tokensOf(checked)
	if err := tokens.Create(ctx); err != nil {
		return api.Connection{}, err
	}
	checked.KeyRef = tokens.KeyRef
	checked.TokensRef, err = tokens.Put(ctx, by.Input.Tokens)
	if err != nil {
		return api.Connection{}, err
	}

	isUnused := false
	opened, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Connection, error) {
		_, err := s.openConnection(&by.Input, now)
		earlier := s.Connection(checked.ConnectionID)
		isUnused = err != nil || earlier != nil
		switch {
		case earlier != nil: // This is a retry.
			return nil, earlier.Describe(), nil
		case err != nil:
			return nil, api.Connection{}, err
		}
		connection := catalog.Connection{ConnectionOpened: *checked, CreatedAt: now}
		return []events.Data{checked}, connection.Describe(), nil
	})
	if isUnused {
		_ = tokens.Destroy(ctx, checked.TokensRef) // What remains expires, and an erasure finds it.
	}
	return opened, err
}

func (r *registry) readTokens(ctx context.Context, by commands.By[commands.TokensQuery]) (commands.StoredTokens, error) {
	for range maxTokenReads {
		found, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, catalog.Connection, error) {
			return s.claimTokens(by.Input, now)
		})
		if err != nil {
			return commands.StoredTokens{}, err
		}
		content, err := r.tokensOf(&found.ConnectionOpened).Get(ctx, found.TokensRef)
		if !errors.Is(err, payloads.ErrGone) {
			return commands.StoredTokens{Tokens: content, Ref: found.TokensRef, ClaimID: found.ClaimID}, err
		}
		err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
			return s.closeLost(found.ConnectionID, found.TokensRef, now), nil
		})
		if err != nil {
			return commands.StoredTokens{}, err
		}
	}
	return commands.StoredTokens{}, runner.ErrUnavailable
}

// endRefresh records the outcome of a refresh. The old tokens are deleted only once the log refers to the new ones.
func (r *registry) endRefresh(ctx context.Context, by commands.By[commands.RefreshOutcome]) (commands.None, error) {
	outcome := &by.Input
	before, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (*catalog.Connection, error) {
		return s.OpenConnection(outcome.ConnectionID, now), nil
	})
	if err != nil {
		return commands.None{}, err
	}
	if before == nil {
		return commands.None{}, errNoSuchConnection
	}
	tokens := r.tokensOf(&before.ConnectionOpened)
	newRef := ""
	if len(outcome.Tokens) > 0 {
		newRef, err = tokens.Put(ctx, outcome.Tokens)
	}
	if errors.Is(err, payloads.ErrGone) { // An erasure has destroyed the connection's key.
		return commands.None{}, errNoSuchConnection
	} else if err != nil {
		return commands.None{}, err
	}

	unusedRef := newRef
	err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		caused, err := s.endRefresh(outcome, newRef, now)
		if len(caused) > 0 && newRef != "" {
			unusedRef = outcome.Ref
		}
		return caused, err
	})
	if err == nil || errors.Is(err, errNoSuchConnection) {
		_ = tokens.Discard(ctx, unusedRef) // It becomes unreadable with the connection's key in any case.
	}
	return commands.None{}, err
}

func (r *registry) disconnect(ctx context.Context, by commands.By[string]) (api.Connection, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Connection, error) {
		return s.disconnect(by.KeyID, by.Input, now)
	})
}

func (r *registry) eraseConnections(ctx context.Context, by commands.By[api.Erasure]) (commands.None, error) {
	for {
		closed, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, int, error) {
			caused, err := s.eraseConnections(by.KeyID, by.Input, now)
			return caused, len(caused), err
		})
		if err != nil || closed == 0 {
			return commands.None{}, err
		}
	}
}

// destroyTokens destroys tokens before it records that, so that a crash in between leaves nothing behind. It runs one
// command at a time, so that only one gateway gets a connection's tokens to revoke.
func (r *registry) destroyTokens(ctx context.Context, by commands.By[commands.ClosedFilter]) (destroyed []commands.DestroyedTokens, err error) {
	r.destroying.Lock()
	defer r.destroying.Unlock()
	closed, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, []catalog.Connection, error) {
		caused, closed := s.toDestroy(by.Input, now)
		return caused, closed, nil
	})
	for i := 0; err == nil && i < len(closed); i++ {
		var last commands.DestroyedTokens
		last, err = r.destroyTokensOf(ctx, &closed[i])
		if err == nil {
			destroyed = append(destroyed, last)
		}
	}
	if len(destroyed) > 0 {
		return destroyed, nil // This is the only chance to revoke them. The next command meets the error again.
	}
	return nil, err
}

func (r *registry) destroyTokensOf(ctx context.Context, closed *catalog.Connection) (commands.DestroyedTokens, error) {
	tokens := r.tokensOf(&closed.ConnectionOpened)
	last := commands.DestroyedTokens{ConnectionID: closed.ConnectionID, ServerID: closed.ServerID}
	if isRevokedUpstream(closed.Cause) {
		last.Tokens, _ = tokens.Get(ctx, closed.TokensRef) // Tokens that cannot be read must still be destroyed.
	}
	if err := tokens.Destroy(ctx, closed.TokensRef); err != nil {
		return commands.DestroyedTokens{}, err
	}
	return last, r.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
		return []events.Data{&events.ConnectionDestroyed{ConnectionRef: closed.Ref()}}, nil
	})
}

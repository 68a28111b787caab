package ledger

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/ledger/internal/replay"
)

// runReplays is what a key needs to start a replay or read its result. A replay reads the calls of every tenant.
var runReplays = catalog.Need{Scope: scope.AdminPolicy, Global: true}

// startReplay starts running the log through a proposed policy, and returns without waiting for the result.
func (l *ledger) startReplay(ctx context.Context, by commands.By[commands.ReplayRequest]) (api.Replay, error) {
	owner, err := l.authorizeReplay(ctx, by.KeyID)
	if err != nil {
		return api.Replay{}, err
	}
	file, err := policyfile.ReadFiles(by.Input.AsFiles())
	if err != nil {
		return api.Replay{}, err
	}
	// Use the policy as it would be stored, so that its unchanged parts compare equal to those in the log.
	proposed, err := file.Stored()
	if err != nil {
		return api.Replay{}, err
	}
	last, err := l.Log.Last(ctx, journal.Everything)
	if err != nil {
		return api.Replay{}, err
	}
	return l.replays.Start(l.serviceCtx, replay.Spec{
		Owner:        owner,
		Ledger:       newReplayLedger(l.Settings, newDigestKeys(l.Digester)),
		Digest:       l.Digester.Digest,
		Proposed:     proposed,
		Span:         by.Input.Span,
		LastPosition: last,
		Corrections:  l.Corrections(),
		Record: func(ctx context.Context, event events.Data) error {
			return l.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return []events.Data{event}, nil })
		},
	})
}

// getReplay returns a replay's progress or result. The key is authorized again, since it may have lost its scope.
func (l *ledger) getReplay(ctx context.Context, by commands.By[string]) (api.Replay, error) {
	if _, err := l.authorizeReplay(ctx, by.KeyID); err != nil {
		return api.Replay{}, err
	}
	return l.replays.Get(by.KeyID, by.Input)
}

func (l *ledger) authorizeReplay(ctx context.Context, keyID string) (replay.Owner, error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (replay.Owner, error) {
		key, err := s.Authorize(keyID, runReplays, now)
		if err != nil {
			return replay.Owner{}, err
		}
		return replay.Owner{Actor: key.Actor(), Scopes: s.Scopes(key)}, nil
	})
}

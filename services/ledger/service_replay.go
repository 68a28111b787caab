package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxReplays bounds those that run at once, since each holds a ledger.
	MaxReplays = 2
	// ReplayPatience is how long a replay goes on, or its result is kept, without being asked for.
	ReplayPatience = 5 * time.Minute
	maxKeptReplays = 100
)

var errPastSpan = errors.New("the span has been read")

// replays are in memory, and end with the process.
type replays struct {
	jobs    *ttlcache.Map[string, *replayJob]
	running chan struct{}
}

func newReplays() replays {
	return replays{ttlcache.New[string, *replayJob](ReplayPatience, maxKeptReplays), make(chan struct{}, MaxReplays)}
}

type replayJob struct {
	key *catalog.Key
	// scopes say whose arguments it may judge: those that its key could read.
	scopes scope.Set

	mu    sync.Mutex
	shown api.Replay
}

func (j *replayJob) update(change func(*api.Replay)) api.Replay {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.shown)
	return j.shown
}

func (l *ledger) newJob(ctx context.Context, keyID string) (*replayJob, error) {
	return runner.Look(ctx, l.Runner, func(s *state, now time.Time) (*replayJob, error) {
		key, err := s.Authorize(keyID, catalog.Need{Scope: scope.AdminPolicy, Global: true}, now)
		if err != nil {
			return nil, err
		}
		return &replayJob{key: key, scopes: s.Scopes(key)}, nil
	})
}

func (l *ledger) startReplay(ctx context.Context, by commands.By[commands.ReplayRequest]) (started api.Replay, err error) {
	job, err := l.newJob(ctx, by.KeyID)
	if err != nil {
		return started, err
	}
	file, err := policyfile.Read(by.Input.Source)
	if err != nil {
		return started, err
	}
	// As it would be stored, so that what has not changed compares equal.
	tried, err := file.Stored()
	if err != nil {
		return started, err
	}
	started = api.Replay{ReplayID: ident.New("replay_"), Status: api.ReplayRunning}
	if started.LogPosition, err = l.Log.Last(ctx, journal.Everything); err != nil {
		return started, err
	}
	select {
	case l.replays.running <- struct{}{}:
	default:
		return started, api.CodeOverloaded.Problemf("%d replays are running already", MaxReplays)
	}
	job.shown = started
	l.replays.jobs.Put(started.ReplayID, job, 1)
	go func() {
		r := newReplay(l.Settings, tried, by.Input.Span)
		err := l.runReplay(l.life, job, r)
		<-l.replays.running
		job.update(func(shown *api.Replay) {
			if err != nil && !errors.Is(err, errPastSpan) {
				shown.Status, shown.Error = api.ReplayFailed, err.Error()
				return
			}
			shown.Status, shown.Position = api.ReplayDone, shown.LogPosition
			r.report(shown)
		})
	}()
	return started, nil
}

func (l *ledger) runReplay(ctx context.Context, job *replayJob, r *replay) error {
	const readAhead = 16
	group, ctx := errgroup.WithContext(ctx)
	var unread error
	recordRead := sync.OnceValue(func() error {
		return l.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
			return []events.Data{&events.PayloadsRead{By: job.key.Actor(), Kind: string(payloads.LoggedArguments)}}, nil
		})
	})
	r.argumentsOf = func(callID, ref string) (values map[string]any) {
		if ref != "" && unread == nil {
			if values, unread = l.loggedArguments(ctx, job.scopes, callID, ref); values != nil {
				unread = recordRead()
			}
		}
		return values
	}
	corrections := l.Corrections()
	commits, id, last := make(chan *events.Commit, readAhead), job.shown.ReplayID, job.shown.LogPosition
	group.Go(func() error {
		defer close(commits)
		return l.Log.ReadInto(ctx, 1, last, commits)
	})
	group.Go(func() error {
		for stored := range commits {
			commit := corrections.Apply(stored)
			if err := errors.Join(r.take(commit), unread); err != nil {
				return err
			}
			job.update(func(shown *api.Replay) { shown.Position = commit.Position })
			if _, wanted := l.replays.jobs.Get(id); !wanted {
				return errors.New("nobody has asked for it")
			} else if until := r.span.Until; !until.IsZero() && commit.Time.After(until.Add(commands.Slow)) { // writers' commits are not quite in order of time
				return errPastSpan
			}
		}
		return nil
	})
	return group.Wait()
}

func (l *ledger) loggedArguments(ctx context.Context, scopes scope.Set, callID, ref string) (map[string]any, error) {
	content, err := l.Payloads.Find(ctx, ref, payloads.LoggedArguments, callID)
	var logged payloads.Logged
	if err != nil || content == nil {
		return nil, err
	} else if err := json.Unmarshal(content, &logged); err != nil || !logged.ShowsWhole(scopes.Has(scope.AdminAudit), scopes.Has(scope.AdminPayloads)) {
		return nil, err
	}
	raw, _ := json.Marshal(logged.Whole) // it was read as JSON
	parsed, err := arguments.Parse(raw)
	return parsed.Values, err
}

func (l *ledger) getReplay(ctx context.Context, by commands.By[string]) (api.Replay, error) {
	if _, err := l.newJob(ctx, by.KeyID); err != nil {
		return api.Replay{}, err
	}
	job, kept := l.replays.jobs.Get(by.Input)
	if !kept || job.key.KeyID != by.KeyID {
		return api.Replay{}, api.CodeNotFound.Problemf("this key has no such replay; one is forgotten %s after it was last asked for, or at a restart", ReplayPatience)
	}
	l.replays.jobs.Put(by.Input, job, 1)
	return job.update(func(*api.Replay) {}), nil
}

package replay

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxRunning limits the replays that run at once, since each has a whole ledger in memory.
	//remit:limit Reports and the console | count | Replays at once
	MaxRunning = 2
	// IdleTimeout limits how long a replay keeps running, or its result is kept, when nobody asks for it.
	IdleTimeout = 5 * time.Minute
	// maxJobs limits the replays, running or finished, that are kept.
	maxJobs = 100
	// readAhead limits the commits that are fetched ahead of the one that is being replayed.
	readAhead = 16
)

var (
	// errPastSpan stops reading the log once the span has ended. It is not a failure.
	errPastSpan  = errors.New("the span has been read")
	errAbandoned = errors.New("nobody has asked for the replay's progress")
)

// Owner is the key that starts a replay. Only that key can read the result.
type Owner struct {
	Actor events.Actor
	// Scopes limit the logged arguments that the replay may judge to those that the key could read itself.
	Scopes scope.Set
}

// Spec describes a replay.
type Spec struct {
	Owner    Owner
	Ledger   Ledger
	Proposed *policy.Policy
	Span     commands.Span
	// LastPosition is where the replay stops reading the log.
	LastPosition uint64
	// Corrections are the clock corrections that the live ledger has folded the log with.
	Corrections clock.Corrections
	// Digest turns the hash of a logged argument into a digest, as authorization would have.
	Digest func(tenant string, hash [sha256.Size]byte) string
	// Record appends an event to the real log. A replay uses it only to record that it has read logged arguments.
	Record func(ctx context.Context, event events.Data) error
}

// Jobs runs replays in the background. They are kept only in memory, and end with the process. Jobs is safe for
// concurrent use.
type Jobs struct {
	log      *journal.Journal
	payloads *payloads.Store
	byID     *ttlcache.Map[string, *job]
	running  chan struct{} // a semaphore of size MaxRunning
}

// NewJobs returns a Jobs that reads commits from the log, and logged arguments from the payload store.
func NewJobs(log *journal.Journal, store *payloads.Store) *Jobs {
	return &Jobs{
		log:      log,
		payloads: store,
		byID:     ttlcache.New[string, *job](IdleTimeout, maxJobs),
		running:  make(chan struct{}, MaxRunning),
	}
}

// job is the status of one replay. It does not refer to the replay's ledger, which is freed when the replay ends.
type job struct {
	id, keyID string

	mu     sync.Mutex
	status api.Replay
}

// Start starts a replay, and returns its first status. The replay runs until it is done, the context ends, or nobody
// has asked for it for IdleTimeout.
func (all *Jobs) Start(ctx context.Context, spec Spec) (api.Replay, error) {
	select {
	case all.running <- struct{}{}:
	default:
		return api.Replay{}, api.CodeOverloaded.Problemf("%d replays are running already", MaxRunning)
	}
	status := api.Replay{ReplayID: ident.New("replay_"), Status: api.ReplayRunning, LogPosition: spec.LastPosition}
	j := &job{id: status.ReplayID, keyID: spec.Owner.Actor.KeyID, status: status}
	all.byID.Put(j.id, j, 1)
	go func() {
		found, err := all.run(ctx, j, spec)
		<-all.running
		j.finish(found, err)
	}()
	return status, nil
}

// Get returns the status of a key's replay, and restarts the replay's IdleTimeout.
func (all *Jobs) Get(keyID, replayID string) (api.Replay, error) {
	j, kept := all.byID.Get(replayID)
	if !kept || j.keyID != keyID {
		return api.Replay{}, api.CodeNotFound.Problemf(
			"this key has no such replay; one is forgotten %s after it was last asked for, or at a restart", IdleTimeout)
	}
	all.byID.Put(replayID, j, 1)
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status, nil
}

// run reads the log from its start in one goroutine, and replays it in another.
func (all *Jobs) run(ctx context.Context, j *job, spec Spec) (*differences, error) {
	group, ctx := errgroup.WithContext(ctx)
	logged := &argumentReader{store: all.payloads, owner: spec.Owner, record: spec.Record}
	r := newReplay(spec, func(callID, ref string) []byte { return logged.read(ctx, callID, ref) })

	commits := make(chan *events.Commit, readAhead)
	group.Go(func() error {
		defer close(commits)
		return all.log.ReadInto(ctx, 1, spec.LastPosition, commits)
	})
	group.Go(func() error {
		for stored := range commits {
			commit := spec.Corrections.Apply(stored)
			err := r.read(commit)
			if err := errors.Join(err, logged.err); err != nil {
				return err
			}
			j.advance(commit.Position)
			if _, wanted := all.byID.Get(j.id); !wanted {
				return errAbandoned
			}
			// The commits of different writers are not quite in order of time, so read a little past the span's end.
			if until := spec.Span.Until; !until.IsZero() && commit.Time.After(until.Add(commands.Slow)) {
				return errPastSpan
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil && !errors.Is(err, errPastSpan) {
		return nil, err
	}
	return &r.differences, nil
}

func (j *job) advance(position uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.Position = position
}

func (j *job) finish(found *differences, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.status.Status = api.ReplayFailed
		j.status.Error = err.Error()
		return
	}
	j.status.Status = api.ReplayDone
	j.status.Position = j.status.LogPosition
	found.report(&j.status)
}

// argumentReader fetches logged arguments for one replay.
type argumentReader struct {
	store  *payloads.Store
	owner  Owner
	record func(context.Context, events.Data) error
	// recorded is set once the log says that the owner has read arguments.
	recorded bool
	// err is the first failure. It ends the replay, and nothing is read after it.
	err error
}

// read returns a call's logged arguments, or nil if none are kept or the owner may not read all of them. The first time
// that it returns any, it records the read in the log.
func (a *argumentReader) read(ctx context.Context, callID, ref string) (raw []byte) {
	if ref == "" || a.err != nil {
		return nil
	}
	raw, a.err = a.load(ctx, callID, ref)
	if raw != nil && !a.recorded {
		a.recorded = true
		a.err = a.record(ctx, &events.PayloadsRead{By: a.owner.Actor, Kind: string(payloads.LoggedArguments)})
	}
	return raw
}

func (a *argumentReader) load(ctx context.Context, callID, ref string) ([]byte, error) {
	content, err := a.store.Find(ctx, ref, payloads.LoggedArguments, callID)
	if err != nil || content == nil {
		return nil, err
	}
	var logged payloads.Logged
	if err := json.Unmarshal(content, &logged); err != nil {
		return nil, err
	}
	if !logged.ShowsWhole(a.owner.Scopes.Has(scope.AdminAudit), a.owner.Scopes.Has(scope.AdminPayloads)) {
		return nil, nil
	}
	return json.Marshal(logged.Whole)
}

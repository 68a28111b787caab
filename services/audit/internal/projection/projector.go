package projection

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

const (
	// batchInterval is the pause between two batches. A batch is sent sooner if it is full or a reader is waiting for it.
	batchInterval = time.Second
	// busyBatchInterval replaces batchInterval after a batch of at least busyBatchBytes. Each insert creates a part in
	// ClickHouse, and fewer, larger parts take less merging.
	busyBatchInterval = 3 * time.Second
	busyBatchBytes    = 2 << 20
	// maxBatchBytes limits the total size of the commits in one batch.
	maxBatchBytes = 16 << 20
	// encodeChunkBytes is the size of the commits whose rows are encoded in one step while a batch fills.
	encodeChunkBytes = 128 << 10
	// readAheadCommits limits the commits that have been read from the log and are not yet in a batch.
	readAheadCommits = 8

	// minRetryInterval and maxRetryInterval bound the backoff between attempts while ClickHouse fails.
	minRetryInterval = 50 * time.Millisecond
	maxRetryInterval = time.Second
	// dropRetryTimeout limits how long a requested rebuild retries dropping the tables, since ClickHouse may be starting.
	dropRetryTimeout = 3 * outageGrace
)

// Config is what a Projector needs.
type Config struct {
	Log *journal.Journal
	// Conn comes from Connect, and signs in as the user that owns the database.
	Conn clickhouse.Conn
	// OverHTTP is set unless Conn uses the native protocol.
	OverHTTP bool
	// RegistryAt returns a private copy of the registry's state as it was at a position.
	RegistryAt func(ctx context.Context, position uint64) (*catalog.Catalog, error)
	// Engine is the embedded ClickHouse, or nil for an external server.
	Engine Engine
	// LostEventsDir is where the events that ClickHouse has and the log does not are saved before a rebuild.
	LostEventsDir string
}

// Engine is a ClickHouse that this process runs. Package chengine implements it.
type Engine interface {
	// Err returns the reason that the engine cannot run, or nil if none is known.
	Err() error
	// Starts returns how many times the engine has been started.
	Starts() uint64
	// Discard deletes all of the engine's data and restarts it.
	Discard(context.Context) error
	// GuardReads gives the engine Projector.BeginRead, for analysts' queries that do not pass through Remit's API.
	GuardReads(begin func(context.Context) (confirm func() error, err error))
}

// Projector keeps ClickHouse up to date with the log. Its methods are safe for concurrent use, but only one call of Run
// may be active at a time.
type Projector struct {
	Config
	*status
	store store

	// checked identifies the run of the server that was last found to match the log. It is nil if a check is needed.
	checked atomic.Pointer[serverMark]
	// rebuildRequests carries, for each call of Rebuild, the channel that receives the result of dropping the tables.
	rebuildRequests chan chan<- error
	// checkRequests is signalled when a query has failed in a way that suggests damaged files.
	checkRequests chan struct{}

	// Only Run uses the fields below.

	// failedOpens counts the consecutive unexplained failures to open the embedded engine's tables.
	failedOpens int
	// lastForeignRebuild is when ClickHouse was last emptied because it held events that the log does not.
	lastForeignRebuild time.Time
}

// New returns a Projector. It does not need ClickHouse to be up.
func New(config Config) *Projector {
	p := &Projector{
		Config:          config,
		store:           store{conn: config.Conn, overHTTP: config.OverHTTP, embedded: config.Engine != nil},
		rebuildRequests: make(chan chan<- error, 1),
		checkRequests:   make(chan struct{}, 1),
	}
	p.status = newStatus(p.isChecked)
	if p.Engine != nil {
		p.engineErr = p.Engine.Err
		p.Engine.GuardReads(p.BeginRead)
	}
	return p
}

// Rebuild asks Run to drop the tables and project the log from its start. It returns once the tables have been dropped.
func (p *Projector) Rebuild(ctx context.Context) (err error) {
	dropped := make(chan error, 1)
	select {
	case p.rebuildRequests <- dropped:
	default:
		return api.CodeConflict.Problemf("a rebuild is being started already")
	}
	select {
	case err = <-dropped:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return Unavailable(err.Error())
	}
	return nil
}

// Run projects the log until the context ends. It retries every failure and always returns nil: while ClickHouse is down
// the events wait in the log, and decisions must go on.
func (p *Projector) Run(ctx context.Context) error {
	defer p.checked.Store(nil) // Another instance may write from now on.
	retries := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(minRetryInterval), backoff.WithMaxInterval(maxRetryInterval), backoff.WithMaxElapsedTime(0))
	onFailure := func(err error, _ time.Duration) {
		if p.isDamage(err) {
			p.checked.Store(nil)
		}
		p.recordFailure(err)
	}
	_ = backoff.RetryNotify(func() error { return p.project(ctx) }, backoff.WithContext(retries, ctx), onFailure)
	return nil
}

// project runs resume until it fails, and interrupts it to drop the tables whenever a rebuild is requested.
func (p *Projector) project(ctx context.Context) error {
	for {
		resumeCtx, stop := context.WithCancel(ctx)
		failed := make(chan error, 1)
		go func() { failed <- p.resume(resumeCtx) }()
		select {
		case err := <-failed:
			stop()
			return err
		case dropped := <-p.rebuildRequests:
			stop()
			<-failed
			dropped <- p.dropForRebuild(ctx)
		}
	}
}

// dropForRebuild blocks readers, clears any outage, and drops the tables.
func (p *Projector) dropForRebuild(ctx context.Context) error {
	p.checked.Store(nil)
	p.blockReadsUntil(journal.Forever)
	p.setPosition(0)
	retries := backoff.NewExponentialBackOff(backoff.WithInitialInterval(minRetryInterval), backoff.WithMaxElapsedTime(dropRetryTimeout))
	return backoff.Retry(func() error { return p.store.drop(ctx) }, backoff.WithContext(retries, ctx))
}

// resume projects the log from ClickHouse's stored progress, until something fails. Readers are blocked until the
// projection reaches what was the end of the log when it resumed.
func (p *Projector) resume(ctx context.Context) error {
	p.blockReadsUntil(journal.Forever)
	at, err := p.open(ctx)
	if err != nil {
		return err
	}
	end, err := p.Log.Last(ctx, journal.Everything)
	if err != nil {
		return err
	}
	registry, err := p.registryAtProgress(ctx, at)
	if err != nil {
		return err
	}
	if err := p.rewriteKeys(ctx, registry); err != nil {
		return err
	}
	p.blockReadsUntil(end)

	commits := make(chan *events.Commit, readAheadCommits)
	batches := make(chan *insertBatch) // Unbuffered, so one batch fills while one is sent, and no more exist.
	timer := time.NewTimer(batchInterval)
	defer timer.Stop()
	source := &batcher{status: p.status, store: p.store, commits: commits, due: timer.C, registry: registry, position: at.position}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.recheck(ctx) })
	group.Go(func() error { return p.Log.ReadInto(ctx, at.position+1, journal.Forever, commits) })
	group.Go(func() error { return source.run(ctx, batches) })
	group.Go(func() error { return p.sendBatches(ctx, batches, at, end, timer) })
	return group.Wait()
}

// registryAtProgress returns the registry as it was at the stored progress, after checking that this log has that commit.
func (p *Projector) registryAtProgress(ctx context.Context, at progress) (*catalog.Catalog, error) {
	if at.position == 0 {
		return catalog.New(), nil
	}
	if err := p.checkProgress(ctx, at); err != nil {
		p.checked.Store(nil)
		return nil, err
	}
	return p.RegistryAt(ctx, at.position)
}

// rewriteKeys inserts a row for every key in memory. Writing them again is simpler than checking them.
func (p *Projector) rewriteKeys(ctx context.Context, registry *catalog.Catalog) error {
	keys := p.store.newInsertBatch(ctx)
	defer keys.close()
	keys.addKeys(registry, registry.KeysAfter("")...)
	return keys.send()
}

// sendBatches sends each batch, and then sets the timer for the next. It creates the views only on reaching the position
// viewsAt, so that during a rebuild even a query sent straight to ClickHouse gets an error and not a partial answer.
func (p *Projector) sendBatches(
	ctx context.Context, batches <-chan *insertBatch, at progress, viewsAt uint64, timer *time.Timer,
) (err error) {
	for next := range batches {
		at, err = p.sendBatch(ctx, next, at)
		if err != nil {
			return err
		}
		if at.position >= viewsAt {
			if err := p.store.createViews(ctx); err != nil {
				return err
			}
			viewsAt = journal.Forever
		}
		p.setPosition(at.position)
		if next.bytes >= busyBatchBytes {
			timer.Reset(busyBatchInterval)
		} else {
			timer.Reset(batchInterval)
		}
	}
	return nil
}

// sendBatch stores a batch, closes it, and returns the new progress. It reads the stored progress even for an empty
// batch, so that an idle projector notices a ClickHouse that is down, has restarted or has been emptied.
func (p *Projector) sendBatch(ctx context.Context, next *insertBatch, at progress) (progress, error) {
	defer next.close()
	if err := p.confirmServer(ctx, p.checked.Load()); err != nil {
		return at, err
	}
	stored, err := p.store.readProgress(ctx)
	if err != nil {
		return at, err
	}
	if stored != at {
		p.checked.Store(nil)
		return at, errors.New("its progress was changed from outside")
	}
	if next.lastCommit == nil {
		return at, nil
	}
	if err := next.send(); err != nil {
		return at, err
	}
	at = next.advance(at)
	return at, p.store.writeProgress(ctx, at)
}

// batcher groups the log's commits into batches.
type batcher struct {
	status  *status
	store   store
	commits <-chan *events.Commit
	// due fires when the batch that is filling should be sent.
	due <-chan time.Time
	// registry is the registry's state at position, which is that of the last commit added to a batch.
	registry *catalog.Catalog
	position uint64
}

// run delivers batches until something fails, and then closes the channel. The receiver must close each batch.
func (b *batcher) run(ctx context.Context, batches chan<- *insertBatch) error {
	defer close(batches)
	for {
		next := b.store.newInsertBatch(ctx)
		if err := b.fill(ctx, next); err != nil {
			next.close()
			return err
		}
		select {
		case batches <- next:
		case <-ctx.Done():
			next.close()
			return ctx.Err()
		}
	}
}

// fill adds commits to a batch until it is due, is full, or has all that a reader is waiting for.
func (b *batcher) fill(ctx context.Context, next *insertBatch) error {
	for next.bytes < maxBatchBytes && !b.status.takeAwaited(b.position) {
		select {
		case commit := <-b.commits:
			b.position = commit.Position
			if err := next.addAndEncode(commit, b.registry); err != nil {
				return err
			}
		case <-b.status.readerWaiting:
		case <-b.due:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Package projection copies the log into ClickHouse, and says how far that has come.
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
	// batchInterval is the rest between two batches, unless one is full or a reader is waiting for it.
	// After a batch of busyBatchBytes it is busyBatchInterval, since fewer and larger parts take less merging.
	batchInterval, busyBatchInterval = time.Second, 3 * time.Second
	busyBatchBytes                   = 2 << 20
	// maxBatchBytes bounds the commits in one batch, and packBytes those whose rows are encoded at a time.
	maxBatchBytes, packBytes = 16 << 20, 128 << 10
	// A projection that is further behind than farBehind encodes a batch at once, on all cores, with one row for each call.
	farBehind = time.Minute
)

// Config is what a Projector needs.
type Config struct {
	Log *journal.Journal
	// Conn owns the database, and is from Connect with the same DSN.
	Conn clickhouse.Conn
	DSN  string
	// RegistryAt returns a copy of the registry as it was at a position.
	RegistryAt func(ctx context.Context, position uint64) (*catalog.Catalog, error)
	// Engine is set if ClickHouse is the embedded one.
	Engine Engine
	// LostEventsDir is where the events that ClickHouse has and the log does not are saved before a rebuild.
	LostEventsDir string
}

// Engine is a ClickHouse that this process runs.
type Engine interface {
	// Fault says why it is not running, or returns nil.
	Fault() error
	// Starts is how often it has been started.
	Starts() uint64
	// Discard has it start again without any of its files.
	Discard(context.Context) error
	// GuardReads gives it Projector.BeginRead, for the queries that reach it without passing through Remit's API.
	GuardReads(begin func(context.Context) (confirm func() error, err error))
}

// Projector keeps no place of its own: ClickHouse says how far it has come.
type Projector struct {
	Config
	*status
	warehouse warehouse
	// rebuilds takes a channel, on which it is told once all has been dropped.
	rebuilds chan chan<- error
	// checked is the server that was last found to match the log, or nil if it must be checked again.
	checked atomic.Pointer[serverMark]

	// suspected is signalled when a query has failed as it would on damaged files.
	suspected chan struct{}

	// Only Run uses these.
	failedOpens     int
	replacedForeign time.Time
}

// New does not need ClickHouse to be up.
func New(config Config) *Projector {
	p := &Projector{
		Config: config, warehouse: warehouse{conn: config.Conn, embedded: config.Engine != nil},
		rebuilds: make(chan chan<- error, 1), suspected: make(chan struct{}, 1),
	}
	p.status = newStatus(p.isChecked)
	if p.Engine != nil {
		p.explain = p.Engine.Fault
		p.Engine.GuardReads(p.BeginRead)
	}
	return p
}

// Rebuild starts again from the start of the log, and returns once the tables have been dropped.
func (p *Projector) Rebuild(ctx context.Context) (err error) {
	dropped := make(chan error, 1)
	select {
	case p.rebuilds <- dropped:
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

// Run never fails: while ClickHouse is away, the log keeps all that it has yet to be given.
func (p *Projector) Run(ctx context.Context) error {
	defer p.checked.Store(nil) // another instance may write from now on
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.RetryNotify(func() error { return p.project(ctx) }, backoff.WithContext(pauses, ctx),
		func(err error, _ time.Duration) {
			if _, damaged := p.asDamage(err); damaged {
				p.checked.Store(nil)
			}
			p.failed(err)
		})
	return nil
}

// project goes on from where ClickHouse stands, and from the start of the log whenever a rebuild is asked for.
func (p *Projector) project(ctx context.Context) error {
	for {
		resuming, stop := context.WithCancel(ctx)
		failed := make(chan error, 1)
		go func() { failed <- p.resume(resuming) }()
		select {
		case err := <-failed:
			stop()
			return err
		case dropped := <-p.rebuilds:
			stop()
			<-failed
			p.checked.Store(nil)
			p.holdReadsUntil(journal.Forever)
			p.reached(0)
			// ClickHouse may only be starting.
			dropped <- backoff.Retry(func() error { return p.warehouse.drop(ctx) },
				backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(3*outageGrace)), ctx))
		}
	}
}

// resume projects from where ClickHouse stands, until something fails.
func (p *Projector) resume(ctx context.Context) error {
	p.holdReadsUntil(journal.Forever)
	at, err := p.open(ctx)
	if err != nil {
		return err
	}
	end, err := p.Log.Last(ctx, journal.Everything)
	if err != nil {
		return err
	}
	registry, err := p.startAt(ctx, at)
	if err != nil {
		return err
	}
	// The keys are few, so they are written anew instead of being checked.
	all := p.warehouse.newShipment(ctx)
	all.addKeys(registry, registry.KeysAfter("")...)
	err = all.send()
	if all.close(); err != nil {
		return err
	}
	p.holdReadsUntil(end)
	commits := make(chan *events.Commit, 8)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.recheck(ctx) })
	group.Go(func() error { return p.Log.ReadInto(ctx, at.position+1, journal.Forever, commits) })
	group.Go(func() error { return p.writeBatches(ctx, at, end, registry, commits) })
	return group.Wait()
}

// startAt returns the registry as it was at a place, after checking that the place is in this log.
func (p *Projector) startAt(ctx context.Context, at progress) (*catalog.Catalog, error) {
	if at.position == 0 {
		return catalog.New(), nil
	}
	if err := p.checkProgress(ctx, at); err != nil {
		p.checked.Store(nil)
		return nil, err
	}
	return p.RegistryAt(ctx, at.position)
}

// writeBatches gathers each batch while the one before is sent. It creates the views on reaching a position,
// so that during a rebuild even those who query ClickHouse directly get an error, and not a part of the answer.
func (p *Projector) writeBatches(ctx context.Context, at progress, viewsAt uint64, registry *catalog.Catalog, commits <-chan *events.Commit) error {
	gathered, position, due := make(chan *shipment), at.position, time.NewTimer(batchInterval)
	defer due.Stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(gathered)
		for {
			next := p.warehouse.newShipment(ctx)
			if err := p.gather(ctx, next, &position, due.C, registry, commits); err != nil {
				next.close()
				return err
			}
			select {
			case gathered <- next:
			case <-ctx.Done():
				next.close()
				return ctx.Err()
			}
		}
	})
	group.Go(func() error {
		for next := range gathered {
			if err := p.send(ctx, next, &at); err != nil {
				return err
			}
			if at.position >= viewsAt {
				if err := p.warehouse.createViews(ctx); err != nil {
					return err
				}
				viewsAt = journal.Forever
			}
			p.reached(at.position)
			if next.bytes >= busyBatchBytes {
				due.Reset(busyBatchInterval)
			} else {
				due.Reset(batchInterval)
			}
		}
		return nil
	})
	return group.Wait()
}

// send asks where ClickHouse stands even when there is nothing to write, so that one that is down, restarted or emptied is noticed.
func (p *Projector) send(ctx context.Context, next *shipment, at *progress) error {
	defer next.close()
	if err := p.confirmServer(ctx, p.checked.Load()); err != nil {
		return err
	}
	stored, err := p.warehouse.progress(ctx)
	if err != nil {
		return err
	}
	if stored != *at {
		p.checked.Store(nil)
		return errors.New("its progress was changed from outside")
	}
	if next.last != nil {
		reached := next.advance(*at)
		if err := next.send(); err != nil {
			return err
		}
		if err := next.sendProgress(reached); err != nil {
			return err
		}
		*at = reached
	}
	return nil
}

// gather fills a batch until it is due, is full, or has all that a reader is waiting for.
func (p *Projector) gather(
	ctx context.Context, next *shipment, position *uint64, due <-chan time.Time, registry *catalog.Catalog, commits <-chan *events.Commit,
) (err error) {
	for err == nil && next.bytes < maxBatchBytes && !p.takeAwaited(*position) {
		select {
		case commit := <-commits:
			if *position, err = commit.Position, next.add(commit, registry); err == nil && next.bytes-next.taken >= packBytes && !next.isFarBehind() {
				err = next.packFinished()
			}
		case <-p.asked:
		case <-due:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (b *batch) isFarBehind() bool { return b.last != nil && time.Since(b.last.Time) >= farBehind }

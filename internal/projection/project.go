// Package projection copies the log into ClickHouse, and says how far that has come.
package projection

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/journal"
)

const (
	// batchInterval is the rest between two batches, unless one is full or a reader is waiting for it.
	batchInterval = time.Second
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
	// ExplainOutage, if set, says why ClickHouse is not running, or returns nil.
	ExplainOutage func() error
}

// Projector keeps no place of its own: ClickHouse says how far it has come.
type Projector struct {
	Config
	*status
	warehouse warehouse
	// rebuilds takes a channel, on which it is told once all has been dropped.
	rebuilds chan chan<- error
}

// New does not need ClickHouse to be up.
func New(config Config) *Projector {
	return &Projector{config, newStatus(config.ExplainOutage), warehouse{config.Conn, strings.HasPrefix(config.DSN, "http")}, make(chan chan<- error, 1)}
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
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.RetryNotify(func() error { return p.project(ctx) }, backoff.WithContext(pauses, ctx),
		func(err error, _ time.Duration) { p.failed(err) })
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
			p.reached(0)
			// ClickHouse may only be starting.
			dropped <- backoff.Retry(func() error { return p.warehouse.drop(ctx) },
				backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(3*outageGrace)), ctx))
		}
	}
}

// resume projects from where ClickHouse stands, until something fails.
func (p *Projector) resume(ctx context.Context) error {
	if err := p.warehouse.migrate(ctx); err != nil {
		return err
	}
	at, err := p.warehouse.progress(ctx)
	if err != nil {
		return err
	}
	registry, err := p.startAt(ctx, at)
	if err != nil {
		return err
	}
	// A database from before their table has no keys.
	all := p.warehouse.newShipment(ctx)
	all.addKeys(registry, registry.KeysAfter("")...)
	err = all.send()
	if all.close(); err != nil {
		return err
	}
	commits := make(chan *events.Commit, 8)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.Log.ReadInto(ctx, at.position+1, journal.Forever, commits) })
	group.Go(func() error { return p.writeBatches(ctx, at, registry, commits) })
	return group.Wait()
}

// startAt returns the registry as it was at a place, after checking that the place is in this log.
func (p *Projector) startAt(ctx context.Context, at progress) (*catalog.Catalog, error) {
	if at.position == 0 {
		return catalog.New(), nil
	}
	end, endErr := p.Log.Last(ctx, journal.Everything)
	commit, commitErr := p.Log.At(ctx, min(at.position, end))
	if err := errors.Join(endErr, commitErr); err != nil {
		return nil, err
	}
	if commit.Hash.String() != at.hash {
		return nil, fmt.Errorf("its database holds a position %d that is not this log's: either it is another log's, "+
			"or this log has lost commits; run remit audit rebuild", at.position)
	}
	return p.RegistryAt(ctx, at.position)
}

// writeBatches gathers each batch while the one before is sent.
func (p *Projector) writeBatches(ctx context.Context, at progress, registry *catalog.Catalog, commits <-chan *events.Commit) error {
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
			due.Reset(batchInterval)
		}
		return nil
	})
	return group.Wait()
}

// send asks where ClickHouse stands even when there is nothing to write, so that one that is down or emptied is noticed.
func (p *Projector) send(ctx context.Context, next *shipment, at *progress) error {
	defer next.close()
	if stored, err := p.warehouse.progress(ctx); err != nil {
		return err
	} else if stored != *at {
		return errors.New("its progress was changed from outside")
	} else if err := next.send(); err != nil {
		return err
	} else if next.last != nil {
		*at = next.reaches()
	}
	p.reached(at.position)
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

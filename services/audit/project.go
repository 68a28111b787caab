package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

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

// projector copies the log into ClickHouse. It keeps no place of its own: ClickHouse says how far it has come.
type projector struct {
	log       *journal.Journal
	warehouse warehouse
	status    *status
	// registryAt returns a copy of the registry as it was at a position.
	registryAt func(ctx context.Context, position uint64) (*catalog.Catalog, error)
	// rebuilds takes a channel, on which it is told once all has been dropped.
	rebuilds chan chan<- error
}

// run never fails: while ClickHouse is away, the log keeps all that it has yet to be given.
func (p *projector) run(ctx context.Context) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.RetryNotify(func() error { return p.project(ctx) }, backoff.WithContext(pauses, ctx),
		func(err error, _ time.Duration) { p.status.failed(err) })
	return nil
}

// project goes on from where ClickHouse stands, and from the start of the log whenever a rebuild is asked for.
func (p *projector) project(ctx context.Context) error {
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
			p.status.reached(0)
			// ClickHouse may only be starting.
			dropped <- backoff.Retry(func() error { return p.warehouse.drop(ctx) },
				backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(3*outageGrace)), ctx))
		}
	}
}

// resume projects from where ClickHouse stands, until something fails.
func (p *projector) resume(ctx context.Context) error {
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
	group.Go(func() error { return p.log.ReadInto(ctx, at.position+1, journal.Forever, commits) })
	group.Go(func() error { return p.writeBatches(ctx, at, registry, commits) })
	return group.Wait()
}

// startAt returns the registry as it was at a place, after checking that the place is in this log.
func (p *projector) startAt(ctx context.Context, at progress) (*catalog.Catalog, error) {
	if at.position == 0 {
		return catalog.New(), nil
	}
	end, endErr := p.log.Last(ctx, journal.Everything)
	commit, commitErr := p.log.At(ctx, min(at.position, end))
	if err := errors.Join(endErr, commitErr); err != nil {
		return nil, err
	}
	if commit.Hash.String() != at.hash {
		return nil, fmt.Errorf("its database holds a position %d that is not this log's: either it is another log's, "+
			"or this log has lost commits; run remit audit rebuild", at.position)
	}
	return p.registryAt(ctx, at.position)
}

// writeBatches gathers each batch while the one before is sent.
func (p *projector) writeBatches(ctx context.Context, at progress, registry *catalog.Catalog, commits <-chan *events.Commit) error {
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
func (p *projector) send(ctx context.Context, next *shipment, at *progress) error {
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
	p.status.reached(at.position)
	return nil
}

// gather fills a batch until it is due, is full, or has all that a reader is waiting for.
func (p *projector) gather(
	ctx context.Context, next *shipment, position *uint64, due <-chan time.Time, registry *catalog.Catalog, commits <-chan *events.Commit,
) (err error) {
	for err == nil && next.bytes < maxBatchBytes && !p.status.takeAwaited(*position) {
		select {
		case commit := <-commits:
			if *position, err = commit.Position, next.add(commit, registry); err == nil && next.bytes-next.taken >= packBytes && !next.isFarBehind() {
				err = next.packFinished()
			}
		case <-p.status.asked:
		case <-due:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (b *batch) isFarBehind() bool { return b.last != nil && time.Since(b.last.Time) >= farBehind }

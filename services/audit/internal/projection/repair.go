package projection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

const (
	// recheckInterval is how often a projection is checked while it is in use.
	recheckInterval = 24 * time.Hour
	// restsPerCheck is how much longer than a check the pause after it is, so that failing queries cannot keep ClickHouse checking.
	restsPerCheck = 20
	// foreignInterval is the least time between two rebuilds over events that the log does not have,
	// so that two copies of a Remit which share a database do not keep emptying it.
	foreignInterval = 10 * time.Minute
	// maxFailedOpens is how often in a row the embedded engine may fail on its files, as by crashing, before they are discarded.
	maxFailedOpens = 3
)

// open returns where the projection stands, once its tables have been checked and are of this version.
// If they do not match the log it empties them, and returns an error so that it is called again.
func (p *Projector) open(ctx context.Context) (progress, error) {
	server := p.markServer()
	if err := p.Conn.Ping(ctx); err != nil {
		return progress{}, err
	}
	if last := p.checked.Load(); last != nil && p.confirmServer(ctx, last) == nil {
		return p.warehouse.progress(ctx)
	}
	at, err := p.check(ctx)
	if err == nil {
		at, err = p.warehouse.upgrade(ctx, at)
	}
	if err != nil {
		return at, p.repair(ctx, err)
	}
	p.failedOpens = 0
	p.checked.Store(server)
	return at, nil
}

// repair empties ClickHouse if a failure to open it calls for that. It always returns an error.
func (p *Projector) repair(ctx context.Context, failure error) error {
	found, mismatched := errors.AsType[*mismatch](failure)
	_, ofLog := errors.AsType[logError](failure)
	switch {
	case ctx.Err() != nil || ofLog:
		return failure
	case !mismatched && (p.Engine == nil || hasCode(failure, transientCodes...)):
		return failure
	case !mismatched:
		p.failedOpens++
		if p.failedOpens < maxFailedOpens {
			return failure
		}
	case found.foreign && p.Engine == nil:
		if err := p.checkOwnership(ctx); err != nil {
			return fmt.Errorf("%w: %w", failure, err)
		}
	}
	if err := p.saveLostEvents(ctx); err != nil {
		return fmt.Errorf("%w, and its events could not be saved: %w; to rebuild without them, run remit audit rebuild", failure, err)
	}
	slog.Warn("ClickHouse does not match the log, and is being rebuilt from it", "cause", failure)
	if err := p.empty(ctx); err != nil {
		return fmt.Errorf("%w, and it cannot be emptied: %w", failure, err)
	}
	p.failedOpens = 0
	if mismatched && found.foreign {
		p.replacedForeign = time.Now()
	}
	return fmt.Errorf("it is being rebuilt, since %w", failure)
}

// checkOwnership keeps a Remit that was given another's DSN from emptying that one's database. A log that was cut short still starts as it did.
func (p *Projector) checkOwnership(ctx context.Context) error {
	_, sameStart, err := p.lastEventUpTo(ctx, 1)
	switch {
	case err != nil:
		return err
	case !sameStart:
		return errors.New("the database is another log's; correct clickhouse_dsn, or run remit audit rebuild to replace it")
	case time.Since(p.replacedForeign) < foreignInterval:
		return errors.New("a copy of this Remit may be writing to the same database; stop it, and run remit audit rebuild")
	default:
		return nil
	}
}

// empty discards all files of the embedded engine, since it cannot drop a table whose definition is damaged.
func (p *Projector) empty(ctx context.Context) error {
	if p.Engine != nil {
		return p.Engine.Discard(ctx)
	}
	return p.warehouse.drop(ctx)
}

// suspect asks for a check after a statement has failed.
func (p *Projector) suspect() {
	select {
	case p.suspected <- struct{}{}:
	default:
	}
}

// recheck returns once the projection no longer matches the log. Reads and writes go on while it looks.
func (p *Projector) recheck(ctx context.Context) error {
	ticks := time.Tick(recheckInterval)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		case <-p.suspected:
		}
		start := time.Now()
		_, err := p.check(ctx)
		if _, mismatched := errors.AsType[*mismatch](err); mismatched {
			p.checked.Store(nil)
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(restsPerCheck * time.Since(start)):
		}
	}
}

package projection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/schemas"
)

const (
	// recheckInterval is how often the projection is checked while it is in use.
	recheckInterval = 24 * time.Hour
	// checkCooldownFactor times the duration of a check is the pause after it, so that a stream of failing queries cannot
	// keep ClickHouse busy with checks.
	checkCooldownFactor = 20
	// minForeignRebuildInterval is the shortest time between two rebuilds that are caused by events the log does not
	// have. It keeps two copies of one installation that share a database from emptying it in turn.
	minForeignRebuildInterval = 10 * time.Minute
	// maxFailedOpens is how many times in a row the embedded engine may fail to open its tables for an unknown reason,
	// such as a crash on a damaged file, before its data is discarded.
	maxFailedOpens = 3
)

// open returns the stored progress, once the tables have been checked and migrated. If they do not match the log, it
// empties them and returns an error, so that the next attempt starts from nothing. The check is skipped if this run of
// the server has already passed it.
func (p *Projector) open(ctx context.Context) (progress, error) {
	server := p.markServer()
	if err := p.Conn.Ping(ctx); err != nil {
		return progress{}, err
	}
	if p.confirmServer(ctx, p.checked.Load()) == nil {
		return p.store.readProgress(ctx)
	}
	if err := p.checkAndMigrate(ctx); err != nil {
		return progress{}, p.repair(ctx, p.asMismatch(err))
	}
	p.failedOpens = 0
	p.checked.Store(server)
	return p.store.readProgress(ctx)
}

// checkAndMigrate returns nil once the tables match the log and are at this release's version.
func (p *Projector) checkAndMigrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// The version is read first, because the check would take a newer release's tables for damaged ones.
	version, err := p.store.readVersion(ctx)
	if err != nil {
		return err
	}
	// It would take half-migrated tables for damaged ones too, so an upgrade that has begun is finished before the check.
	if version.isUpgrading() {
		version, err = p.store.migrate(ctx, version, schemas.Migrations())
		if err != nil {
			return err
		}
	}
	if err := p.check(ctx); err != nil {
		if isMismatch(err) && p.versionChangedSince(ctx, version) {
			return errors.New("another instance is migrating it")
		}
		return err
	}
	if _, err := p.store.migrate(ctx, version, schemas.Migrations()); err != nil {
		return err
	}
	return p.store.checkInsertColumns(ctx)
}

// versionChangedSince reports whether another instance has begun an upgrade since a version was read.
func (p *Projector) versionChangedSince(ctx context.Context, before schemaVersion) bool {
	now, err := p.store.readVersion(ctx)
	if _, isNewer := errors.AsType[*newerSchemaError](err); isNewer {
		return true
	}
	return err == nil && now != before
}

// repair empties ClickHouse if the failure to open it calls for a rebuild. It always returns an error, which says what
// failed and what was done about it.
func (p *Projector) repair(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return failure
	}
	mismatch, _ := errors.AsType[*mismatchError](failure)
	if mismatch == nil {
		if !p.mayBeEngineDamage(failure) {
			return failure
		}
		p.failedOpens++
		if p.failedOpens < maxFailedOpens {
			return failure
		}
	}
	isForeign := mismatch != nil && mismatch.foreign
	if isForeign && p.Engine == nil {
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
	if isForeign {
		p.lastForeignRebuild = time.Now()
	}
	return fmt.Errorf("it is being rebuilt, since %w", failure)
}

// mayBeEngineDamage reports whether a failure that the check did not explain could come from the embedded engine's files.
func (p *Projector) mayBeEngineDamage(failure error) bool {
	_, isLogFailure := errors.AsType[logReadError](failure)
	_, isNewerSchema := errors.AsType[*newerSchemaError](failure)
	return p.Engine != nil && !isLogFailure && !isNewerSchema && !hasCode(failure, transientCodes...)
}

// checkOwnership returns an error unless an external database may be emptied of events that the log does not have. It
// keeps an installation that was given another's DSN from emptying that one's database. The first commit tells the two
// cases apart: a log that has only lost its tail still starts as it did.
func (p *Projector) checkOwnership(ctx context.Context) error {
	_, sameStart, err := p.lastEventUpTo(ctx, 1)
	switch {
	case err != nil:
		return err
	case !sameStart:
		return errors.New("the database is another log's; correct clickhouse_dsn, or run remit audit rebuild to replace it")
	case time.Since(p.lastForeignRebuild) < minForeignRebuildInterval:
		return errors.New("a copy of this Remit may be writing to the same database; stop it, and run remit audit rebuild")
	default:
		return nil
	}
}

// empty removes the projection. For the embedded engine it deletes all files, because ClickHouse cannot drop a table
// whose definition is damaged.
func (p *Projector) empty(ctx context.Context) error {
	if p.Engine != nil {
		return p.Engine.Discard(ctx)
	}
	return p.store.drop(ctx)
}

// requestCheck asks recheck for a check, without waiting for it.
func (p *Projector) requestCheck() {
	select {
	case p.checkRequests <- struct{}{}:
	default:
	}
}

// recheck checks the projection periodically and on request, while reads and writes go on. It returns when it finds a
// mismatch, which makes the projector open the tables again and repair them.
func (p *Projector) recheck(ctx context.Context) error {
	ticks := time.Tick(recheckInterval)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		case <-p.checkRequests:
		}
		start := time.Now()
		if err := p.check(ctx); isMismatch(err) {
			p.checked.Store(nil)
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(checkCooldownFactor * time.Since(start)):
		}
	}
}

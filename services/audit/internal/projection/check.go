package projection

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// checkTimeout limits one check, which reads every file of the projection.
const checkTimeout = 30 * time.Minute

// mismatchError says why ClickHouse's contents must be discarded and rebuilt. In its cause, "it" is ClickHouse.
type mismatchError struct {
	cause string
	// foreign is true if ClickHouse holds events that the log does not.
	foreign bool
}

func (m *mismatchError) Error() string { return m.cause }

func mismatchf(format string, args ...any) error {
	return &mismatchError{cause: fmt.Sprintf(format, args...)}
}

func notInLog(position uint64) error {
	return &mismatchError{cause: fmt.Sprintf("its position %d is not this log's", position), foreign: true}
}

// logReadError is a failure to read the log. It says nothing about ClickHouse, so it never leads to a rebuild.
type logReadError struct{ error }

// asMismatch turns an error that points to damage into a *mismatchError, and returns any other error as it is.
func (p *Projector) asMismatch(err error) error {
	if p.isDamage(err) {
		return mismatchf("it cannot be read: %.300s", exceptionOf(err).Message)
	}
	return err
}

func isMismatch(err error) bool {
	_, is := errors.AsType[*mismatchError](err)
	return is
}

// check returns nil if ClickHouse holds everything that the log gives up to the stored progress, and nothing from
// another log. A database without tables passes too. The error is a *mismatchError if the contents must be rebuilt.
func (p *Projector) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return p.asMismatch(p.runChecks(ctx))
}

func (p *Projector) runChecks(ctx context.Context) error {
	definitions, err := p.store.definitions(ctx)
	if err != nil || definitions == "" {
		return err
	}
	// This comes first, so that another log's rows are never taken for damage and deleted.
	if err := p.checkLastEvent(ctx); err != nil {
		return err
	}
	if !strings.Contains(definitions, "progress.layout") {
		return mismatchf("it has no record of what it should hold")
	}
	at, err := p.store.readProgress(ctx)
	if err != nil {
		return err
	}
	if at.layout != layoutOf(definitions) {
		return mismatchf("its tables are not defined as they were")
	}
	if err := p.checkProgress(ctx, at); err != nil {
		return err
	}
	if err := p.store.checkCounts(ctx, at); err != nil {
		return err
	}
	if err := p.store.checkFiles(ctx, projectedTables()...); err != nil {
		return err
	}
	return p.store.checkPartColumns(ctx)
}

// checkProgress verifies that the last commit projected is in this log.
func (p *Projector) checkProgress(ctx context.Context, at progress) error {
	if at.position == 0 {
		return nil
	}
	commit, err := p.commitAt(ctx, at.position)
	if err != nil {
		return err
	}
	if commit == nil || commit.Hash.String() != at.hash {
		return notInLog(at.position)
	}
	return nil
}

// checkLastEvent verifies that ClickHouse's last event is in this log. A crash can leave rows beyond the stored progress,
// and a log that has been restored from a backup may no longer have their events.
func (p *Projector) checkLastEvent(ctx context.Context) error {
	position, inLog, err := p.lastEventUpTo(ctx, journal.Forever)
	if err == nil && !inLog {
		return notInLog(position)
	}
	return err
}

// lastEventUpTo returns the position of ClickHouse's last event at or before a position, and whether the log has the same
// event there. If ClickHouse has no such event, nothing disagrees with the log, and inLog is true.
func (p *Projector) lastEventUpTo(ctx context.Context, last uint64) (position uint64, inLog bool, err error) {
	var (
		ordinal  uint16
		millis   int64
		id, data string
	)
	err = p.Conn.QueryRow(ctx, `SELECT position, ordinal, toUnixTimestamp64Milli(time), id, data FROM remit.event_rows
		WHERE position <= ? ORDER BY position DESC, ordinal DESC LIMIT 1`, last).Scan(&position, &ordinal, &millis, &id, &data)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, true, nil
	}
	if err != nil {
		return 0, false, err
	}
	commit, err := p.commitAt(ctx, position)
	if err != nil || commit == nil {
		return position, false, err
	}
	logged, err := commit.Events()
	if err != nil {
		return position, false, logReadError{err}
	}
	if int(ordinal) >= len(logged) {
		return position, false, nil
	}
	event := logged[ordinal]
	inLog = event.ID == id && event.Time.UnixMilli() == millis && bytes.Equal(commit.StoredData(int(ordinal)), []byte(data))
	return position, inLog, nil
}

// commitAt returns nil for a position that the log does not have.
func (p *Projector) commitAt(ctx context.Context, position uint64) (*events.Commit, error) {
	end, err := p.Log.Last(ctx, journal.Everything)
	if err != nil {
		return nil, logReadError{err}
	}
	if position == 0 || position > end {
		return nil, nil
	}
	commit, err := p.Log.At(ctx, position)
	if err != nil {
		return nil, logReadError{err}
	}
	return commit, nil
}

// checkCounts verifies that each table holds as many events as the progress says. When ClickHouse starts it detaches any
// broken part and answers without it, so only counting shows such a loss. key_rows is not counted, because it is written
// again whenever the projection resumes.
func (s store) checkCounts(ctx context.Context, at progress) error {
	// Each query returns the number of events up to a position, and the table's last position.
	const (
		countEventRows = "SELECT countIf(position <= ?), max(position) FROM remit.%s FINAL"
		countCallRows  = `SELECT sum(arrayCount(place -> bitShiftRight(place, 16) <= ?, arrayDistinct(places))),
			bitShiftRight(max(arrayMax(places)), 16) FROM remit.%s FINAL`
	)
	// event_rows is written first, so it is counted last. Then no table can be ahead of it, even while a batch is being
	// sent.
	tables := []struct {
		name, query string
		want        uint64
	}{
		{"call_rows", countCallRows, at.counts.calls},
		{"approval_rows", countEventRows, at.counts.approvals},
		{"payment_rows", countEventRows, at.counts.payments},
		{"event_rows", countEventRows, at.counts.events},
	}
	var furthest uint64
	for _, table := range tables {
		var count, last uint64
		if err := s.conn.QueryRow(ctx, fmt.Sprintf(table.query, table.name), at.position).Scan(&count, &last); err != nil {
			return err
		}
		if count != table.want {
			return mismatchf("%s has %d of the %d events that the log gave it", table.name, count, table.want)
		}
		if table.name == "event_rows" && last < furthest {
			return mismatchf("it has rows of position %d without their events", furthest)
		}
		furthest = max(furthest, last)
	}
	return nil
}

// checkFiles has ClickHouse compare every file of the tables with its checksum. An ordinary query does not verify the
// indexes by which it skips rows, so a damaged index would silently hide them.
func (s store) checkFiles(ctx context.Context, tables ...string) error {
	for _, table := range tables {
		var intact uint8
		query := "CHECK TABLE remit." + table + " SETTINGS check_query_single_value_result = 1, max_threads = 1"
		err := s.conn.QueryRow(ctx, query).Scan(&intact)
		if hasCode(err, codeNotImplemented, codeAccessDenied) {
			continue // A hosted service may not offer CHECK TABLE.
		}
		if err != nil {
			return err
		}
		if intact != 1 {
			return mismatchf("a file of %s does not match its checksum", table)
		}
	}
	return nil
}

// checkPartColumns verifies each part's list of columns, which has no checksum. A column whose name is damaged in that
// list would read as empty.
func (s store) checkPartColumns(ctx context.Context) error {
	const query = `SELECT count() FROM system.parts_columns
		WHERE database = 'remit' AND has(?, table) AND active AND NOT startsWith(column, '_')
		AND (table, column, type) NOT IN (SELECT table, name, type FROM system.columns WHERE database = 'remit')`
	var unknown uint64
	err := s.conn.QueryRow(ctx, query, projectedTables()).Scan(&unknown)
	if hasCode(err, codeAccessDenied) {
		return nil // An external server may not let Remit's user read this system table.
	}
	if err != nil {
		return err
	}
	if unknown > 0 {
		return mismatchf("a part has a column that its table does not")
	}
	return nil
}

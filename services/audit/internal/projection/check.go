package projection

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/schemas"
)

// checkTimeout bounds one check, which reads every file of the projection.
const checkTimeout = 30 * time.Minute

// mismatch says why what ClickHouse holds must be thrown away.
type mismatch struct {
	cause string
	// foreign is set if it holds events that the log does not.
	foreign bool
}

func (m *mismatch) Error() string { return m.cause }

func mismatchf(format string, args ...any) error {
	return &mismatch{cause: fmt.Sprintf(format, args...)}
}

func notInLog(position uint64) error {
	return &mismatch{cause: fmt.Sprintf("its position %d is not this log's", position), foreign: true}
}

// logError is a failure to read the log, which says nothing about ClickHouse.
type logError struct{ error }

// check returns where the projection stands, or a *mismatch unless ClickHouse holds all that the log gives up to there, and nothing else.
// ClickHouse sets a broken part aside as it starts and answers without it, so only counting shows such a loss.
func (p *Projector) check(ctx context.Context) (at progress, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	defer func() {
		if exception, damaged := p.asDamage(err); damaged {
			err = mismatchf("it cannot be read: %.300s", exception.Message)
		}
	}()
	definitions, err := p.warehouse.definitions(ctx)
	if err != nil || definitions == "" {
		return at, err
	}
	// This comes first, so that another log's rows are never taken for mere damage.
	if err := p.checkLastEvent(ctx); err != nil {
		return at, err
	}
	if !strings.Contains(definitions, "progress.layout") {
		return at, mismatchf("it has no record of what it should hold")
	}
	if at, err = p.warehouse.progress(ctx); err != nil {
		return at, err
	}
	if at.layout != layoutOf(definitions) {
		return at, mismatchf("its tables are not defined as they were")
	}
	for _, step := range []func(context.Context, progress) error{p.checkProgress, p.warehouse.checkCounts, p.warehouse.checkFiles, p.warehouse.checkColumns} {
		if err := step(ctx, at); err != nil {
			return at, err
		}
	}
	return at, nil
}

// checkProgress makes sure that the last commit projected is this log's.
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

// checkLastEvent covers rows beyond the progress, which a crash leaves, and which a restored log may no longer have.
func (p *Projector) checkLastEvent(ctx context.Context) error {
	position, inLog, err := p.lastEventUpTo(ctx, journal.Forever)
	if err == nil && !inLog {
		return notInLog(position)
	}
	return err
}

// lastEventUpTo finds ClickHouse's last event up to a position, and reports whether the log has it too. Without one, it reports true.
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
	} else if err != nil {
		return 0, false, err
	}
	commit, err := p.commitAt(ctx, position)
	if err != nil || commit == nil {
		return position, false, err
	}
	logged, err := commit.Events()
	if err != nil {
		return position, false, logError{err}
	}
	if int(ordinal) >= len(logged) {
		return position, false, nil
	}
	event := logged[ordinal]
	return position, event.ID == id && event.Time.UnixMilli() == millis && bytes.Equal(commit.StoredData(int(ordinal)), []byte(data)), nil
}

// commitAt returns nil for a position that the log does not have.
func (p *Projector) commitAt(ctx context.Context, position uint64) (*events.Commit, error) {
	end, err := p.Log.Last(ctx, journal.Everything)
	if err != nil {
		return nil, logError{err}
	}
	if position == 0 || position > end {
		return nil, nil
	}
	commit, err := p.Log.At(ctx, position)
	if err != nil {
		return nil, logError{err}
	}
	return commit, nil
}

func allTables() []string { return append([]string{"progress"}, schemas.TenantTables...) }

// definitions describes the tables, or is "" if there are none. On an outside server it has only their columns,
// since the operator may tune the rest, and a new release may print it differently.
func (w warehouse) definitions(ctx context.Context) (description string, err error) {
	lines := "SELECT concat(table, '.', name, ' ', type) AS line FROM system.columns WHERE database = 'remit' AND has(@tables, table)"
	if w.embedded {
		lines += " UNION ALL SELECT create_table_query FROM system.tables WHERE database = 'remit' AND has(@tables, name)"
	}
	query := "SELECT arrayStringConcat(arraySort(groupArray(line)), ';') FROM (" + lines + ")"
	err = w.conn.QueryRow(ctx, query, clickhouse.Named("tables", allTables())).Scan(&description)
	return description, err
}

func layoutOf(definitions string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(definitions)))
}

// checkFiles has ClickHouse compare each file with its checksum. A query does not do that for the indexes by which it skips rows.
func (w warehouse) checkFiles(ctx context.Context, _ progress) error {
	for _, table := range allTables() {
		var intact uint8
		err := w.conn.QueryRow(ctx, "CHECK TABLE remit."+table+" SETTINGS check_query_single_value_result = 1, max_threads = 1").Scan(&intact)
		switch {
		case hasCode(err, codeNotImplemented, codeAccessDenied): // a hosted service may keep this to itself
		case err != nil:
			return err
		case intact != 1:
			return mismatchf("a file of %s does not match its checksum", table)
		}
	}
	return nil
}

// checkColumns covers each part's list of columns, which has no checksum. A column whose name is damaged there would read as empty.
func (w warehouse) checkColumns(ctx context.Context, _ progress) error {
	var unknown uint64
	err := w.conn.QueryRow(ctx, `SELECT count() FROM system.parts_columns
		WHERE database = 'remit' AND has(?, table) AND active AND NOT startsWith(column, '_')
		AND (table, column, type) NOT IN (SELECT table, name, type FROM system.columns WHERE database = 'remit')`, allTables()).Scan(&unknown)
	switch {
	case hasCode(err, codeAccessDenied):
		return nil
	case err == nil && unknown > 0:
		return mismatchf("a part has a column that its table does not")
	default:
		return err
	}
}

// checkCounts leaves out key_rows, which is written anew whenever the projection resumes.
func (w warehouse) checkCounts(ctx context.Context, at progress) error {
	const (
		ofEvents = "SELECT countIf(position <= ?), max(position) FROM remit.%s FINAL"
		ofCalls  = "SELECT sum(arrayCount(place -> bitShiftRight(place, 16) <= ?, arrayDistinct(places))), bitShiftRight(max(arrayMax(places)), 16) FROM remit.%s FINAL"
	)
	var lastPosition uint64
	// The events are written first, so they are counted last. Then no table can be ahead of them, even while a batch is written.
	for _, each := range []struct {
		table, query string
		want         uint64
	}{
		{"call_rows", ofCalls, at.counts.calls}, {"approval_rows", ofEvents, at.counts.approvals},
		{"payment_rows", ofEvents, at.counts.payments}, {"event_rows", ofEvents, at.counts.events},
	} {
		var count, last uint64
		if err := w.conn.QueryRow(ctx, fmt.Sprintf(each.query, each.table), at.position).Scan(&count, &last); err != nil {
			return err
		}
		if count != each.want {
			return mismatchf("%s has %d of the %d events that the log gave it", each.table, count, each.want)
		}
		if each.table == "event_rows" && last < lastPosition {
			return mismatchf("it has rows of position %d without their events", lastPosition)
		}
		lastPosition = max(lastPosition, last)
	}
	return nil
}

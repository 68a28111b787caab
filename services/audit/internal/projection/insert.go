package projection

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

const (
	// batchTimeout limits the life of an insertBatch: filling it, waiting for the batch before it, and sending it.
	batchTimeout = 3 * statementTimeout
	// catchUpLag is the age of a commit from which the projection counts as catching up, as it does in a rebuild. It then
	// encodes each batch in one step and on all cores, which also gives each call one row instead of several.
	catchUpLag = time.Minute
)

// withInsertSettings returns a context for the inserts of one batch. The settings are explicit because servers differ in
// their defaults.
func withInsertSettings(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		// Rows must be stored by the time that they are acknowledged.
		"async_insert": 0,
		// Rows that were lost or deleted are sent again, and the server must not skip them as a repeated insert. A random
		// token prevents that; newer servers ignore insert_deduplicate.
		"insert_deduplication_token": rand.Text(),
		// Few rows of a batch merge with each other, and looking for them takes a third of an insert's time.
		"optimize_on_insert": 0,
	}))
}

// insertBatch is a batch together with the INSERT statements that carry its rows, one for each table. Each statement
// may hold a connection from its first row until it is sent, so an insertBatch must be closed.
type insertBatch struct {
	batch
	store  store
	ctx    context.Context
	cancel context.CancelFunc
	// inserts holds the encoded rows, in the order of batch.tables. An entry is nil until its table has a row.
	inserts [tableCount]insert
}

func (s store) newInsertBatch(ctx context.Context) *insertBatch {
	ctx, cancel := context.WithTimeout(withInsertSettings(ctx), batchTimeout)
	return &insertBatch{store: s, ctx: ctx, cancel: cancel}
}

// addAndEncode adds a commit, and encodes the rows so far if enough have accumulated. Encoding in small steps never takes
// a core from decisions for long, and lets the garbage collector free the events early.
func (b *insertBatch) addAndEncode(commit *events.Commit, registry *catalog.Catalog) error {
	if err := b.add(commit, registry); err != nil {
		return err
	}
	if b.bytes-b.takenBytes < encodeChunkBytes || b.isCatchingUp() {
		return nil
	}
	return b.encodeFinished()
}

func (b *insertBatch) isCatchingUp() bool {
	return b.lastCommit != nil && time.Since(b.lastCommit.Time) >= catchUpLag
}

// encodeFinished encodes all rows except those of calls that the ledger has yet to answer.
func (b *insertBatch) encodeFinished() error {
	for i, rows := range b.takeFinished().tables() {
		if err := b.encode(i, rows); err != nil {
			return err
		}
	}
	return nil
}

// encode appends rows to the insert with the given index, which it prepares on first use.
func (b *insertBatch) encode(index int, rows tableRows) error {
	if rows.count == 0 {
		return nil
	}
	if b.inserts[index] == nil {
		prepared, err := b.store.newInsert(b.ctx, insertStatement(rows.table, rows.columns))
		if err != nil {
			return err
		}
		b.inserts[index] = prepared
	}
	var values []any
	for i := range rows.count {
		values = rows.appendValues(i, values[:0])
		if err := b.inserts[index].Append(values...); err != nil {
			return err
		}
	}
	return nil
}

// insertStatement puts the list of columns on one line, because the driver parses it.
func insertStatement(table, columns string) string {
	return fmt.Sprintf("INSERT INTO remit.%s (%s)", table, strings.Join(strings.Fields(columns), " "))
}

// send encodes the remaining rows and stores them all. The events are stored before any other table's rows. After a
// crash, the last row of event_rows therefore shows which log the rows beyond the stored progress came from.
func (b *insertBatch) send() error {
	tables := b.tables()
	var group errgroup.Group
	if !b.isCatchingUp() {
		group.SetLimit(1) // Leave the other cores to decisions.
	}
	sendEvents := sync.OnceValue(func() error {
		if err := b.encode(eventTable, tables[eventTable]); err != nil {
			return err
		}
		return b.sendTable(eventTable)
	})
	group.Go(sendEvents)
	for i := eventTable + 1; i < tableCount; i++ {
		group.Go(func() error {
			if err := b.encode(i, tables[i]); err != nil {
				return err
			}
			if err := sendEvents(); err != nil {
				return err
			}
			return b.sendTable(i)
		})
	}
	return group.Wait()
}

func (b *insertBatch) sendTable(index int) error {
	if b.inserts[index] == nil {
		return nil
	}
	return b.inserts[index].Send()
}

// close releases the batch's connections, and abandons any rows that were not sent.
func (b *insertBatch) close() {
	b.cancel()
	for _, insert := range b.inserts {
		if insert != nil {
			_ = insert.Close()
		}
	}
}

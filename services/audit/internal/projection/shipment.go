package projection

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"
)

// insertSettings are for one shipment. Servers differ in their defaults.
func insertSettings() clickhouse.Settings {
	return clickhouse.Settings{
		// Rows must be stored when they are acknowledged.
		"async_insert": 0,
		// Rows that were lost or deleted are sent again, and must not be skipped for that. Newer servers ignore insert_deduplicate.
		"insert_deduplication_token": rand.Text(),
		// A batch has few rows to merge with each other, and looking for them takes a third of an insert's time.
		"optimize_on_insert": 0,
	}
}

// shipment is a batch on its way to ClickHouse, in one insert for each table. It must be closed.
type shipment struct {
	batch
	to     warehouse
	ctx    context.Context
	cancel context.CancelFunc
	// inserts holds the rows that have left the batch, in the order of its tables.
	inserts [tableCount]driver.Batch
}

func (w warehouse) newShipment(ctx context.Context) *shipment {
	s := &shipment{to: w}
	s.ctx, s.cancel = context.WithTimeout(clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings())), 3*writeTimeout)
	return s
}

// packFinished encodes all rows but those of calls that the ledger is about to answer. Done a little at a time,
// that takes no core from decisions for long, and leaves the garbage collector few events to look at.
func (s *shipment) packFinished() error {
	for i, rows := range s.takeFinished().tables() {
		if err := s.pack(&s.inserts[i], rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *shipment) pack(into *driver.Batch, all table) (err error) {
	if all.rows > 0 && *into == nil {
		*into, err = s.to.conn.PrepareBatch(s.ctx, fmt.Sprintf("INSERT INTO remit.%s (%s)", all.name, strings.Join(strings.Fields(all.columns), " ")))
	}
	var values []any
	for i := 0; i < all.rows && err == nil; i++ {
		values = all.values(i, values[:0])
		err = (*into).Append(values...)
	}
	return err
}

func (s *shipment) sendTable(into *driver.Batch, rest table) error {
	if err := s.pack(into, rest); err != nil || *into == nil {
		return err
	}
	return (*into).Send()
}

// send stores the rows. The events go first, so that the last of them shows whose rows a crash has left in the other tables.
func (s *shipment) send() error {
	all := s.tables()
	var tables errgroup.Group
	if !s.isFarBehind() {
		tables.SetLimit(1) // which leaves decisions a core
	}
	sendEvents := sync.OnceValue(func() error { return s.sendTable(&s.inserts[0], all[0]) })
	tables.Go(sendEvents)
	for i := 1; i < len(all); i++ {
		tables.Go(func() error {
			if err := s.pack(&s.inserts[i], all[i]); err != nil {
				return err
			}
			if err := sendEvents(); err != nil {
				return err
			}
			return s.sendTable(&s.inserts[i], table{})
		})
	}
	return tables.Wait()
}

// sendProgress must follow the rows that it counts.
func (s *shipment) sendProgress(at progress) error {
	return s.sendTable(new(driver.Batch), progressTable(at))
}

func (s *shipment) close() {
	s.cancel()
	for _, open := range s.inserts {
		if open != nil {
			_ = open.Close()
		}
	}
}

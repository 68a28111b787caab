package projection

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

var errUnchecked = errors.New("it is being checked against the log; try again")

// serverMark tells the server that was checked from one that has started since, and may have lost parts in doing so.
type serverMark struct {
	time time.Time
	// starts is how often the embedded engine had started.
	starts uint64
}

func (p *Projector) markServer() *serverMark {
	mark := &serverMark{time: time.Now()}
	if p.Engine != nil {
		mark.starts = p.Engine.Starts()
	}
	return mark
}

// confirmServer fails unless the server has been running since the mark was made.
func (p *Projector) confirmServer(ctx context.Context, mark *serverMark) error {
	if mark == nil {
		return errUnchecked
	}
	if p.Engine != nil {
		if p.Engine.Starts() != mark.starts {
			return errUnchecked
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var seconds uint32
	elapsed := time.Since(mark.time)
	if err := p.Conn.QueryRow(ctx, "SELECT uptime()").Scan(&seconds); err != nil {
		return err
	}
	if time.Duration(seconds+1)*time.Second < elapsed {
		p.checked.CompareAndSwap(mark, nil)
		return errUnchecked
	}
	return nil
}

// isChecked needs no I/O, so it knows only of the embedded engine's restarts.
func (p *Projector) isChecked() bool {
	mark := p.checked.Load()
	return mark != nil && (p.Engine == nil || p.Engine.Starts() == mark.starts)
}

// BeginRead waits until ClickHouse has been checked and has caught up. The reader then starts its query, and calls confirm
// before it uses any of the answer. That fails if ClickHouse has been restarted or emptied in between.
func (p *Projector) BeginRead(ctx context.Context) (confirm func() error, err error) {
	if err := p.Await(ctx, 0); err != nil {
		return nil, err
	}
	mark := p.checked.Load()
	return func() error {
		if err := p.confirmServer(ctx, mark); err != nil {
			return err
		}
		if p.checked.Load() != mark || !p.isReadable() {
			return errUnchecked
		}
		return nil
	}, nil
}

// Reader runs queries that are answered from a whole projection, or fail.
type Reader struct {
	conn      clickhouse.Conn
	projector *Projector
}

// NewReader takes over a connection, which should not be the projector's own: readers could then keep it from writing.
func (p *Projector) NewReader(conn clickhouse.Conn) Reader { return Reader{conn, p} }

// Query is for Remit's own SQL.
func (r Reader) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	rows, err := guardRead(ctx, r.projector, func() (driver.Rows, error) { return r.conn.Query(ctx, query, args...) })
	if _, damaged := r.projector.asDamage(err); damaged {
		r.projector.suspect()
	}
	return rows, err
}

// QueryFormat is for an analyst's SQL.
func (r Reader) QueryFormat(ctx context.Context, format, query string) (io.ReadCloser, error) {
	result, err := guardRead(ctx, r.projector, func() (io.ReadCloser, error) { return r.conn.QueryFormat(ctx, format, query) })
	if hasCode(err, damageCodes...) {
		r.projector.suspect()
	}
	return result, err
}

// Close closes the connection.
func (r Reader) Close() error { return r.conn.Close() }

// guardRead asks once more if ClickHouse was restarted or emptied under the query.
func guardRead[Answer io.Closer](ctx context.Context, p *Projector, ask func() (Answer, error)) (none Answer, err error) {
	for range 2 {
		confirm, err := p.BeginRead(ctx)
		if err != nil {
			return none, err
		}
		answer, askErr := ask()
		err = confirm()
		if err == nil {
			return answer, askErr
		}
		if askErr == nil {
			_ = answer.Close()
		}
		if !errors.Is(err, errUnchecked) {
			return none, err
		}
	}
	return none, errUnchecked
}

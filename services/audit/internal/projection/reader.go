package projection

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// maxReadAttempts limits how many times a query is run if ClickHouse restarts or is emptied while it runs.
const maxReadAttempts = 2

// errUnchecked means that ClickHouse has not been checked against the log since it last started or was emptied.
var errUnchecked = errors.New("it is being checked against the log; try again")

// serverMark identifies one run of the ClickHouse server. A check holds only for the run in which it was made, because
// the server detaches broken parts when it starts.
type serverMark struct {
	// time is when the mark was made. An external server's uptime is compared with it.
	time time.Time
	// starts is how many times the embedded engine had been started.
	starts uint64
}

func (p *Projector) markServer() *serverMark {
	mark := &serverMark{time: time.Now()}
	if p.Engine != nil {
		mark.starts = p.Engine.Starts()
	}
	return mark
}

// confirmServer returns errUnchecked if the mark is nil, or if the server has restarted since it was made.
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
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	elapsed := time.Since(mark.time)
	var uptimeSeconds uint32
	if err := p.Conn.QueryRow(ctx, "SELECT uptime()").Scan(&uptimeSeconds); err != nil {
		return err
	}
	// The uptime is rounded down to whole seconds.
	if time.Duration(uptimeSeconds+1)*time.Second < elapsed {
		p.checked.CompareAndSwap(mark, nil)
		return errUnchecked
	}
	return nil
}

// isChecked reports whether the last check still holds. It does no I/O, so it misses a restart of an external server,
// which confirmServer detects.
func (p *Projector) isChecked() bool {
	mark := p.checked.Load()
	return mark != nil && (p.Engine == nil || p.Engine.Starts() == mark.starts)
}

// BeginRead waits until ClickHouse has been checked and has caught up. The caller then starts its query, and calls
// confirm before it uses any of the answer. confirm fails if ClickHouse has been restarted or emptied in between.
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

// Reader runs queries that either see a complete projection or fail.
type Reader struct {
	conn      clickhouse.Conn
	projector *Projector
}

// NewReader returns a Reader that owns conn. That should not be the projector's own pool, or readers could take all of
// its connections and keep it from writing.
func (p *Projector) NewReader(conn clickhouse.Conn) Reader {
	return Reader{conn: conn, projector: p}
}

// Query runs one of Remit's own queries. A failure that suggests damage triggers a check.
func (r Reader) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	rows, err := guardRead(ctx, r.projector, func() (driver.Rows, error) { return r.conn.Query(ctx, query, args...) })
	if r.projector.isDamage(err) {
		r.projector.requestCheck()
	}
	return rows, err
}

// QueryFormat runs an analyst's query, and returns the result in one of ClickHouse's output formats. The query may simply
// be wrong, so only damageCodes trigger a check.
func (r Reader) QueryFormat(ctx context.Context, format, query string) (io.ReadCloser, error) {
	result, err := guardRead(ctx, r.projector, func() (io.ReadCloser, error) { return r.conn.QueryFormat(ctx, format, query) })
	if hasCode(err, damageCodes...) {
		r.projector.requestCheck()
	}
	return result, err
}

// Close closes the Reader's connections.
func (r Reader) Close() error { return r.conn.Close() }

// guardRead runs a query between BeginRead and its confirmation, and retries if ClickHouse was restarted or emptied.
func guardRead[Result io.Closer](ctx context.Context, p *Projector, query func() (Result, error)) (Result, error) {
	var none Result
	for range maxReadAttempts {
		confirm, err := p.BeginRead(ctx)
		if err != nil {
			return none, err
		}
		result, queryErr := query()
		err = confirm()
		if err == nil {
			return result, queryErr
		}
		if queryErr == nil {
			_ = result.Close()
		}
		if !errors.Is(err, errUnchecked) {
			return none, err
		}
	}
	return none, errUnchecked
}

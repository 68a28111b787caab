package chengine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// AnalystUser can read every tenant's rows in the remit database, and can do nothing else.
	AnalystUser = "analyst"
	// writerUser owns the remit database.
	writerUser = "remit"
	// definerUser is the user with whose rights the views read the tables. Nobody signs in as it.
	definerUser = "views"
)

const (
	// pollInterval is the pause between two attempts while waiting for the child.
	pollInterval = 50 * time.Millisecond
	// discardTimeout limits how long Discard waits for the data to be removed.
	discardTimeout = 30 * time.Second
)

// readGuard waits until the projection may be read. The confirm function that it returns fails if the projection has
// become incomplete since then.
type readGuard = func(context.Context) (confirm func() error, err error)

// Engine is an embedded ClickHouse. Its methods are safe for concurrent use.
type Engine struct {
	// library is the path of libchdb.so, and dir the folder for the engine's configuration and data.
	library, dir string
	// address is the private loopback address that the child listens on. It stays the same across restarts.
	address string

	// analystPassword is the one that AnalystUser gives to AnalystHandler. The child does not know it.
	analystPassword string
	// writerPassword and readerPassword are those that the child accepts: the first for writerUser, and the second for
	// all analysts. They are random in each process and never shown, so an analyst cannot bypass the handler.
	writerPassword, readerPassword string

	// mu guards queues. It is also held while the child restarts to learn of a new analyst, which makes other analysts
	// wait.
	mu sync.Mutex
	// queues has a queue for each analyst user that the child is known to accept.
	queues map[string]*queue
	// tenantSlots is the semaphore that all tenants' analysts share.
	tenantSlots chan struct{}
	readGuard   atomic.Pointer[readGuard]

	// stopChild kills the current child, after which Run starts another.
	stopChild atomic.Pointer[context.CancelFunc]
	starts    atomic.Uint64
	// startErr is why the child keeps failing to start, or nil.
	startErr atomic.Pointer[error]
	// discardPending makes the next start remove the data first.
	discardPending atomic.Bool
}

// New prepares an engine that keeps its files in dir. It starts nothing, and the library need not exist yet.
func New(library, dir, analystPassword string) (*Engine, error) {
	address, addressErr := freeLoopbackAddress()
	library, libraryErr := filepath.Abs(library)
	dir, dirErr := filepath.Abs(dir)
	if err := errors.Join(addressErr, libraryErr, dirErr); err != nil {
		return nil, err
	}
	return &Engine{
		library:         library,
		dir:             dir,
		address:         address,
		analystPassword: analystPassword,
		writerPassword:  rand.Text(),
		readerPassword:  rand.Text(),
		queues:          map[string]*queue{AnalystUser: newQueue(analystLimits, nil)},
		tenantSlots:     make(chan struct{}, maxTenantQueries),
	}, nil
}

func freeLoopbackAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// WriterDSN returns a DSN for the user that owns the remit database.
func (e *Engine) WriterDSN() string { return e.dsn(writerUser, e.writerPassword) }

// AnalystDSN returns a DSN for AnalystUser. It bypasses AnalystHandler, so it is for Remit's own use only.
func (e *Engine) AnalystDSN() string { return e.dsn(AnalystUser, e.readerPassword) }

func (e *Engine) dsn(user, password string) string {
	return (&url.URL{Scheme: "http", Host: e.address, User: url.UserPassword(user, password)}).String()
}

// Err returns the reason that the engine cannot run, or nil if none is known. The message is meant to follow
// "ClickHouse is unavailable: ".
func (e *Engine) Err() error {
	if _, err := os.Stat(e.library); err != nil {
		return fmt.Errorf("its engine is not installed at %s; run scripts/install-clickhouse in Remit's source, or set clickhouse_dsn", e.library)
	}
	if err := e.startErr.Load(); err != nil {
		return *err
	}
	return nil
}

// Starts returns how many times the child has been started.
func (e *Engine) Starts() uint64 { return e.starts.Load() }

// GuardReads makes each analyst's query wait for begin, and lets its answer through only if confirm then succeeds. Until
// GuardReads has been called, AnalystHandler runs no query.
func (e *Engine) GuardReads(begin func(context.Context) (confirm func() error, err error)) {
	e.readGuard.Store(&begin)
}

func (e *Engine) beginRead(ctx context.Context) (confirm func() error, err error) {
	begin := e.readGuard.Load()
	if begin == nil {
		return nil, errNotRunning
	}
	return (*begin)(ctx)
}

// Discard restarts the child without its data. It returns once the data is gone, which is before the new child answers.
func (e *Engine) Discard(ctx context.Context) error {
	e.discardPending.Store(true)
	e.restart()
	polls := backoff.WithMaxRetries(backoff.NewConstantBackOff(pollInterval), uint64(discardTimeout/pollInterval))
	return backoff.Retry(func() error {
		if e.discardPending.Load() {
			return errors.New("its files could not be removed")
		}
		return nil
	}, backoff.WithContext(polls, ctx))
}

// restart kills the child, if there is one. Run then starts another.
func (e *Engine) restart() {
	if stop := e.stopChild.Load(); stop != nil {
		(*stop)()
	}
}

// awaitUser polls the child, and reports whether it answered an analyst user before the context ended.
func (e *Engine) awaitUser(ctx context.Context, user string) bool {
	polls := backoff.WithContext(backoff.NewConstantBackOff(pollInterval), ctx)
	return backoff.Retry(func() error { return e.pingAs(ctx, user) }, polls) == nil
}

// pingAs runs a trivial query as an analyst user.
func (e *Engine) pingAs(ctx context.Context, user string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.dsn(user, e.readerPassword), strings.NewReader("SELECT 1"))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the engine answered %s", response.Status)
	}
	return nil
}

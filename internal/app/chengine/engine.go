// Package chengine runs a real ClickHouse beside Remit: its in-process build, chDB, serving HTTP from a child process.
package chengine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// AnalystUser can read the remit database, and do nothing else.
const AnalystUser = "analyst"

// The writer owns the database. The views read the tables as the definer, as whom nobody signs in.
const writerUser, definerUser = "remit", "views"

// startTimeout is how long the engine may take to load its files.
const startTimeout = 5 * time.Minute

// Engine is the child process and what is needed to reach it. It listens on a private loopback port.
type Engine struct {
	library, dir, address string
	// analystPassword is checked by AnalystHandler. The engine knows only the other two, which are new in each process,
	// so an analyst cannot go round the handler.
	analystPassword, writerPassword, readerPassword string
	fault                                           atomic.Pointer[error]

	// mu guards queues, and holds analysts back while the child is restarted for one of them.
	mu            sync.Mutex
	queues        map[string]*queue
	tenantQueries chan struct{}
	stopChild     atomic.Pointer[context.CancelFunc]

	starts atomic.Uint64
	// discard has the next start remove the data first.
	discard   atomic.Bool
	readGuard atomic.Pointer[func(context.Context) (confirm func() error, err error)]
}

// New prepares an engine that keeps its data in dir.
func New(library, dir, analystPassword string) (*Engine, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	e := &Engine{
		address: listener.Addr().String(), analystPassword: analystPassword, writerPassword: rand.Text(), readerPassword: rand.Text(),
		queues: map[string]*queue{AnalystUser: newQueue(analystLimits, nil)}, tenantQueries: make(chan struct{}, maxTenantQueries),
	}
	var libraryErr, dirErr error
	e.library, libraryErr = filepath.Abs(library)
	e.dir, dirErr = filepath.Abs(dir)
	return e, errors.Join(listener.Close(), libraryErr, dirErr)
}

// WriterDSN signs in as the user that owns the remit database.
func (e *Engine) WriterDSN() string { return e.dsn(writerUser, e.writerPassword) }

// AnalystDSN signs in as AnalystUser.
func (e *Engine) AnalystDSN() string { return e.dsn(AnalystUser, e.readerPassword) }

func (e *Engine) dsn(user, password string) string {
	return (&url.URL{Scheme: "http", Host: e.address, User: url.UserPassword(user, password)}).String()
}

// Fault says why the engine cannot run, if that is known.
func (e *Engine) Fault() error {
	if _, err := os.Stat(e.library); err != nil {
		return fmt.Errorf("its engine is not installed at %s; run %s, or set clickhouse_dsn", e.library, installCommand())
	}
	if fault := e.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Starts is how often the child has been started.
func (e *Engine) Starts() uint64 { return e.starts.Load() }

// GuardReads has analysts' queries wait for begin, and lets an answer through only if confirm then succeeds.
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

// Discard restarts the child without its data, and returns once that is removed.
func (e *Engine) Discard(ctx context.Context) error {
	e.discard.Store(true)
	e.restart()
	return backoff.Retry(func() error {
		if e.discard.Load() {
			return errors.New("its files could not be removed")
		}
		return nil
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(100*time.Millisecond), 300), ctx))
}

func (e *Engine) restart() {
	if stop := e.stopChild.Load(); stop != nil {
		(*stop)()
	}
}

// Run keeps the child running until the context ends. If the engine is not installed, it starts once it is.
func (e *Engine) Run(ctx context.Context) {
	// A start can fail a few times while the child of a killed parent still has the files.
	const excusedFailures = 2
	failures, discarded := 0, false
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error {
		if _, err := os.Stat(e.library); err != nil {
			return err
		}
		child, stop := context.WithCancel(ctx)
		defer stop()
		e.stopChild.Store(&stop)
		listened, err := e.runChild(child)
		if listened || child.Err() != nil {
			if child.Err() == nil {
				slog.Warn("restarting ClickHouse", "cause", err)
			}
			failures, discarded = 0, false
			pauses.Reset()
			return err
		}
		failures++
		switch {
		case failures <= excusedFailures:
		case !discarded && e.mayBeDamage(err):
			slog.Warn("ClickHouse does not start on its files, and is being rebuilt from the log", "cause", err)
			e.discard.Store(true)
			discarded = true
		default:
			e.fault.Store(&err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}

// mayBeDamage is false for a start that failed because of the library, the port, or another engine's lock.
func (e *Engine) mayBeDamage(failure error) bool {
	return !slices.ContainsFunc([]string{e.library, "Address already in use", "Cannot lock file"}, func(cause string) bool {
		return strings.Contains(failure.Error(), cause)
	})
}

// removeData moves the data aside first, so that a crash cannot leave a part of it in use.
func (e *Engine) removeData() error {
	discarded := filepath.Join(e.dir, "discarded")
	if err := os.RemoveAll(discarded); err != nil || !e.discard.Load() {
		return err
	}
	if err := os.Rename(filepath.Join(e.dir, "data"), discarded); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	e.discard.Store(false)
	return os.RemoveAll(discarded)
}

// runChild always returns an error, since the child never ends by design.
func (e *Engine) runChild(ctx context.Context) (listened bool, err error) {
	e.starts.Add(1)
	self, err := os.Executable()
	if err := errors.Join(err, e.removeData(), e.writeConfig()); err != nil {
		return false, err
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	_, port, _ := net.SplitHostPort(e.address)
	child := exec.CommandContext(ctx, self, childArgument, e.library, e.dir, port)
	child.Dir, child.Env = e.dir, []string{"HOME=" + e.dir, "TZ=UTC", "AWS_EC2_METADATA_DISABLED=true"} // none of Remit's secrets
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}                                              // Ctrl-C is for the parent, which still has rows to write
	var complaint firstBytes
	child.Stderr = &complaint
	lifeline, err := child.StdinPipe() // the child exits when this closes, as it does however the parent dies
	if err != nil {
		return false, err
	}
	defer lifeline.Close()
	var watching sync.WaitGroup
	watching.Go(func() {
		starting, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		if listened = e.awaitUser(starting, AnalystUser); listened {
			e.fault.Store(nil)
		} else {
			kill()
		}
	})
	status := child.Run()
	kill()
	watching.Wait()
	cause, _, _ := strings.Cut(strings.TrimSpace(string(complaint)), "\n")
	return listened, fmt.Errorf("its engine stopped (%w) %s", status, cause)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	const most = 400
	*b = append(*b, data[:min(len(data), most-len(*b))]...)
	return len(data), nil
}

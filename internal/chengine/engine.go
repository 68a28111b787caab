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
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// AnalystUser can read the remit database, and do nothing else.
const AnalystUser = "analyst"

const writerUser = "remit"

// Engine is the child process and what is needed to reach it. It listens on a private loopback port.
type Engine struct {
	library, dir, address           string
	writerPassword, analystPassword string
	fault                           atomic.Pointer[error]

	// mu holds analysts back while the child is restarted for one of them.
	mu        sync.Mutex
	stopChild atomic.Pointer[context.CancelFunc]
}

// New prepares an engine that keeps its data in dir.
func New(library, dir, analystPassword string) (*Engine, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	e := &Engine{address: listener.Addr().String(), writerPassword: rand.Text(), analystPassword: analystPassword}
	var libraryErr, dirErr error
	e.library, libraryErr = filepath.Abs(library)
	e.dir, dirErr = filepath.Abs(dir)
	return e, errors.Join(listener.Close(), libraryErr, dirErr)
}

// WriterDSN signs in as the user that owns the remit database.
func (e *Engine) WriterDSN() string { return e.dsn(writerUser, e.writerPassword) }

// AnalystDSN signs in as AnalystUser.
func (e *Engine) AnalystDSN() string { return e.dsn(AnalystUser, e.analystPassword) }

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

// Run keeps the child running until the context ends. If the engine is not installed, it starts once it is.
func (e *Engine) Run(ctx context.Context) {
	// A start can fail a few times while the child of a killed parent still has the files.
	const steady, excusedFailures = 2 * time.Second, 3
	failures := 0
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error {
		if _, err := os.Stat(e.library); err != nil {
			return err
		}
		recovered := time.AfterFunc(steady, func() { e.fault.Store(nil) })
		child, stop := context.WithCancel(ctx)
		defer stop()
		e.stopChild.Store(&stop)
		err := e.runChild(child)
		switch failures++; {
		case child.Err() != nil:
			failures = 0
			pauses.Reset()
		case !recovered.Stop():
			failures = 0
			pauses.Reset()
			slog.Warn("restarting ClickHouse", "cause", err)
		case failures > excusedFailures:
			e.fault.Store(&err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}

// runChild always returns an error, since the child never ends by design.
func (e *Engine) runChild(ctx context.Context) error {
	self, err := os.Executable()
	if err := errors.Join(err, e.writeConfig()); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(e.address)
	child := exec.CommandContext(ctx, self, childArgument, e.library, e.dir, port)
	child.Dir, child.Env = e.dir, []string{"HOME=" + e.dir, "TZ=UTC"} // none of Remit's secrets
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}           // Ctrl-C is for the parent, which still has rows to write
	var complaint firstBytes
	child.Stderr = &complaint
	lifeline, err := child.StdinPipe() // the child exits when this closes, as it does however the parent dies
	if err != nil {
		return err
	}
	defer lifeline.Close()
	status := child.Run()
	cause, _, _ := strings.Cut(strings.TrimSpace(string(complaint)), "\n")
	return fmt.Errorf("its engine stopped (%w) %s", status, cause)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	const most = 400
	*b = append(*b, data[:min(len(data), most-len(*b))]...)
	return len(data), nil
}

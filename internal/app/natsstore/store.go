// Package natsstore runs the embedded JetStream server that holds the log and the other streams when the settings name
// no external server. Package app opens it on the data folder. The server opens no port: its own process connects in
// memory, and `remit backup` connects through a Socket.
package natsstore

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/internal/transport/natsd"
)

const (
	// watchInterval is how often the disk's free space is checked.
	watchInterval = 200 * time.Millisecond
	// maxStoreBytes is larger than any disk. It replaces NATS's default limit, which is a share of the space that was
	// free at the start, and would keep NATS from using space that is freed later.
	maxStoreBytes = 1 << 60
)

// Store is a JetStream server that syncs every write.
//
// It survives a full disk. After one failed write NATS accepts no more on that stream, so the Store replaces the server
// as soon as there is space again. Connections made with natsd.Connect reconnect to the new server by themselves.
type Store struct {
	dir     string
	current atomic.Pointer[server.Server]
	// lowOnSpace is set if the disk had less than MinFreeBytes at the last check.
	lowOnSpace atomic.Bool
	// writeFailed is set from a write that failed for lack of space until the server has been replaced.
	writeFailed atomic.Bool

	stop    context.CancelFunc
	watcher sync.WaitGroup
}

// Open starts the server on a folder. It refuses a full disk, because NATS would then start without any stream that it
// could not recover.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := s.replaceServer(); err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.watcher.Go(func() { s.watch(ctx) })
	return s, nil
}

// Close stops the server, and waits until its files are closed.
func (s *Store) Close() {
	s.stop()
	s.watcher.Wait()
	natsd.Stop(s.current.Load())
}

// InProcessConn connects to the current server.
func (s *Store) InProcessConn() (net.Conn, error) { return s.current.Load().InProcessConn() }

// CheckSpace returns an error that wraps ErrFull while the disk has less than MinFreeBytes, and from a failed write
// until the server has been replaced. It does no I/O, so it can be called before every commit.
func (s *Store) CheckSpace() error {
	switch {
	case s.lowOnSpace.Load():
		return errLowOnSpace
	case s.writeFailed.Load():
		return errWriteFailed
	default:
		return nil
	}
}

// watch checks the free space until ctx ends, and replaces a server whose write has failed once there is space.
// It logs each change of state once.
func (s *Store) watch(ctx context.Context) {
	var wasFull bool
	var lastFailure string
	ticks := time.Tick(watchInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		s.lowOnSpace.Store(isLowOnSpace(s.dir))
		if err := s.CheckSpace(); err != nil && !wasFull {
			slog.Error("decisions stop until there is room", "cause", err, "folder", s.dir)
			wasFull = true
		}
		if s.writeFailed.Load() && !s.lowOnSpace.Load() {
			err := s.replaceServer()
			if err == nil {
				slog.Info("NATS has been restarted after a failed write")
			} else if err.Error() != lastFailure {
				slog.Error("NATS cannot be restarted yet", "cause", err)
				lastFailure = err.Error()
			}
		}
		if wasFull && s.CheckSpace() == nil {
			slog.Info("the log's disk has room again")
			wasFull = false
			lastFailure = ""
		}
	}
}

// replaceServer stops the current server, if there is one, and starts another. If the new server runs out of space
// while it recovers its streams, it is stopped before anybody can connect to it.
func (s *Store) replaceServer() error {
	if err := probeDisk(s.dir); err != nil {
		return err
	}
	if old := s.current.Load(); old != nil {
		natsd.Stop(old)
	}
	options := &server.Options{
		ServerName:        "remit",
		DontListen:        true,
		JetStream:         true,
		StoreDir:          s.dir,
		SyncAlways:        true,
		JetStreamMaxStore: maxStoreBytes,
	}
	var nextFailed atomic.Bool
	next, err := natsd.StartWithErrorLog(options, func(message string) {
		if !mentionsFullDisk(message) {
			slog.Warn("NATS: " + message)
			return
		}
		nextFailed.Store(true)
		s.writeFailed.Store(true)
	})
	if err != nil {
		return err
	}
	// The flag is cleared before nextFailed is read, so that a failure between the two steps is not lost.
	s.writeFailed.Store(false)
	if nextFailed.Load() {
		s.writeFailed.Store(true)
		natsd.Stop(next)
		return errWriteFailed
	}
	s.current.Store(next)
	return nil
}

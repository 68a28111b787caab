package natsd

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
)

const (
	// watchInterval is how often the disk is looked at.
	watchInterval = 200 * time.Millisecond
	// storeLimit is beyond any disk. NATS's own is a share of the space that was free when it started.
	storeLimit = 1 << 60
)

// Store is a JetStream server that syncs every write, and opens no port.
//
// It outlives a full disk. After a failed write NATS takes no other on that stream,
// so the Store replaces the server once there is room, and the connections of Connect find the new one by themselves.
type Store struct {
	dir     string
	current atomic.Pointer[server.Server]
	// short is whether the disk was below its Reserve at the last look, and broken whether the server awaits its replacement.
	short, broken atomic.Bool

	stop    context.CancelFunc
	watcher sync.WaitGroup
}

// OpenStore starts the server. It refuses a full disk, on which NATS would leave out a stream that it cannot recover.
func OpenStore(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := s.replaceServer(); err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watcher.Go(func() { s.watch(ctx) })
	return s, nil
}

// Close stops the server, and waits until its files are closed.
func (s *Store) Close() {
	s.stop()
	s.watcher.Wait()
	Stop(s.current.Load())
}

// InProcessConn connects to the current server.
func (s *Store) InProcessConn() (net.Conn, error) { return s.current.Load().InProcessConn() }

// Room returns an ErrFull while the disk has less than its Reserve, and from a failed write until the server has been replaced.
// It does no I/O.
func (s *Store) Room() error {
	switch {
	case s.short.Load():
		return errBelowReserve
	case s.broken.Load():
		return errWriteFailed
	default:
		return nil
	}
}

func (s *Store) watch(ctx context.Context) {
	var wasFull bool
	var lastFailure string
	for ticks := time.Tick(watchInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		s.short.Store(belowReserve(s.dir))
		if err := s.Room(); err != nil && !wasFull {
			slog.Error("decisions stop until there is room", "cause", err, "folder", s.dir)
			wasFull = true
		}
		if s.broken.Load() && !s.short.Load() {
			if err := s.replaceServer(); err == nil {
				slog.Info("NATS has been restarted after a failed write")
			} else if err.Error() != lastFailure {
				slog.Error("NATS cannot be restarted yet", "cause", err)
				lastFailure = err.Error()
			}
		}
		if wasFull && s.Room() == nil {
			slog.Info("the log's disk has room again")
			wasFull, lastFailure = false, ""
		}
	}
}

// replaceServer lets nobody connect to a server that ran out of room while it recovered its streams.
func (s *Store) replaceServer() error {
	if err := checkRoom(s.dir); err != nil {
		return err
	}
	if old := s.current.Load(); old != nil {
		Stop(old)
	}
	var failed atomic.Bool
	options := &server.Options{ServerName: "remit", DontListen: true, JetStream: true, StoreDir: s.dir, SyncAlways: true, JetStreamMaxStore: storeLimit}
	next, err := start(options, &logger{report: true, outOfRoom: func() {
		failed.Store(true)
		s.broken.Store(true)
	}})
	if err != nil {
		return err
	}
	s.broken.Store(false) // before failed is read, so that no failure falls between the two
	if failed.Load() {
		s.broken.Store(true)
		Stop(next)
		return errWriteFailed
	}
	s.current.Store(next)
	return nil
}

package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
)

const (
	// snapshotCheckInterval is how often the runner checks whether a snapshot is due.
	snapshotCheckInterval = 250 * time.Millisecond
	// After a snapshot, the next one waits for these multiples of the time that was spent on it, and of the time for
	// which decisions were paused. This keeps the cost of snapshots a small fraction however large the state is.
	delayPerWork, delayPerPause = 50, 500
	// maxPause is how long a capture may hold up decisions. A state that takes longer to capture is built a second time
	// in the background, and that copy is captured instead.
	maxPause = 150 * time.Millisecond
)

// Snapshots says where a state is stored between starts. The zero value stores none.
type Snapshots struct {
	Dir string
	// Every is the number of events read between snapshots. One is also taken when the service stops.
	Every int
}

// snapshotter holds a service's snapshot file and how long each step last took. It is nil if snapshots are off, and is
// not safe for concurrent use.
type snapshotter struct {
	service                         events.Service
	file                            *snapshot.File
	loadTime, captureTime, saveTime time.Duration
}

func newSnapshotter[S State](config Config[S]) *snapshotter {
	if config.Snapshots.Dir == "" {
		return nil
	}
	return &snapshotter{service: config.Service, file: snapshot.At(filepath.Join(config.Snapshots.Dir, string(config.Service)), new(cursor), config.New())}
}

// resume returns a generation loaded from the snapshot, or an empty one if the snapshot is missing, damaged or not of
// this log. It returns an *events.Damage if the snapshot has commits that the log has lost and no recovery has recorded
// that.
func (r *Runner[S]) resume(ctx context.Context, status *status) (*generation[S], error) {
	g, began := r.newGeneration(status), time.Now()
	if r.snapshotter == nil {
		return g, nil
	}
	switch mark, err := r.snapshotter.file.Load(&g.cursor, g.state); {
	case errors.Is(err, fs.ErrNotExist):
		return g, nil
	case err != nil:
		slog.Warn("a snapshot is thrown away, and the log is replayed", "service", r.config.Service, "cause", err)
	default:
		r.snapshotter.loadTime = time.Since(began)
		r.snapshotter.captureTime = r.snapshotter.loadTime // an estimate until the first capture
		if g.recovery == r.journal.Recovery() {
			g.resumed, err = true, r.journal.CheckHas(ctx, mark.Position, mark.Hash)
		} else {
			g.resumed, err = r.journal.Has(ctx, mark.Position, mark.Hash)
		}
		if err != nil {
			return nil, err
		}
		if g.resumed {
			g.recovery = r.journal.Recovery()
			slog.Debug("a snapshot was read", "service", r.config.Service, "position", g.readTo, "took", r.snapshotter.loadTime)
			return g, nil
		}
	}
	r.snapshotter.file.Discard()
	return r.newGeneration(status), nil
}

// save captures and writes a snapshot. Every decided event must have been read back, and nothing else may use the state.
func (g *generation[S]) save(s *snapshotter) {
	if s != nil {
		image := g.capture(s)
		s.save(image, g.mark())
	}
}

func (g *generation[S]) capture(s *snapshotter) snapshot.Image {
	began := time.Now()
	image := s.file.Capture(&g.cursor, g.state)
	s.captureTime = time.Since(began)
	g.unsaved = 0
	return image
}

func (g *generation[S]) mark() snapshot.Mark {
	return snapshot.Mark{Position: g.readTo, Hash: g.readHash}
}

// save writes an image. A failure is only logged, since it costs nothing but time at the next start.
func (s *snapshotter) save(image snapshot.Image, mark snapshot.Mark) {
	began := time.Now()
	if err := s.file.Save(image, mark); err != nil {
		slog.Warn("a snapshot could not be written", "service", s.service, "cause", err)
	}
	s.saveTime = time.Since(began)
	slog.Debug("a snapshot was taken", "service", s.service, "position", mark.Position, "capturing", s.captureTime, "writing", s.saveTime)
}

// saveSnapshots takes a snapshot whenever enough events have been read, until the context ends.
func (r *Runner[S]) saveSnapshots(ctx context.Context, g *generation[S]) error {
	for s, delay := r.snapshotter, snapshotCheckInterval; s != nil; {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil
		}
		delay = snapshotCheckInterval
		g.mu.Lock()
		switch {
		case g.ended || g.unsaved < r.config.Snapshots.Every || r.journal.Full():
			g.mu.Unlock()
		case s.captureTime <= maxPause:
			g.unlockAndSave(ctx, s)
			delay += delayPerPause*s.captureTime + delayPerWork*s.saveTime
		default:
			g.unsaved = 0
			g.mu.Unlock()
			r.buildAndSave(ctx, s)
			delay += delayPerWork * (s.loadTime + s.captureTime + s.saveTime)
		}
	}
	return nil
}

// buildAndSave builds a second copy of the state and saves that. It then returns the copy's memory to the system, which
// Go would otherwise take minutes to do.
func (r *Runner[S]) buildAndSave(ctx context.Context, s *snapshotter) {
	// Whatever stops this build also stops the state in use, which reports it.
	if second, err := r.build(ctx, new(status)); err == nil {
		second.save(s)
	}
	debug.FreeOSMemory()
}

// unlockAndSave captures the state in use and releases the lock. The image may include events that are still in flight,
// so it is saved only after they have been read back from the log.
func (g *generation[S]) unlockAndSave(ctx context.Context, s *snapshotter) {
	var mark snapshot.Mark
	image, decided := g.capture(s), g.decided
	if g.unlockAndWait(ctx, func() bool {
		mark = g.mark()
		return g.readBack >= decided
	}) == nil {
		s.save(image, mark)
	}
}

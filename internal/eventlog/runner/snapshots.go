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
	snapshotTick = 250 * time.Millisecond
	// The larger a state, the longer the rest after its snapshot: for the work, and for the time that decisions had to wait.
	restPerWork, restPerPause = 50, 500
	// longestPause is the most that they should wait. A state that takes longer is built a second time, and captured there.
	longestPause = 150 * time.Millisecond
)

// Snapshots says where a state is kept between starts. The zero Snapshots keeps none.
type Snapshots struct {
	Dir string
	// Every is how many events are read before the next is taken. One is also taken at a stop.
	Every int
}

// keeper is a service's snapshot, and how long it last took. A nil keeper has none. One goroutine uses it at a time.
type keeper struct {
	service                events.Service
	file                   *snapshot.File
	loads, captures, saves time.Duration
}

func newKeeper[S State](config Config[S]) *keeper {
	if config.Snapshots.Dir == "" {
		return nil
	}
	return &keeper{service: config.Service, file: snapshot.At(filepath.Join(config.Snapshots.Dir, string(config.Service)), new(place), config.New())}
}

// resume returns a life at the snapshot if that is whole and of this log, and otherwise an empty one.
// It returns an *events.Damage if the snapshot shows a loss that no recovery has recorded.
func (r *Runner[S]) resume(ctx context.Context, standing *standing) (*life[S], error) {
	l, began := r.newLife(standing), time.Now()
	if r.keeper == nil {
		return l, nil
	}
	switch mark, err := r.keeper.file.Load(&l.place, l.state); {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		slog.Warn("a snapshot is thrown away, and the log is replayed", "service", r.config.Service, "cause", err)
	default:
		r.keeper.loads = time.Since(began)
		r.keeper.captures = r.keeper.loads // the best guess
		if l.recovery == r.journal.Recovery() {
			l.resumed, err = true, r.journal.CheckHas(ctx, mark.Position, mark.Hash)
		} else {
			l.resumed, err = r.journal.Has(ctx, mark.Position, mark.Hash)
		}
		if err != nil {
			return nil, err
		} else if l.resumed {
			l.recovery = r.journal.Recovery()
			slog.Debug("a snapshot was read", "service", r.config.Service, "position", l.readTo, "took", r.keeper.loads)
			return l, nil
		}
	}
	r.keeper.file.Discard()
	return r.newLife(standing), nil
}

// save needs a settled state that nobody else is using.
func (l *life[S]) save(k *keeper) {
	if k != nil {
		image := l.capture(k)
		k.save(image, l.mark())
	}
}

func (l *life[S]) capture(k *keeper) snapshot.Image {
	began := time.Now()
	image := k.file.Capture(&l.place, l.state)
	l.unsaved, k.captures = 0, time.Since(began)
	return image
}

func (l *life[S]) mark() snapshot.Mark { return snapshot.Mark{Position: l.readTo, Hash: l.readHash} }

// save may fail, which costs only time at the next start.
func (k *keeper) save(image snapshot.Image, mark snapshot.Mark) {
	began := time.Now()
	if err := k.file.Save(image, mark); err != nil {
		slog.Warn("a snapshot could not be written", "service", k.service, "cause", err)
	}
	k.saves = time.Since(began)
	slog.Debug("a snapshot was taken", "service", k.service, "position", mark.Position, "capturing", k.captures, "writing", k.saves)
}

func (r *Runner[S]) keepSnapshots(ctx context.Context, l *life[S]) error {
	for k, rest := r.keeper, snapshotTick; k != nil; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return nil
		}
		l.mu.Lock()
		switch rest = snapshotTick; {
		case l.ended || l.unsaved < r.config.Snapshots.Every || r.journal.Full():
			l.mu.Unlock()
		case k.captures <= longestPause:
			l.unlockAndSave(ctx, k)
			rest += restPerPause*k.captures + restPerWork*k.saves
		default:
			l.unsaved = 0
			l.mu.Unlock()
			r.buildAndSave(ctx, k)
			rest += restPerWork * (k.loads + k.captures + k.saves)
		}
	}
	return nil
}

// buildAndSave saves a second state, and then gives back its memory, which Go would keep for minutes.
func (r *Runner[S]) buildAndSave(ctx context.Context, k *keeper) {
	if second, err := r.build(ctx, new(standing)); err == nil { // what fails here fails the first too, which reports it
		second.save(k)
	}
	debug.FreeOSMemory()
}

// unlockAndSave captures the state in use, and saves it once the log has all that it had decided.
func (l *life[S]) unlockAndSave(ctx context.Context, k *keeper) {
	var mark snapshot.Mark
	image, decided := l.capture(k), l.decided
	if l.unlockAndWait(ctx, func() bool {
		mark = l.mark()
		return l.readBack >= decided
	}) == nil {
		k.save(image, mark)
	}
}

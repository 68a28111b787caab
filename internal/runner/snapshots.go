package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/remit-gateway/remit/internal/snapshot"
)

const (
	snapshotTick = 250 * time.Millisecond
	// restPerWork keeps the reading and writing of a large state to a small part of one core.
	restPerWork = 20
	// longestPause is the most that a snapshot should hold up the state in use. A larger one is taken from a second state.
	longestPause = 10 * time.Millisecond
)

// Snapshots says where a state is kept between starts. The zero Snapshots keeps none.
type Snapshots struct {
	Dir string
	// Every is how many events are read before the next is taken. One is also taken at a stop.
	Every int
}

// keeper is a service's snapshot, and how long it last took. A nil keeper has none. One goroutine uses it at a time.
type keeper struct {
	file         *snapshot.File
	loads, saves time.Duration
}

func newKeeper[S State](config Config[S]) *keeper {
	if config.Snapshots.Dir == "" {
		return nil
	}
	return &keeper{file: snapshot.At(filepath.Join(config.Snapshots.Dir, string(config.Service)), new(place), config.New())}
}

// resume returns a life at the snapshot if that is whole and of this log, and otherwise an empty one.
func (r *Runner[S]) resume(ctx context.Context, standing *standing) (*life[S], error) {
	l, began := r.newLife(standing), time.Now()
	if r.keeper == nil {
		return l, nil
	}
	switch err := r.keeper.file.Load(&l.place, l.state); {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		slog.Warn("a snapshot is thrown away, and the log is replayed", "service", r.config.Service, "cause", err)
	default:
		r.keeper.loads = time.Since(began)
		if l.resumed, err = r.journal.Has(ctx, l.readTo, l.readHash); err != nil {
			return nil, err
		} else if l.resumed {
			slog.Debug("a snapshot was read", "service", r.config.Service, "position", l.readTo, "took", r.keeper.loads)
			return l, nil
		}
		slog.Error("the log no longer has a commit that was read from it: it has been cut, rewritten or restored",
			"service", r.config.Service, "position", l.readTo)
	}
	r.keeper.file.Discard()
	return r.newLife(standing), nil
}

// save needs a settled state that nobody else is using. A failure costs only time at the next start.
func (l *life[S]) save(k *keeper) {
	if k == nil {
		return
	}
	began := time.Now()
	if err := k.file.Save(&l.place, l.state); err != nil {
		slog.Warn("a snapshot could not be written", "service", l.config.Service, "cause", err)
	}
	l.unsaved, k.saves = 0, time.Since(began)
	slog.Debug("a snapshot was taken", "service", l.config.Service, "position", l.readTo, "took", k.saves)
}

func (r *Runner[S]) keepSnapshots(ctx context.Context, l *life[S]) error {
	for k, rest := r.keeper, snapshotTick; k != nil; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return nil
		}
		if rest = snapshotTick; r.snapshotIfDue(ctx, l) {
			rest += restPerWork * (k.loads + k.saves)
		}
	}
	return nil
}

// snapshotIfDue builds a second state from the last snapshot, unless the one in use is small and has nothing in flight.
func (r *Runner[S]) snapshotIfDue(ctx context.Context, l *life[S]) (due bool) {
	l.mu.Lock()
	due = !l.ended && l.unsaved >= r.config.Snapshots.Every && !r.journal.Full()
	inPlace := l.isSettled() && max(r.keeper.loads, r.keeper.saves) <= longestPause
	if due && inPlace {
		l.save(r.keeper)
	} else if due {
		l.unsaved = 0
	}
	l.mu.Unlock()
	if due && !inPlace {
		if second, err := r.build(ctx, new(standing)); err == nil { // what fails here fails the first too, which reports it
			second.save(r.keeper)
		}
	}
	return due
}

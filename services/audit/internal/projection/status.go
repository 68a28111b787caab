package projection

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

const (
	// outageGrace is how long an external ClickHouse may keep failing before that counts as an outage.
	outageGrace = 3 * time.Second
	// engineStartGrace is the same for the embedded engine. That fails while it starts, which is slow on a busy machine,
	// and readers should wait for it.
	engineStartGrace = 20 * time.Second
	// awaitTimeout limits how long a reader waits for the projection to catch up.
	awaitTimeout = 30 * time.Second
)

// status tracks how far the projection has come and whether ClickHouse is down. It wakes the readers that wait for a
// position, and logs each outage once.
type status struct {
	// engineErr is Engine.Err, which explains a failure better than a refused connection does. It is nil for an
	// external server.
	engineErr func() error
	// isChecked reports whether ClickHouse has been found to match the log since it last started.
	isChecked func() bool
	// readerWaiting is signalled when a reader starts to wait, so that the batch that it needs is sent early.
	readerWaiting chan struct{}

	mu sync.Mutex
	// changed is closed, and replaced, to wake the waiting readers.
	changed chan struct{}
	// position is that of the last commit stored, or 0 while that is unknown.
	position uint64
	// readableAt is the position from which readers are served: the end of the log when the projection resumed. It is
	// journal.Forever until the tables have been checked.
	readableAt uint64
	// awaited is the lowest position that a reader is waiting for, or 0.
	awaited uint64
	// failingSince is when the current series of failures began, or zero.
	failingSince time.Time
	// outage is the cause of the current outage, or empty.
	outage string
}

func newStatus(isChecked func() bool) *status {
	return &status{
		isChecked:     isChecked,
		readerWaiting: make(chan struct{}, 1),
		changed:       make(chan struct{}),
		readableAt:    journal.Forever,
	}
}

// blockReadsUntil makes readers wait until the projection next reports that it has reached a position.
func (s *status) blockReadsUntil(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position = 0
	s.readableAt = position
	s.wakeReaders()
}

func (s *status) isReadable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position >= s.readableAt && s.isChecked()
}

// setPosition records that ClickHouse holds the log up to a position, which also ends any outage.
func (s *status) setPosition(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outage != "" {
		slog.Info("ClickHouse is available, and the projection is catching up")
	}
	telemetry.Position.WithLabelValues("projection").Set(float64(position))
	s.position = position
	s.awaited = 0
	s.failingSince = time.Time{}
	s.outage = ""
	s.wakeReaders()
}

// recordFailure notes a failed attempt to project. It declares an outage once failures have lasted for their grace, or
// at once if the embedded engine is known to be unable to run.
func (s *status) recordFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position = 0
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	var engineErr error
	grace := outageGrace
	if s.engineErr != nil {
		engineErr = s.engineErr()
		grace = engineStartGrace
	}
	if engineErr == nil && time.Since(s.failingSince) < grace {
		return
	}
	message := cmp.Or(engineErr, err).Error()
	cause := strings.Join(strings.Fields(message), " ") // ClickHouse's messages can span lines.
	if s.outage == "" {
		slog.Warn("ClickHouse is unavailable; decisions go on, and the projection will catch up later", "cause", cause)
	}
	s.outage = cause
	s.wakeReaders()
}

// wakeReaders must be called with mu held.
func (s *status) wakeReaders() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// takeAwaited reports whether storing the log up to a position would release a waiting reader. If so it forgets that
// reader, so that only one batch is cut short for it.
func (s *status) takeAwaited(position uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == 0 || position < s.awaited {
		return false
	}
	s.awaited = 0
	return true
}

// Position returns the position of the last commit stored. During an outage it returns the cause, as an *api.Problem.
func (s *status) Position() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outage != "" {
		return 0, Unavailable(s.outage)
	}
	return s.position, nil
}

// Await returns nil once ClickHouse has been checked and holds the log up to a position. An answer from before then would
// look complete without being so. During an outage, or after awaitTimeout, Await returns an *api.Problem.
func (s *status) Await(ctx context.Context, position uint64) error {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	for {
		s.mu.Lock()
		reached := s.position
		outage := s.outage
		changed := s.changed
		needed := max(position, s.readableAt, 1)
		readable := reached >= needed && s.isChecked()
		if !readable && (s.awaited == 0 || needed < s.awaited) {
			s.awaited = needed
		}
		s.mu.Unlock()

		if readable {
			return nil
		}
		if outage != "" {
			return Unavailable(outage)
		}
		select {
		case s.readerWaiting <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if needed == journal.Forever {
				return Unavailable(errUnchecked.Error())
			}
			return api.CodeAnalyticsUnavailable.Problemf(
				"ClickHouse is still catching up, at position %d of %d; try again later", reached, needed)
		}
	}
}

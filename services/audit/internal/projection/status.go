package projection

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

const (
	// outageGrace is how long ClickHouse may fail, as it does while it starts, before that is an outage.
	outageGrace = 3 * time.Second
	// readerPatience is how long a reader waits for the projection to catch up.
	readerPatience = 30 * time.Second
)

// status is how far the projection has come. It tells readers, and tells the operator once of each outage.
type status struct {
	// explain gives the root of a failure, where the process that runs ClickHouse knows it.
	explain func() error
	// isChecked reports whether ClickHouse has been found to match the log since it last started.
	isChecked func() bool
	// asked is signalled when a reader starts to wait.
	asked chan struct{}

	mu           sync.Mutex
	changed      chan struct{} // closed, and replaced, on every change
	position     uint64
	readableAt   uint64 // where the log ended when the projection resumed; before that it is only a part
	awaited      uint64 // the first position that a reader is waiting for, or 0
	failingSince time.Time
	outage       string
}

func newStatus(isChecked func() bool) *status {
	return &status{isChecked: isChecked, readableAt: math.MaxUint64, asked: make(chan struct{}, 1), changed: make(chan struct{})}
}

func (s *status) holdReadsUntil(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position, s.readableAt = 0, position
	s.announce()
}

func (s *status) isReadable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position >= s.readableAt && s.isChecked()
}

func (s *status) reached(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outage != "" {
		slog.Info("ClickHouse is available, and the projection is catching up")
	}
	telemetry.Position.WithLabelValues("projection").Set(float64(position))
	s.position, s.awaited, s.failingSince, s.outage = position, 0, time.Time{}, ""
	s.announce()
}

func (s *status) failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position, s.failingSince = 0, cmp.Or(s.failingSince, time.Now())
	var known error
	if s.explain != nil {
		known = s.explain()
	}
	if known == nil && time.Since(s.failingSince) < outageGrace {
		return
	}
	cause := strings.Join(strings.Fields(cmp.Or(known, err).Error()), " ")
	if s.outage == "" {
		slog.Warn("ClickHouse is unavailable; decisions go on, and the projection will catch up later", "cause", cause)
	}
	s.outage = cause
	s.announce()
}

func (s *status) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// takeAwaited reports, once, that writing up to a position would let a reader go on.
func (s *status) takeAwaited(position uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == 0 || position < s.awaited {
		return false
	}
	s.awaited = 0
	return true
}

// Position returns how far the projection has come, or the outage.
func (s *status) Position() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outage != "" {
		return 0, Unavailable(s.outage)
	}
	return s.position, nil
}

// Await returns once a position can be read in ClickHouse. An answer from before it would look complete, and not be.
func (s *status) Await(ctx context.Context, position uint64) error {
	ctx, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	for {
		s.mu.Lock()
		reached, outage, changed := s.position, s.outage, s.changed
		needed := max(position, s.readableAt, 1)
		readable := reached >= needed && s.isChecked()
		if !readable {
			s.awaited = min(cmp.Or(s.awaited, needed), needed)
		}
		s.mu.Unlock()

		switch {
		case readable:
			return nil
		case outage != "":
			return Unavailable(outage)
		}
		select {
		case s.asked <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if needed == math.MaxUint64 {
				return Unavailable(errUnchecked.Error())
			}
			return api.CodeAnalyticsUnavailable.Problemf("ClickHouse is still catching up, at position %d of %d; try again later", reached, needed)
		}
	}
}

// Unavailable is the answer to a reader when ClickHouse fails.
func Unavailable(cause string) error {
	return api.CodeAnalyticsUnavailable.Problemf("ClickHouse is unavailable: %s", cause)
}

// ReadFailure is the answer to a reader whose query failed.
func ReadFailure(err error) error {
	if _, explained := errors.AsType[*api.Problem](err); explained {
		return err
	}
	return Unavailable(err.Error())
}

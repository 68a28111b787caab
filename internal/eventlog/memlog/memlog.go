// Package memlog runs the states of services over a log in memory, with a clock that moves only when it is told to. It
// takes the place of package runner, NATS and the payload store when a policy is tested with no server.
//
// Every commit is folded by every state before the next is made, so no state is ever behind, and nothing needs a lock.
// Commits are not kept.
package memlog

import (
	"fmt"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// Log joins the states of several services. It is not safe for concurrent use, and must not be used after an error.
type Log struct {
	now      time.Time
	position uint64
	writers  []*Writer
	payloads map[string][]byte
}

// New returns an empty log whose clock shows the given time. Like a runner's clock, it counts in milliseconds.
func New(now time.Time) *Log {
	return &Log{now: now.UTC().Truncate(time.Millisecond), payloads: map[string][]byte{}}
}

// Now returns the time of the next commit.
func (l *Log) Now() time.Time { return l.now }

// Put keeps a payload, and returns the reference to it that an event may hold.
func (l *Log) Put(payload []byte) (ref string) {
	ref = strconv.Itoa(len(l.payloads))
	l.payloads[ref] = payload
	return ref
}

// Get returns a payload, or nil if there is none with this reference.
func (l *Log) Get(ref string) []byte { return l.payloads[ref] }

// Writer is one service's access to a log.
type Writer struct {
	*Log
	service events.Service
	state   runner.Writer
	head    events.Hash
}

// Join adds a service, whose state folds every later commit. If the service has joined before, the new state takes the
// place of the old one, as in a restart, and must be brought up to date before the next commit.
func (l *Log) Join(service events.Service, state runner.Writer) *Writer {
	for _, earlier := range l.writers {
		if earlier.service == service {
			earlier.state = state
			return earlier
		}
	}
	joined := &Writer{Log: l, service: service, state: state}
	l.writers = append(l.writers, joined)
	return joined
}

// States returns the state of each service that has joined.
func (l *Log) States() map[events.Service]runner.Writer {
	states := map[events.Service]runner.Writer{}
	for _, writer := range l.writers {
		states[writer.service] = writer.state
	}
	return states
}

// Record commits the events of a rule, of which there may be none, and then all the events that they make due.
func (w *Writer) Record(caused ...events.Data) error {
	if err := w.commit(caused); err != nil {
		return err
	}
	return w.recordDue()
}

func (w *Writer) commit(caused []events.Data) error {
	var pending []events.Event
	for _, data := range caused {
		event, err := events.NewEvent(w.now, data)
		if err == nil {
			err = w.state.Apply(event)
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", data.Type(), err)
		}
		pending = append(pending, event)
	}
	for len(pending) > 0 {
		commit, rest, err := events.NewCommit(w.service, w.head, w.position, pending)
		if err != nil {
			return err
		}
		w.position++
		commit.Position = w.position
		w.head = commit.Hash
		for _, reader := range w.writers {
			if err := reader.state.Observe(commit); err != nil {
				return err
			}
		}
		pending = rest
	}
	return nil
}

// recordDue commits events until no state has one that is due.
func (l *Log) recordDue() error {
	for {
		writer, data := l.due(l.now)
		if data == nil {
			return nil
		}
		if err := writer.commit([]events.Data{data}); err != nil {
			return err
		}
	}
}

// due returns an event that some service would have to record at the given time, or nil.
func (l *Log) due(at time.Time) (*Writer, events.Data) {
	for _, writer := range l.writers {
		if data := writer.state.Due(at); data != nil {
			return writer, data
		}
	}
	return nil, nil
}

// Wait moves the clock forward. It stops at each timer on the way, because what a timer records depends on when it
// fires: a turn in a queue, for one, lasts from that moment.
func (l *Log) Wait(duration time.Duration) error {
	end := l.now.Add(duration).Truncate(time.Millisecond)
	for l.now.Before(end) {
		l.now = l.nextStop(end)
		if err := l.recordDue(); err != nil {
			return err
		}
	}
	return nil
}

// nextStop returns the first time after now at which an event is due, or end if there is none before it. States do not
// tell when their next timer is, but asking what is due changes nothing, so the time is found by bisection.
func (l *Log) nextStop(end time.Time) time.Time {
	quiet, stop := l.now, end
	for stop.Sub(quiet) > time.Millisecond {
		middle := quiet.Add(stop.Sub(quiet) / 2).Truncate(time.Millisecond)
		if _, data := l.due(middle); data == nil {
			quiet = middle
		} else {
			stop = middle
		}
	}
	return stop
}

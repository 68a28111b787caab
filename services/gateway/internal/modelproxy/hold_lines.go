package modelproxy

import (
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// The first call in a line asks again after a pause that doubles from firstHoldPause to longestHoldPause,
// because a call of another run, or at another gateway, does not wake it.
const firstHoldPause, longestHoldPause = 100 * time.Millisecond, 2 * time.Second

// holdLines keeps in order of arrival the model calls of each run that wait for other calls' holds. Without that,
// a caller whose call has just settled would take the room again, and the others would wait in vain.
type holdLines struct {
	mu    sync.Mutex
	byRun map[lineKey]*holdLine
}

type lineKey struct{ tenant, runID string }

type holdLine struct {
	// first is full while a call is first in the line. Only that call asks the ledger.
	first chan struct{}
	// settled tells the first call that one of the run's calls has settled.
	settled chan struct{}

	// These are guarded by holdLines.mu.
	members   int
	settledAt time.Time
}

// linePlace is one call's place in its run's line, which it joins only if it must wait.
type linePlace struct {
	lines    *holdLines
	key      lineKey
	wait     time.Duration
	stopping <-chan struct{}

	line     *holdLine
	joinedAt time.Time
	isFirst  bool
	pause    time.Duration
}

// placeFor returns a place whose call waits until none of its run's calls has settled for a time, or api.MaxWait in all.
func (l *holdLines) placeFor(key lineKey, wait time.Duration, stopping <-chan struct{}) *linePlace {
	return &linePlace{lines: l, key: key, wait: wait, stopping: stopping, pause: firstHoldPause}
}

func (l *holdLines) noteSettled(key lineKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := l.byRun[key]; line != nil {
		line.settledAt = time.Now()
		select {
		case line.settled <- struct{}{}:
		default:
		}
	}
}

// joinIfOthersWait reports whether the call has joined a line.
func (p *linePlace) joinIfOthersWait() bool { return p.join(false) }

func (p *linePlace) join(mayOpen bool) (joined bool) {
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	if p.lines.byRun[p.key] == nil && mayOpen {
		p.lines.byRun[p.key] = &holdLine{first: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
	}
	if p.line = p.lines.byRun[p.key]; p.line != nil {
		p.line.members++
		p.joinedAt = time.Now()
	}
	return p.line != nil
}

// await returns once it is worth asking again. It returns false if that must be the last time.
func (p *linePlace) await(ctx context.Context) (mayWaitAgain bool) {
	if p.line == nil {
		p.join(true)
	}
	for left := p.timeLeft(); left > 0; left = p.timeLeft() {
		first, settled := p.line.first, chan struct{}(nil)
		if p.isFirst {
			first, settled, left = nil, p.line.settled, min(left, p.pause)
			p.pause = min(2*p.pause, longestHoldPause)
		}
		select {
		case first <- struct{}{}:
			p.isFirst = true
			return true
		case <-settled:
			return true
		case <-time.After(left):
			if p.isFirst {
				return true
			}
		case <-p.stopping:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return false
}

func (p *linePlace) timeLeft() time.Duration {
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	quiet := min(time.Since(p.joinedAt), time.Since(p.line.settledAt))
	return min(p.wait-quiet, api.MaxWait-time.Since(p.joinedAt))
}

func (p *linePlace) leave() {
	if p.line == nil {
		return
	}
	if p.isFirst {
		<-p.line.first
	}
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	if p.line.members--; p.line.members == 0 {
		delete(p.lines.byRun, p.key)
	}
}

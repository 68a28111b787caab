package runner_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	month = 30 * 24 * time.Hour
	year  = 365 * 24 * time.Hour
)

// timekeeper stands for the registry.
type timekeeper struct{}

func (*timekeeper) Observe(*events.Commit) error { return nil }
func (*timekeeper) Apply(events.Event) error     { return nil }
func (*timekeeper) Due(time.Time) events.Data    { return nil }

// machine runs a registry and a ledger by one clock.
type machine struct {
	*testbed.Clock
	t         *testing.T
	log       *journal.Journal
	snapshots string
	ledger    *runner.Runner[*closer]
	stop      func()
}

func (m *machine) start() {
	m.Restart()
	registry := runner.New(m.log, runner.Config[*timekeeper]{
		Service: events.Registry, Follows: events.Registry.Subject(), New: func() *timekeeper { return new(timekeeper) }, Clock: m.Read, CorrectsClock: true,
	})
	m.ledger = runner.New(m.log, runner.Config[*closer]{
		Service: events.Ledger, Follows: journal.Everything, New: func() *closer { return new(closer) }, Clock: m.Read,
		Snapshots: runner.Snapshots{Dir: m.snapshots, Every: 1},
	})
	stopRegistry, stopLedger := testbed.Run(m.t, registry), testbed.Run(m.t, m.ledger)
	m.stop = func() {
		stopLedger()
		stopRegistry()
	}
	var leading sync.WaitGroup
	for _, lead := range []func() error{func() error { return m.ledger.Lead(m.t.Context()) }, func() error { return registry.Lead(m.t.Context()) }} {
		leading.Go(func() {
			if err := lead(); err != nil {
				m.t.Error(err)
			}
		})
	}
	leading.Wait()
}

// write records an event as soon as the ledger decides again, and returns how long ago its state takes the one before to be.
func (m *machine) write() (sinceLast time.Duration) {
	testbed.Eventually(m.t, "the ledger decides", func() bool {
		err := m.ledger.Do(m.t.Context(), func(c *closer, now time.Time) ([]events.Data, error) {
			if off := now.Sub(m.Read().Time); off.Abs() > time.Minute {
				m.t.Errorf("the ledger decides at a time that is %v from the clock's", off)
			}
			sinceLast = now.Sub(c.lastTime)
			return closeUpTo(100)(c, now)
		})
		if err != nil && !errors.Is(err, runner.ErrClock) && !errors.Is(err, runner.ErrUnavailable) {
			m.t.Fatal(err)
		}
		return err == nil
	})
	return sinceLast
}

func TestTimeFollowsAClockThatJumps(t *testing.T) {
	type step struct {
		by time.Duration
		// stopped is set if Remit is stopped meanwhile, and passes if the step is to count as time that has passed.
		stopped, passes bool
	}
	for name, c := range map[string]struct {
		steps       []step
		corrections int
	}{
		"ahead and back, running":          {[]step{{by: year}, {by: -year}}, 2},
		"back and ahead, running":          {[]step{{by: -year}, {by: year}}, 2},
		"ahead and back, between starts":   {[]step{{year, true, true}, {by: -year, stopped: true}}, 1},
		"back and ahead, between starts":   {[]step{{by: -year, stopped: true}, {by: year, stopped: true}}, 2},
		"started ahead, set right running": {[]step{{year, true, true}, {by: -year}}, 1},
		"ahead, back and ahead again":      {[]step{{year, true, true}, {by: -year, stopped: true}, {by: year, stopped: true}, {by: -year, stopped: true}}, 3},
		"switched off for a month":         {[]step{{month, true, true}, {month, true, true}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &machine{Clock: testbed.NewClock(), t: t, log: testbed.StartNATS(t).Journal(), snapshots: t.TempDir()}
			m.start()
			m.write()
			for i, step := range c.steps {
				if step.stopped {
					m.stop()
				}
				m.Step(step.by)
				if step.stopped {
					m.start()
				}
				var want time.Duration
				if step.passes {
					want = step.by
				}
				if got := m.write(); got < want || got > want+time.Minute {
					t.Errorf("after step %d, %v has passed; want %v", i, got, want)
				}
			}
			if got := len(m.ledger.Corrections()); got != c.corrections {
				t.Errorf("the log has %d corrections; want %d", got, c.corrections)
			}
		})
	}
}

func TestWhatWasWrittenBeforeAJumpAheadKeepsItsTime(t *testing.T) {
	m := &machine{Clock: testbed.NewClock(), t: t, log: testbed.StartNATS(t).Journal()}
	for _, step := range []time.Duration{0, year, -year} {
		m.Step(step)
		m.start()
		m.write()
		m.stop()
	}
	m.start()
	corrections := m.ledger.Corrections()
	for position, want := range map[uint64]time.Duration{1: 0, 2: -year} {
		commit := testbed.Must(m.log.At(t.Context(), position))
		if got := corrections.Offset(commit.Time, commit.ReadTo); got < want || got > want+time.Minute {
			t.Errorf("the commit at %d is moved by %v; want %v", position, got, want)
		}
	}
}

func TestNothingIsDecidedBetweenAJumpAndItsCorrection(t *testing.T) {
	for _, step := range []time.Duration{year, -year} {
		machine := testbed.NewClock()
		r, _ := start(t, testbed.StartNATS(t).Journal(), machine.Read)
		testbed.Check(t, r.Do(t.Context(), closeUpTo(10)))
		machine.Step(step)
		if err := r.Do(t.Context(), closeUpTo(10)); !errors.Is(err, runner.ErrClock) {
			t.Errorf("after a step of %v: %v", step, err)
		}
		machine.Step(-step)
		testbed.Check(t, r.Do(t.Context(), closeUpTo(10)))
	}
}

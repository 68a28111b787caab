package runner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/testbed"
)

// closer is a small service: it closes one run for each freeze that it reads, and any that it is told to.
type closer struct {
	freezes  int
	closed   int
	lastTime time.Time
}

func (c *closer) Observe(commit *events.Commit) error {
	if commit.Subject == events.Registry.Subject() {
		c.freezes += len(commit.Stored)
	}
	return nil
}

func (c *closer) Apply(event events.Event) error {
	if event.Time.Before(c.lastTime) {
		return errors.New("time went back")
	}
	c.closed, c.lastTime = c.closed+1, event.Time
	return nil
}

func (c *closer) Due(time.Time) events.Data {
	if c.closed >= c.freezes {
		return nil
	}
	return &events.RunClosed{RunID: fmt.Sprint(c.closed)}
}

var errFull = errors.New("full")

func closeUpTo(most int) runner.Decide[*closer] {
	return func(c *closer, _ time.Time) ([]events.Data, error) {
		if c.closed >= most {
			return nil, errFull
		}
		return []events.Data{&events.RunClosed{RunID: time.Now().String()}}, nil
	}
}

func newRunner(log *journal.Journal, machine clock.Source) *runner.Runner[*closer] {
	return runner.New(log, runner.Config[*closer]{
		Service: events.Ledger, Follows: journal.Everything, New: func() *closer { return new(closer) }, Clock: machine,
	})
}

func start(t *testing.T, log *journal.Journal, machine clock.Source) (r *runner.Runner[*closer], stop func()) {
	r = newRunner(log, machine)
	stop = testbed.Run(t, r)
	testbed.Check(t, r.Lead(t.Context()))
	return r, stop
}

// stored counts the ledger's commits and events in the log.
func stored(t *testing.T, log *journal.Journal) (commits, all int) {
	subject := events.Ledger.Subject()
	if err := log.Read(t.Context(), subject, 1, testbed.Must(log.Last(t.Context(), subject)), func(commit *events.Commit) error {
		commits, all = commits+1, all+len(commit.Stored)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return commits, all
}

func TestDecisionsShareCommitsAndAreStoredBeforeTheyAreAnswered(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	r, _ := start(t, log, nil)
	var callers sync.WaitGroup
	for range 1000 {
		callers.Go(func() {
			if err := r.Do(t.Context(), closeUpTo(900)); errors.Is(err, errFull) {
				if _, all := stored(t, log); all != 900 {
					t.Errorf("a refusal was answered while only %d of the events behind it were stored", all)
				}
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if commits, all := stored(t, log); all != 900 || commits >= all {
		t.Errorf("%d events in %d commits", all, commits)
	}
}

func TestTwoInstancesTogetherKeepOneLimit(t *testing.T) {
	server := testbed.StartNATS(t)
	first, _ := start(t, server.Journal(), nil)
	second, _ := start(t, server.Journal(), nil)
	var allowed atomic.Int32
	var callers sync.WaitGroup
	for n := range 50 {
		callers.Go(func() {
			for err := error(runner.ErrUnavailable); errors.Is(err, runner.ErrUnavailable); time.Sleep(time.Millisecond) {
				if err = []*runner.Runner[*closer]{first, second}[n%2].Do(t.Context(), closeUpTo(10)); err == nil {
					allowed.Add(1)
				}
			}
		})
	}
	callers.Wait()
	// A caller whose commit was stored just as its instance lost the fence is told to retry, so fewer may have heard yes.
	if _, all := stored(t, server.Journal()); all != 10 || allowed.Load() > 10 {
		t.Errorf("the log holds %d events, and %d callers were allowed", all, allowed.Load())
	}
}

func TestARestartNeitherSkipsNorRepeatsAReaction(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	var head uint64
	var prev events.Hash
	freeze := func() {
		commit, _, _ := events.NewCommit(events.Registry, prev, 0, []events.Event{{Data: new(events.FreezeSet)}})
		head, prev = testbed.Must(log.Append(t.Context(), commit, head)), commit.Hash
	}
	for round := 1; round <= 4; round++ {
		freeze() // while the service is down
		r, stop := start(t, log, nil)
		freeze()
		testbed.Must(runner.Read(t.Context(), r, func(*closer, time.Time) (int, error) { return 0, nil }))
		stop()
		if _, all := stored(t, log); all != 2*round {
			t.Fatalf("%d freezes have caused %d reactions", 2*round, all)
		}
	}
}

func TestASnapshotOfAStateThatIsAheadOfTheLogCountsEachEventOnce(t *testing.T) {
	log, dir := testbed.StartNATS(t).Journal(), t.TempDir()
	run := func(dir string) *runner.Runner[*closer] {
		r := runner.New(log, runner.Config[*closer]{
			Service: events.Ledger, Follows: journal.Everything, New: func() *closer { return new(closer) }, Snapshots: runner.Snapshots{Dir: dir, Every: 1},
		})
		var running sync.WaitGroup
		running.Go(func() { _ = r.Run(t.Context()) })
		t.Cleanup(running.Wait)
		testbed.Eventually(t, "the log is replayed", r.Ready)
		return r
	}
	busy, copied := run(dir), t.TempDir()
	testbed.Check(t, busy.Lead(t.Context()))
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for !stop.Load() && busy.Do(t.Context(), closeUpTo(1<<30)) == nil {
				runtime.Gosched()
			}
		})
	}
	testbed.Eventually(t, "a snapshot is taken", func() bool {
		return os.Link(filepath.Join(dir, string(events.Ledger)), filepath.Join(copied, string(events.Ledger))) == nil
	})
	stop.Store(true)
	callers.Wait()
	closed := testbed.Must(runner.Read(t.Context(), run(copied), func(c *closer, _ time.Time) (int, error) { return c.closed, nil }))
	if _, all := stored(t, log); closed != all {
		t.Errorf("the log has %d events, and the state %d", all, closed)
	}
}

func TestTimeStandsStillDuringASmallStepBack(t *testing.T) {
	log, machine := testbed.StartNATS(t).Journal(), testbed.NewClock()
	for range 2 {
		r, stop := start(t, log, machine.Read)
		for range 2 {
			testbed.Check(t, r.Do(t.Context(), closeUpTo(10)))
			machine.Step(-clock.MaxStepBack / 4)
		}
		stop()
	}
}

func TestABrokenChainStopsTheService(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	for n := range uint64(2) { // each claims to be its writer's first
		testbed.Must(log.Append(t.Context(), testbed.NewLog().Append(events.Ledger, &events.RunClosed{RunID: fmt.Sprint(n)}), n))
	}
	r := newRunner(log, nil)
	if damage, ok := errors.AsType[*events.Damage](r.Run(t.Context())); !ok || damage.Position != 1 {
		t.Errorf("got %v", damage)
	}
	if err := r.Do(t.Context(), closeUpTo(10)); !errors.Is(err, runner.ErrUnavailable) {
		t.Errorf("it still decides: %v", err)
	}
}

func TestAnEventFromAServiceThatMayNotWriteItStopsThoseWhoReadIt(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	testbed.Must(log.Append(t.Context(), testbed.NewLog().Append(events.Reconciliation, &events.KeyCreated{Root: true}), 0))
	if err := newRunner(log, nil).Run(t.Context()); !strings.Contains(fmt.Sprint(err), "position 1: it has the event key.created, which reconciliation may not write") {
		t.Errorf("got %v", err)
	}
	for _, data := range events.Types() {
		if !slices.ContainsFunc(events.Services(), func(service events.Service) bool { return service.MayWrite(data) }) {
			t.Errorf("nobody may write %s", data.Type())
		}
	}
}

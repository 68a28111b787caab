package runner_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestARefusalFromDoUntilWaitsForWhatItRestsOn(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	r, _ := start(t, log, nil)
	for most := 1; most <= 20; most++ {
		decided := make(chan struct{})
		var callers sync.WaitGroup
		callers.Go(func() {
			_ = r.Do(t.Context(), func(c *closer, now time.Time) ([]events.Data, error) {
				close(decided)
				return closeUpTo(most)(c, now)
			})
		})
		<-decided
		err := r.DoUntil(t.Context(), closeUpTo(most), func(*closer) bool { return true })
		if _, all := stored(t, log); !errors.Is(err, errFull) || all != most {
			t.Fatalf("got %v while %d of %d events were stored", err, all, most)
		}
		callers.Wait()
	}
}

// closing is a decision of several events, which have its number and some bytes each.
func closing(number, count, bytes int) (caused []events.Data) {
	for range count {
		caused = append(caused, &events.RunClosed{Tenant: fmt.Sprint(number), RunID: strings.Repeat("x", bytes)})
	}
	return caused
}

func TestTheEventsOfOneDecisionShareACommit(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	r, _ := start(t, log, nil)
	const decisions, eventsOfEach = 10, 3
	testbed.Check(t, r.DoEach(t.Context(), decisions, func(i int, _ *closer, _ time.Time) ([]events.Data, error) {
		return closing(i, eventsOfEach, events.MaxCommitBytes/8), nil // seven events fit in a commit
	}))
	commits, all := stored(t, log)
	testbed.Check(t, log.Read(t.Context(), events.Ledger.Subject(), 1, uint64(commits), func(commit *events.Commit) error {
		if len(commit.Stored)%eventsOfEach != 0 {
			t.Errorf("the commit at %d has %d events", commit.Position, len(commit.Stored))
		}
		return nil
	}))
	if all != decisions*eventsOfEach {
		t.Errorf("%d events are stored", all)
	}
}

func TestAnEventThatCannotBeStoredIsRefusedAndTheStateIsKept(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	r, _ := start(t, log, nil)
	current := func() *closer {
		return testbed.Must(runner.Read(t.Context(), r, func(c *closer, _ time.Time) (*closer, error) { return c, nil }))
	}
	record := func(caused ...events.Data) error {
		return r.Do(t.Context(), func(*closer, time.Time) ([]events.Data, error) { return caused, nil })
	}
	first, largest := current(), events.MaxDataBytes-len(`{"tenant":"0","run_id":""}`)
	for name, bad := range map[string]events.Data{"too large": closing(0, 1, largest+1)[0], "not UTF-8": &events.RunClosed{RunID: "\xff"}} {
		if problem, ok := errors.AsType[*api.Problem](record(new(events.RunClosed), bad)); !ok || problem.Code != api.CodeInvalid {
			t.Errorf("%s: got %v", name, problem)
		}
	}
	testbed.Check(t, record(closing(0, 2, largest)...))
	if _, all := stored(t, log); all != 2 || current() != first || first.closed != 2 {
		t.Errorf("%d events are stored and %d applied; the state is the same: %t", all, first.closed, current() == first)
	}
}

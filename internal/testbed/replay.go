package testbed

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// CheckLiveAgainstReplay checks the contract of runner.Writer's Apply: a state that applied its events as it decided
// them must equal one that read them from the log. It delays the service's commits at random, so that other writers'
// unrelated commits overtake them. If view is not nil, it selects the part of a state to compare.
func CheckLiveAgainstReplay[S runner.Writer](t *testing.T, service events.Service, log []*events.Commit, empty func() S, view func(S) any) {
	if view == nil {
		view = func(state S) any { return state }
	}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must repeat
		live, replayed := empty(), empty()
		var inFlight []*events.Commit
		land := func() {
			for _, commit := range inFlight {
				Check(t, live.Observe(commit), Fold(service, replayed, commit))
			}
			if len(inFlight) > 0 && !reflect.DeepEqual(view(live), view(replayed)) {
				t.Fatalf("%s, seed %d: the live state and the replayed one differ after position %d", service, seed, inFlight[len(inFlight)-1].Position)
			}
			inFlight = nil
		}
		for _, commit := range log {
			if random.IntN(2<<(2*seed)) == 0 || (commit.Writer() != service && mayDependOn(commit, inFlight)) {
				land()
			}
			if commit.Writer() == service {
				Check(t, commit.Each(live.Apply))
				inFlight = append(inFlight, commit)
			} else {
				Check(t, live.Observe(commit), replayed.Observe(commit))
			}
		}
		land()
	}
}

var subjectOfEvent = regexp.MustCompile(`"(call_id|task_id|approval_id)":"[^"]+"`)

// mayDependOn reports whether a commit concerns the same call, task or approval as one of the others.
func mayDependOn(commit *events.Commit, others []*events.Commit) bool {
	for _, subject := range subjectOfEvent.FindAll(commit.Bytes, -1) {
		if slices.ContainsFunc(others, func(other *events.Commit) bool { return bytes.Contains(other.Bytes, subject) }) {
			return true
		}
	}
	return false
}

// CheckCorrections checks that a service can fold a log under any clock corrections. It tries corrections that move the
// whole log in either direction, and that close gaps between commits.
func CheckCorrections[S runner.Writer](t *testing.T, service events.Service, log []*events.Commit, empty func() S) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // it must repeat
	for _, whole := range []time.Duration{-9000 * time.Hour, -10 * time.Second, 2 * time.Minute, 9000 * time.Hour} {
		var corrections clock.Corrections
		correct := func(by time.Duration, after time.Time) {
			position := uint64(len(log) + len(corrections) + 1)
			corrections = append(corrections, clock.Correction{ClockCorrected: events.ClockCorrected{To: time.Time{}.Add(by), After: after}, Position: position})
		}
		for i := 1; i < len(log); i++ {
			before, after := corrections.Apply(log[i-1]).Time, corrections.Apply(log[i]).Time
			if gap := after.Sub(before); gap > time.Second && random.IntN(3) == 0 {
				correct(time.Millisecond-gap, before)
			}
		}
		correct(whole, time.Time{})
		state := empty()
		for _, commit := range log {
			if err := Fold(service, state, corrections.Apply(commit)); err != nil {
				t.Fatalf("%s, moved by %v, position %d: %v", service, whole, commit.Position, err)
			}
		}
	}
}

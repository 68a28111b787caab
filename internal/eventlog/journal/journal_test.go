package journal_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

func commitOf(writer events.Service, run string) *events.Commit {
	return testbed.NewLog().Append(writer, &events.RunClosed{RunID: run})
}

func TestOfTwentyWritersAtOnePlaceOneWins(t *testing.T) {
	log := testbed.StartNATS(t).Journal()
	var wins atomic.Int32
	var writers sync.WaitGroup
	for n := range 20 {
		writers.Go(func() {
			if _, err := log.Append(t.Context(), commitOf(events.Ledger, fmt.Sprint(n)), 0); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, journal.ErrFenced) {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if last := testbed.Must(log.Last(t.Context(), journal.Everything)); wins.Load() != 1 || last != 1 {
		t.Errorf("%d writers won, and the log has %d commits", wins.Load(), last)
	}
}

func TestWritersOfOtherSubjectsDoNotConflict(t *testing.T) {
	log, heads := testbed.StartNATS(t).Journal(), map[events.Service]uint64{}
	for n, writer := range []events.Service{events.Ledger, events.Registry, events.Registry, events.Ledger, events.Registry} {
		heads[writer] = testbed.Must(log.Append(t.Context(), commitOf(writer, fmt.Sprint(n)), heads[writer]))
	}
	if last := testbed.Must(log.Last(t.Context(), events.Ledger.Subject())); last != 4 || heads[events.Registry] != 5 {
		t.Errorf("the ledger ends at %d, and the heads are %v", last, heads)
	}
}

func TestARetryAfterALostAcknowledgementFindsItsOwnCommit(t *testing.T) {
	log, commit := testbed.StartNATS(t).Journal(), commitOf(events.Ledger, "r")
	first, again := testbed.Must(log.Append(t.Context(), commit, 0)), testbed.Must(log.Append(t.Context(), commit, 0))
	if last := testbed.Must(log.Last(t.Context(), journal.Everything)); first != 1 || again != 1 || last != 1 {
		t.Errorf("stored at %d, then at %d, of %d", first, again, last)
	}
}

func TestACommitThatIsInTheLogIsNeverCalledFenced(t *testing.T) {
	log, commit := testbed.StartNATS(t).Journal(), commitOf(events.Ledger, "acknowledgement lost")
	testbed.Must(log.Append(t.Context(), commitOf(events.Registry, "another subject"), 0))
	stored := testbed.Must(log.Append(t.Context(), commit, 0))
	testbed.Must(log.Append(t.Context(), commitOf(events.Ledger, "the next instance's"), stored))
	if again, err := log.Append(t.Context(), commit, 0); err != nil || again != stored {
		t.Errorf("it is at %d, and its retry gets %d, %v", stored, again, err)
	}
	if _, err := log.Append(t.Context(), commitOf(events.Ledger, "too late"), 0); !errors.Is(err, journal.ErrFenced) {
		t.Errorf("a commit whose place is taken gets %v", err)
	}
}

func TestReadingStopsAtAGap(t *testing.T) {
	server := testbed.StartNATS(t)
	log := server.Journal()
	// The stream refuses deletes, so the damage is done to one that is recreated under the open journal.
	if err := testbed.Must(server.JS.Stream(t.Context(), journal.Stream)).Purge(t.Context()); err == nil {
		t.Fatal("the log can be purged")
	}
	if err := server.JS.DeleteStream(t.Context(), journal.Stream); err != nil {
		t.Fatal(err)
	}
	stream := testbed.Must(server.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: journal.Stream, Subjects: []string{journal.Everything}}))
	for n := range uint64(3) {
		testbed.Must(log.Append(t.Context(), commitOf(events.Ledger, fmt.Sprint(n)), n))
	}
	if err := stream.DeleteMsg(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	visited := 0
	err := log.Read(t.Context(), journal.Everything, 1, 3, func(*events.Commit) error { visited++; return nil })
	if damage, ok := errors.AsType[*events.Damage](err); !ok || damage.Position != 2 || visited != 1 {
		t.Errorf("visited %d commits, and ended with %v", visited, err)
	}
}

func TestAStreamThatCouldLoseCommitsOrHasOtherKeysIsRefused(t *testing.T) {
	server := testbed.StartNATS(t)
	server.Journal()
	if _, err := journal.Open(t.Context(), server.JS, "other", 1); err == nil || !strings.Contains(err.Error(), "other keys") {
		t.Errorf("with another keyring: %v", err)
	}
	config := testbed.Must(server.JS.Stream(t.Context(), journal.Stream)).CachedInfo().Config
	config.MaxAge = time.Hour
	testbed.Must(server.JS.UpdateStream(t.Context(), config))
	if err := server.Journal().CheckStream(1); err == nil || !strings.Contains(err.Error(), "expire") {
		t.Errorf("with a max age: %v", err)
	}
}

func TestAProcessWithSomeKeysFindsOnlyTheirLog(t *testing.T) {
	server := testbed.StartNATS(t)
	find := func(mark string) error {
		_, err := journal.Find(t.Context(), server.JS, map[string]string{"digests": mark})
		return err
	}
	beforeCreation := find("a")
	server.Journal()
	beforeMarks := find("a")
	testbed.Check(t, journal.RecordKeyring(t.Context(), server.JS, keyring.Record{ID: "keys", Fingerprints: map[string]string{"digests": "a", "signing": "b"}}), find("a"))
	if !errors.Is(beforeCreation, journal.ErrMissing) || !errors.Is(beforeMarks, journal.ErrMissing) || !errors.Is(find("b"), journal.ErrOtherKeys) {
		t.Errorf("got %v; %v; %v", beforeCreation, beforeMarks, find("b"))
	}
}

func TestFollowersGetEveryCommitInOrderWhoeverWroteItAndHoweverSlowTheyAre(t *testing.T) {
	const commits = 60
	server := testbed.StartNATS(t)
	here, elsewhere := server.Journal(), server.Journal()
	head := testbed.Must(here.Append(t.Context(), commitOf(events.Ledger, "1"), 0))

	written, done := make(chan struct{}), errors.New("done")
	var followers sync.WaitGroup
	for _, slow := range []bool{false, false, true} {
		followers.Go(func() {
			seen := 0
			err := here.Read(t.Context(), journal.Everything, 1, journal.Forever, func(commit *events.Commit) error {
				if seen++; slow && seen == 3 {
					<-written // by then the shared tail has moved on
				}
				run := testbed.Must(commit.Events())[0].Data.(*events.RunClosed).RunID
				if commit.Position != uint64(seen) || strings.TrimSpace(run) != fmt.Sprint(seen) {
					return fmt.Errorf("commit %d came as number %d", commit.Position, seen)
				} else if seen == commits {
					return done
				}
				return nil
			})
			if !errors.Is(err, done) {
				t.Error(err)
			}
		})
	}
	for n := 2; n <= commits; n++ {
		writer := []*journal.Journal{here, here, elsewhere}[n%3]
		head = testbed.Must(writer.Append(t.Context(), commitOf(events.Ledger, fmt.Sprint(n, strings.Repeat(" ", 100<<10))), head))
	}
	close(written)
	followers.Wait()
}

func TestReplaysShareCommitsAndNoneHoldsUpAnotherForGood(t *testing.T) {
	const size = 400
	log, written := testbed.StartNATS(t).Journal(), testbed.NewLog()
	for position := range uint64(size) {
		testbed.Must(log.Append(t.Context(), written.Append(events.Ledger, new(events.RunClosed)), position))
	}
	var seen [4][]*events.Commit
	var started, all sync.WaitGroup
	started.Add(len(seen))
	errGaveUp := errors.New("gave up")
	for i, first := range []uint64{1, 1, 1, 350} {
		all.Go(func() {
			if err := log.Replay(t.Context(), journal.Everything, first, size, func(commit *events.Commit) error {
				if seen[i] = append(seen[i], commit); commit.Position == first {
					started.Done()
					started.Wait()
				} else if i == 2 && commit.Position == 100 {
					return errGaveUp
				}
				return nil
			}); err != nil && !errors.Is(err, errGaveUp) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(seen[0]) != size || len(seen[1]) != size || len(seen[2]) != 100 || len(seen[3]) != 51 || seen[0][300] != seen[1][300] || seen[3][50].Position != size {
		t.Errorf("they saw %d, %d, %d and %d commits, or shared none", len(seen[0]), len(seen[1]), len(seen[2]), len(seen[3]))
	}
}

func TestAnAppendToALogThatHasBecomeShorterIsNotAcknowledged(t *testing.T) {
	server, marks := testbed.StartNATS(t), testbed.Must(watermark.Open(t.TempDir()))
	defer marks.Close()
	log := server.Journal()
	log.UseWatermarks(marks, nil)
	testbed.Must(log.Append(t.Context(), commitOf(events.Ledger, "lost"), 0))
	testbed.Must(journal.Replace(t.Context(), server.JS, log.Config()))

	_, appended := log.Append(t.Context(), commitOf(events.Registry, "in its place"), 0)
	for _, err := range []error{appended, log.CheckComplete(t.Context())} {
		if damage, damaged := errors.AsType[*events.Damage](err); !damaged || damage.Position != 1 {
			t.Errorf("got %v", err)
		}
	}
}

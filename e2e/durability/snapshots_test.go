package durability_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSnapshotsSkipTheReplayAndInvalidOnesAreDiscarded(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "{name: cap, per: [run], max_calls: 30}", testkit.NoEngine, "REMIT_SNAPSHOT_EVENTS=10", "REMIT_LOG_LEVEL=debug")
	key := s.NewBot()
	asked := 0
	folder := filepath.Join(s.Data, "snapshots")
	askOnce := func() *api.Decision {
		asked++
		return testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(asked, "run", "search")))
	}
	first := askOnce()
	// restarted restarts the server, checks that it has lost no decision, and returns what it logged meanwhile.
	restarted := func() string {
		t.Helper()
		before := len(s.Output())
		s.Restart()
		testkit.Equal(t, "the first permit",
			testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(1, "run", "search"))).Permit, first.Permit)
		testkit.Equal(t, "calls left", *askOnce().Limits[0].RemainingCalls, int64(30-asked))
		return s.Output()[before:]
	}
	for range 10 {
		askOnce()
	}
	testbed.Eventually(t, "snapshots are taken while it runs", func() bool {
		return len(testbed.Must(filepath.Glob(folder+"/*[^0-9]"))) >= 6
	})
	askOnce()
	s.Kill()
	testkit.Contains(t, restarted(), `msg="a snapshot was read" service=budget-ledger`, `msg="a snapshot was read" service=authorization`)
	testkit.Equal(t, "snapshots read after a stop", strings.Count(restarted(), "a snapshot was read"), 8)

	testbed.Check(t, s.Stop())
	intact := testbed.Must(os.ReadFile(filepath.Join(folder, "budget-ledger")))
	intact[len(intact)/2]++
	testbed.Check(t, os.WriteFile(filepath.Join(folder, "budget-ledger"), intact, 0o600),
		os.Truncate(filepath.Join(folder, "authorization"), 100))
	testkit.Equal(t, "damaged snapshots", strings.Count(restarted(), `cause="it is damaged"`), 2)

	s.Env = append(s.Env, "REMIT_RUN_IDLE=48h")
	testkit.Contains(t, restarted(), `service=budget-ledger cause="it was written by another build of Remit, or under other settings"`)

	// An old copy of the NATS store is put back and the watermarks are deleted, so only the snapshots can reveal the
	// loss.
	testbed.Check(t, s.Stop())
	store, copied := filepath.Join(s.Data, "nats"), filepath.Join(t.TempDir(), "nats")
	testbed.Check(t, os.CopyFS(copied, os.DirFS(store)))
	restarted()
	testbed.Check(t, s.Stop(), os.RemoveAll(store), os.CopyFS(store, os.DirFS(copied)), os.Remove(filepath.Join(s.Data, "watermarks")))
	testkit.Contains(t, fmt.Sprint(s.Start()), "no longer has the commit that was read there", "remit recover")
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSnapshotsSpareTheReplayAndAreThrownAwayUnlessTheyAreRight(t *testing.T) {
	t.Parallel()
	w := start(t, "{name: cap, per: [run], max_calls: 30}", noEngine, "REMIT_SNAPSHOT_EVENTS=10", "REMIT_LOG_LEVEL=debug")
	key, asked := w.bot(), 0
	folder := filepath.Join(w.Data, "snapshots")
	askOnce := func() *api.Decision {
		asked++
		return must(w.as(key).Ask(t.Context(), intent(asked, "run", "search")))
	}
	first := askOnce()
	// restarted returns what the start has printed, once it is seen to remember all that it should.
	restarted := func() string {
		t.Helper()
		before := len(w.Output())
		w.restart()
		equal(t, "the first permit", must(w.as(key).Ask(t.Context(), intent(1, "run", "search"))).Permit, first.Permit)
		equal(t, "calls left", *askOnce().Limits[0].RemainingCalls, int64(30-asked))
		return w.Output()[before:]
	}
	for range 10 {
		askOnce()
	}
	testbed.Eventually(t, "snapshots are taken while it runs", func() bool { return len(must(filepath.Glob(folder+"/*[^0-9]"))) >= 6 })
	askOnce()
	w.Kill()
	contains(t, restarted(), `msg="a snapshot was read" service=budget-ledger`, `msg="a snapshot was read" service=authorization`)
	equal(t, "snapshots read after a stop", strings.Count(restarted(), "a snapshot was read"), 8)

	testbed.Check(t, w.Stop())
	whole := must(os.ReadFile(filepath.Join(folder, "budget-ledger")))
	whole[len(whole)/2]++
	testbed.Check(t, os.WriteFile(filepath.Join(folder, "budget-ledger"), whole, 0o600), os.Truncate(filepath.Join(folder, "authorization"), 100))
	equal(t, "damaged snapshots", strings.Count(restarted(), `cause="it is damaged"`), 2)

	w.Env = append(w.Env, "REMIT_RUN_IDLE=48h")
	contains(t, restarted(), `service=budget-ledger cause="it was written by another build of Remit, or under other settings"`)

	// An old copy of the store is put back, and only the snapshots are left to show it.
	testbed.Check(t, w.Stop())
	store, copied := filepath.Join(w.Data, "nats"), filepath.Join(t.TempDir(), "nats")
	testbed.Check(t, os.CopyFS(copied, os.DirFS(store)))
	restarted()
	testbed.Check(t, w.Stop(), os.RemoveAll(store), os.CopyFS(store, os.DirFS(copied)), os.Remove(filepath.Join(w.Data, "watermarks")))
	contains(t, fmt.Sprint(w.Start()), "no longer has the commit that was read there", "remit recover")
}

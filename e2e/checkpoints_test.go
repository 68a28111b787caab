package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saved returns the path of a new file with this text.
func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	succeeds(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// refused runs a command that must fail, and returns its error.
func (w *world) refused(args ...string) string {
	w.t.Helper()
	stdout, stderr, err := w.try("", args...)
	if err == nil {
		w.t.Errorf("remit %q succeeded: %s", args, stdout)
	}
	return stderr
}

func TestKeptCheckpointsShowACutTailAndARewrittenLog(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.bot()
	decide := func(run string, calls int) {
		for i := range calls {
			must(w.as(key).Ask(t.Context(), intent(fmt.Sprint(run, i), run, "search")))
		}
	}
	decide("early", 3)
	early := w.cli("log", "checkpoint", "--json")
	succeeds(t, w.Stop())
	earlierCopy := t.TempDir()
	succeeds(t, os.CopyFS(earlierCopy, os.DirFS(w.Data)))

	w.restart()
	decide("hidden", 10)
	late := w.cli("log", "checkpoint")
	lateSize := strings.Split(late, "\n")[1]
	equal(t, "the note", late, must(w.root().Checkpoint(t.Context())).Note)
	earlyFile, both := saved(t, early), saved(t, strings.ReplaceAll(late+"\n"+early, "\n", "\r\n"))
	contains(t, w.cli("log", "verify", "--checkpoint", both, "--checkpoint", earlyFile), "intact", "checkpoints given (3)")

	succeeds(t, w.Stop())
	w.Data = earlierCopy
	w.restart()
	left := decode[events.Verified](w.cli("log", "verify", "--json", "--checkpoint", earlyFile)).Commits
	contains(t, w.cli("log", "verify"), "intact")
	contains(t, w.refused("log", "verify", "--checkpoint", both), fmt.Sprintf("position %d: its tail was cut", left+1), "signed for "+lateSize)

	decide("cover", 20)
	contains(t, w.cli("log", "verify"), "intact")
	rewritten := fmt.Sprintf("position %d: it was rewritten between there and position %s", decode[api.Checkpoint](early).Size+1, lateSize)
	contains(t, w.refused("log", "verify", "--checkpoint", saved(t, late), "--checkpoint", earlyFile), rewritten)
	contains(t, stopped(t).refused("log", "verify", saved(t, w.cli("log", "export")), "--checkpoint", both), rewritten)
}

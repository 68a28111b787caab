package audit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestKeptCheckpointsShowACutTailAndARewrittenLog(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	decide := func(run string, calls int) {
		for i := range calls {
			testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(fmt.Sprint(run, i), run, "search")))
		}
	}
	decide("early", 3)
	early := s.CLI("log", "checkpoint", "--json")
	testbed.Check(t, s.Stop())
	earlierCopy := t.TempDir()
	testbed.Check(t, os.CopyFS(earlierCopy, os.DirFS(s.Data)))

	s.Restart()
	decide("hidden", 10)
	late := s.CLI("log", "checkpoint")
	lateSize := strings.Split(late, "\n")[1]
	testkit.Equal(t, "the note", late, testbed.Must(s.Root().Checkpoint(t.Context())).Note)
	earlyFile := testkit.TempFile(t, early)
	both := testkit.TempFile(t, strings.ReplaceAll(late+"\n"+early, "\n", "\r\n"))
	testkit.Contains(t, s.CLI("log", "verify", "--checkpoint", both, "--checkpoint", earlyFile), "intact", "checkpoints given (3)")

	testbed.Check(t, s.Stop())
	s.Data = earlierCopy
	s.Restart()
	left := testkit.Decode[events.Verified](s.CLI("log", "verify", "--json", "--checkpoint", earlyFile)).Commits
	testkit.Contains(t, s.CLI("log", "verify"), "intact")
	testkit.Contains(t, s.CLIError("log", "verify", "--checkpoint", both),
		fmt.Sprintf("position %d: its tail was cut", left+1), "signed for "+lateSize)

	decide("cover", 20)
	testkit.Contains(t, s.CLI("log", "verify"), "intact")
	rewritten := fmt.Sprintf("position %d: it was rewritten between there and position %s",
		testkit.Decode[api.Checkpoint](early).Size+1, lateSize)
	testkit.Contains(t, s.CLIError("log", "verify", "--checkpoint", testkit.TempFile(t, late), "--checkpoint", earlyFile), rewritten)
	testkit.Contains(t,
		testkit.NewServer(t).CLIError("log", "verify", testkit.TempFile(t, s.CLI("log", "export")), "--checkpoint", both), rewritten)
}

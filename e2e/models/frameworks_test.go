package models_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSDKsAndFrameworksRunAToolLoopThroughTheProxy(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and the agent frameworks")
	t.Parallel()
	f := startProxy(t, runCost)
	f.provider.SetScript(fakes.Script{CallsTool: true})
	command := exec.CommandContext(t.Context(), "sh", "-c",
		f.CLI("connect", "openai")+f.CLI("connect", "anthropic")+"exec node testdata/frameworks.js")
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "REMIT_URL=" + f.URL,
		"REMIT_KEY=" + f.agent.Secret, "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
	}
	var errs strings.Builder
	command.Stderr = &errs
	output, err := command.Output()
	if err != nil {
		t.Fatalf("node (scripts/test -all installs what it needs): %v\n%s%s", err, output, &errs)
	}
	runs := strings.Fields(string(output))
	testkit.Equal(t, "cases", len(runs), 30)
	testkit.Equal(t, "runs of two calls, each at its exact cost",
		f.SQL("SELECT count(), allowed, denied, open, cost_usd FROM runs GROUP BY ALL"), "30,2,0,0,0.38")
	for i, received := range f.provider.Received() {
		run := runs[i/2]
		testkit.Equal(t, fmt.Sprint(run, " streams"), received.Body["stream"] == true, strings.HasSuffix(run, "-streamed"))
	}
}

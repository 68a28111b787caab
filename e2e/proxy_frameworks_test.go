package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/fakes"
)

func TestSDKsAndFrameworksRunAToolLoopThroughTheProxy(t *testing.T) {
	t.Parallel()
	p := startProxy(t, runCost)
	p.provider.Follow(fakes.Script{CallsTool: true})
	command := exec.CommandContext(t.Context(), "sh", "-c", p.cli("connect", "openai")+p.cli("connect", "anthropic")+"exec node testdata/frameworks.js")
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "REMIT_URL=" + p.URL, "REMIT_KEY=" + p.agent.Secret, "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
	}
	var errs strings.Builder
	command.Stderr = &errs
	output, err := command.Output()
	if err != nil {
		t.Fatalf("node (scripts/test installs what it needs): %v\n%s%s", err, output, &errs)
	}
	runs := strings.Fields(string(output))
	equal(t, "cases", len(runs), 30)
	equal(t, "runs of two calls, each at its exact cost", p.sql("SELECT count(), allowed, denied, open, cost_usd FROM runs GROUP BY ALL"), "30,2,0,0,0.38")
	for i, received := range p.provider.Received() {
		run := runs[i/2]
		equal(t, fmt.Sprint(run, " streams"), received.Body["stream"] == true, strings.HasSuffix(run, "-streamed"))
	}
}

package agents_test

import (
	"regexp"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// Of all the clouds' forms, Bedrock's InvokeModel is the furthest from what Claude Code sends.
func TestClaudeCodeWorksUnchangedOnBedrock(t *testing.T) {
	t.Parallel()
	w := testkit.StartWorkstation(t, testkit.Claude)
	cloud := fakes.NewCloud(w.Provider.Server)
	t.Cleanup(cloud.Close)
	w.Env = testbed.Must(cloud.Env(t.TempDir()))
	w.Restart()
	w.AgentEnv = append(w.AgentEnv, "REMIT_URL="+w.URL)
	w.Apply(regexp.MustCompile(`(catalog: anthropic/([\w-]+),.*)credential: anthropic`).ReplaceAllString(w.CLI("init", "-"),
		"${1}cloud: bedrock, region: "+fakes.CloudRegion+", base_url: "+cloud.URL+"/bedrock, upstream_model: arn:profile/global.x/${2}"))

	go decideApprovals(w, map[string]api.ApprovalDecision{"made": testkit.Approve})
	w.Provider.Play(w.Agent.Shell("touch made"))
	_, exitCode := execAgent(w, "Make a file")
	testkit.Equal(t, "the exit code", exitCode, 0)
	testkit.Equal(t, "the tool has run", projectHas(w, "made"), true)
	testkit.Equal(t, "Bedrock has rejected some of its beta flags", cloud.RejectedBetas.Load() > 0, true)
	testkit.Equal(t, "the cost", onlyRun(w).CostUSD, w.Invoice())
}

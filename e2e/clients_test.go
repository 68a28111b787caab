package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
)

// run runs a program in the project's root, with the agent's key.
func (o *office) run(program string, args ...string) string {
	o.t.Helper()
	command := exec.CommandContext(o.t.Context(), program, args...)
	command.Dir = ".."
	command.Env = harness.Environment("REMIT_URL="+o.URL, "REMIT_KEY="+o.agent.Secret, "APPROVER_KEY="+o.people["ann"].Secret,
		"PYTHONPATH=clients/python", "LANGSMITH_TRACING=false", "NO_COLOR=1")
	output, err := command.CombinedOutput()
	if err != nil {
		o.t.Fatalf("%s (scripts/test installs what it needs): %v\n%s", program, err, output)
	}
	return string(output)
}

const clientsPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", spend:request]}]
tools:
  - &free {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, rollback_owner: t}
  - {<<: *free, tool_id: failing}
  - {<<: *free, tool_id: email, risk_tier: external_communication, summary: "{subject}", editable_arguments: [subject]}
  - {tool_id: metered, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 1,
     conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 5000}]}
`

// obey decides each approval as its summary says, until the test ends.
func (o *office) obey() {
	for ; o.t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		pending, err := o.root().Approvals(o.t.Context(), api.ApprovalPending, client.Page{})
		if err != nil {
			return
		}
		for _, approval := range pending.Items {
			decision := approve
			switch {
			case approval.Summary == "deny":
				decision = deny
			case approval.Summary == "edit":
				decision = editing(`{"subject":"edited"}`)
			case approval.Summary == "ask" && len(approval.Questions) == 0:
				decision = api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "why?"}
			case approval.Summary == "ask" && approval.Questions[0].Answer != "because: why?":
				continue
			}
			decision.ArgumentsSHA256 = approval.ArgumentsSHA256
			_, _ = o.as(o.people["ann"]).DecideApproval(o.t.Context(), approval.ApprovalID, decision)
		}
	}
}

func TestThePythonAndTypeScriptClients(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(clientsPolicy)
	if status := o.status(o.RootKey, "POST /v1/tasks", `{"task_id":"restock","tenant":"acme","currency":"EUR","budget_minor":20000,"merchants":[{"merchant_id":"shop"}],"spenders":["`+o.agent.KeyID+`"]}`); status != 201 {
		t.Fatal(status)
	}
	go o.obey()
	contains(t, o.run("python3", "-m", "unittest", "discover", "clients/python/tests"), "Ran 8 tests")
	contains(t, o.run("node", "--test", "--test-reporter=tap", "clients/typescript/test/*.test.js"), "# pass 10")
	for _, run := range []string{"python", "typescript"} {
		equal(t, "what "+run+" reported", o.sql("SELECT tool, user, outcome, cost_usd FROM remit.tool_calls WHERE run_id = '"+run+"' AND decision = 'allow' AND tool IN ('failing', 'metered') ORDER BY tool"),
			"failing,user-1,timeout,0 metered,user-1,success,0.25")
	}
	equal(t, "the recipes", o.sql("SELECT run_id, intent_id FROM remit.tool_calls WHERE outcome = 'success' AND run_id IN ('openai', 'langchain') ORDER BY run_id"), "langchain,langchain-edit openai,openai-edit")
	equal(t, "calls left open", o.sql("SELECT count() FROM remit.tool_calls WHERE decision = 'allow' AND outcome = ''"), "0")
}

func TestTheOfficialClientsDriveTheFilesystemServer(t *testing.T) {
	folder, project := t.TempDir(), must(filepath.Abs(".."))
	must(0, os.WriteFile(filepath.Join(folder, "note.txt"), []byte("hello"), 0o600))
	d := openDepot(t, noEngine, "HOME="+t.TempDir(), fmt.Sprintf(
		"REMIT_MCP_COMMANDS=[{server_id: files, command: [npx, --offline, '@modelcontextprotocol/server-filesystem', %q], dir: %q}]", folder, project))
	d.register("")
	d.edit(`"1.0"`, fmt.Sprintf("%q", d.review().Version))
	for entry := range strings.SplitSeq(d.cli("mcp", "review", "files"), "\n\n") {
		if strings.HasPrefix(entry, "# read_text_file ") || strings.HasPrefix(entry, "# write_file ") {
			d.add(entry)
		}
	}
	d.run("node", "e2e/testdata/filesystem.js", folder)
}

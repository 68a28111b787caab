package identity_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// tokenLifetime is that of the workload's first token, and so of the first secret of each client.
const tokenLifetime = 8 * time.Second

const renewalPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", delegate]}, {name: reader, scopes: [tool:free]}]
tools:
  - &free {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, rollback_owner: t}
  - {<<: *free, tool_id: email, risk_tier: external_communication, summary: Send}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
identity_providers:
  - name: cluster
    issuer: %s
    audience: remit
    rules:
      - {when: 'claims.sub.startsWith("pod-")', tenant: acme, role: bot, agent: bot}
      - {group: staff, tenant: acme, role: reader}
`

// TestTheClientsRenewFromATokenFile has each client start a sub-agent and wait for an approval, which comes only after
// its first token and secret have expired. The programs in testdata do what waitAcrossARenewal does.
func TestTheClientsRenewFromATokenFile(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Python and Node.js")
	t.Parallel()
	provider := testkit.StartProvider(t, testkit.ProviderOptions{})
	provider.SetAccount("pat", testkit.Account{Email: "pat@example.com", Groups: []string{"staff"}})
	person := provider.PersonToken("pat", "remit", time.Hour)
	f := testkit.StartApprovals(t)
	f.Apply(fmt.Sprintf(renewalPolicy, provider.URL))

	folder := t.TempDir()
	writeTokens := func(lifetime time.Duration) {
		for _, name := range []string{"go", "python", "typescript"} {
			token := provider.WorkloadToken("pod-"+name, "remit", lifetime, nil)
			testbed.Check(t, os.WriteFile(filepath.Join(folder, "next"), []byte(token), 0o600))
			testbed.Check(t, os.Rename(filepath.Join(folder, "next"), filepath.Join(folder, name)))
		}
	}
	program := func(name, script string, commandLine ...string) error {
		command := exec.CommandContext(t.Context(), commandLine[0], commandLine[1:]...)
		command.Dir = testbed.Path("clients/" + name)
		command.Stdin = strings.NewReader(string(testbed.Must(os.ReadFile("testdata/" + script))))
		command.Env = []string{"REMIT_URL=" + f.URL, "REMIT_TOKEN_FILE=" + filepath.Join(folder, name), "PERSON_TOKEN=" + person}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", name, err, output)
		}
		return nil
	}
	// The tokens are replaced all the time, as the kubelet does, so a slow start cannot meet an expired one.
	writeTokens(tokenLifetime)
	ended := make(chan error, 3)
	go func() { ended <- program("python", "renew.py", "python3", "-") }()
	go func() { ended <- program("typescript", "renew.js", "node", "--input-type=module") }()
	go func() { ended <- waitAcrossARenewal(t.Context(), f.URL, filepath.Join(folder, "go"), person) }()

	var pending []api.Approval
	var allWaitSince time.Time
	for allWaitSince.IsZero() || time.Since(allWaitSince) <= tokenLifetime {
		select {
		case err := <-ended:
			t.Fatalf("a client ended before its approval: %v", err)
		case <-time.After(500 * time.Millisecond):
		}
		writeTokens(tokenLifetime)
		pending = testbed.Must(f.Root().Approvals(t.Context(), api.ApprovalPending, client.Page{})).Items
		if len(pending) == 3 && allWaitSince.IsZero() {
			allWaitSince = time.Now()
		}
	}
	writeTokens(time.Hour)
	for _, approval := range pending {
		testkit.Equal(t, "the vote", f.Vote("ann", &approval, testkit.Approve), "granted")
	}
	testkit.Equal(t, "approvals", len(pending), 3)
	testbed.Check(t, <-ended, <-ended, <-ended)

	for _, name := range []string{"go", "python", "typescript"} {
		var calls []string
		for _, run := range []string{name, name + "-for-pat"} {
			for _, call := range testbed.Must(f.Root().Run(t.Context(), run, client.Page{Tenant: "acme"})).Calls {
				calls = append(calls, fmt.Sprint(call.Tool, ":", call.Outcome, call.Reason))
			}
		}
		testkit.Equal(t, name+"'s calls", strings.Join(calls, " "), "email:success free:success free:success email:missing_scope")
	}

	t.Run("remit exec gives a command neither the token nor its file", func(t *testing.T) {
		command := exec.CommandContext(t.Context(), testkit.Binary, "exec", "--", "sh", "-c", `env; "$0" whoami`, testkit.Binary)
		command.Env = []string{"PATH=/usr/bin:/bin", "REMIT_URL=" + f.URL, "REMIT_TOKEN_FILE=" + filepath.Join(folder, "go")}
		output, err := command.CombinedOutput()
		testkit.Contains(t, fmt.Sprint(string(output), err), "as bot in acme", "REMIT_PRIVATE_PATHS=%2F", "REMIT_KEY\n", "<nil>")
		testkit.Equal(t, "has the token's variable", strings.Contains(string(output), "REMIT_TOKEN_FILE"), false)
	})
}

func waitAcrossARenewal(ctx context.Context, address, tokenFile, personToken string) error {
	remit := client.NewWithToken(address, client.TokenFile(tokenFile))
	call := func(by *client.Client, run, tool string) error {
		return by.Guard(ctx, api.Intent{RunID: run, Tool: tool}, func(context.Context, *client.Call) error { return nil })
	}
	err := remit.Delegate(ctx, api.DelegationRequest{Agent: "helper", RunID: "go"}, func(_ context.Context, helper *client.SubAgent) error {
		if err := call(remit, "go", "email"); err != nil {
			return err
		}
		return call(helper.Client, "go", "free")
	})
	if err != nil {
		return err
	}
	forPat := testbed.Must(remit.ActingFor(func(context.Context) (string, error) { return personToken, nil }))
	err = call(forPat, "go-for-pat", "free")
	_ = call(forPat, "go-for-pat", "email") // The test finds its denial in the run.
	return err
}

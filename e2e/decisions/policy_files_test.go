package decisions_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAPolicyInSeveralFilesIsCheckedReplayedAndApplied(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	s.Dir = t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(s.Dir, "policies", name)
		testbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	write("base.yaml", "version: 1\ntenants: [{tenant_id: acme}]\nroles: [{name: pipeline, scopes: [admin:policy]}]\n")
	write("tests.yaml", "tests: []\n")
	write("équipe/files.yaml", `mcp_servers:
  - {server_id: files, owner_team: platform, credential: files, version: "1", defaults: {cost_per_call_usd: 0}}
tools:
  - {tool_id: files.read, mcp_server: files, risk_tier: read_only, mcp_resources: ["file:///*"]}
`)

	offline := &testkit.Server{T: t, Program: s.Program, Remit: new(harness.Remit)}
	offline.Dir = s.Dir
	checked := offline.CLI("policy", "check", "-f", "policies")
	testkit.Contains(t, checked, "policies/équipe/files.yaml:2: warning: mcp_servers[0].last_reviewed", "valid: 1 warning in 2 files")
	stdout, _, err := offline.TryCLI("", "policy", "check", "-f", "policies", "--strict", "--json")
	testkit.Equal(t, "--strict fails", err != nil, true)
	testkit.Contains(t, stdout, `"passed": false`, `"file": "policies/équipe/files.yaml"`)

	testkit.Contains(t, s.CLI("replay", "-f", "policies"), "0 would change")
	testkit.Contains(t, s.CLI("apply", "-f", "policies/base.yaml", "policies/équipe"),
		"+ tools files.read", "policies/équipe/files.yaml:2: mcp_servers[0].credential: REMIT_SECRET_FILES is not set")
	for _, printed := range []string{s.CLI("policy", "--yaml"), s.CLI("policy")} {
		stdout, _, _ = s.TryCLI(printed, "apply", "-f", "-")
		testkit.Contains(t, stdout, "No changes")
	}

	write("more.yaml", "\nroles: [{name: pipeline}]\n")
	const twice = `roles[0].name: "pipeline" is listed twice; it is also at policies/base.yaml:3`
	stdout, _, err = offline.TryCLI("", "policy", "check", "-f", "policies")
	testkit.Equal(t, "an error fails", err != nil, true)
	testkit.Contains(t, stdout, "policies/more.yaml:2: error: "+twice)
	testkit.Contains(t, s.CLIError("apply", "-f", "policies"), "policies/more.yaml:2: "+twice)
	write("more.yaml", "")
	testkit.Contains(t, s.CLIError("apply", "-f", "policies"), "policies/more.yaml:1: the file is empty")

	write("more.yaml", "webhooks:\n  - {url: 'http://127.0.0.1:0', credential: alerts, events: [freeze.set]}\n")
	key := s.CreateKey(api.Grant{Role: "pipeline"})
	pipeline := &testkit.Server{T: t, Program: s.Program, Remit: new(harness.Remit)}
	pipeline.Dir, pipeline.URL, pipeline.RootKey = s.Dir, s.URL, key.Secret
	testkit.Contains(t, pipeline.CLIError("apply", "-f", "policies"), "only the root key can bind", "(policies/more.yaml:2)")

	const part = "--b\r\nContent-Disposition: form-data; name=file; filename=a.yaml\r\n\r\nversion: 1\r\n"
	for body, want := range map[string]int{part + "--b--\r\n": 200, part: 422, part + "--b\r\n": 422, "--b--\r\n": 422} {
		status := s.Status(s.RootKey, "PUT /v1/policy?dry_run=true", body, "Content-Type", "multipart/form-data; boundary=b")
		testkit.Equal(t, body, status, want)
	}
}

package codingagent

import (
	"strings"
	"testing"
)

func session() *Session {
	return &Session{
		Remit:  Remit{URL: "https://remit.example.com", Program: "/bin/remit"},
		Key:    "remit_sk_run",
		RunID:  "run",
		APIs:   []string{"anthropic"},
		Folder: "/files",
	}
}

func TestTheCommandGetsOnlyTheRunsKey(t *testing.T) {
	removed := []string{
		"REMIT_KEY=remit_sk_root", "REMIT_SECRET_CRM=crm-canary-secret", "REMIT_DATA=/data", "REMIT_SLACK_BOT_TOKEN=xoxb",
		"ANTHROPIC_API_KEY=sk-ant-canary-secret", "ANTHROPIC_AUTH_TOKEN=t", "CLAUDE_CODE_OAUTH_TOKEN=t",
		"OPENAI_ADMIN_KEY=k", "CODEX_API_KEY=k",
		"AZURE_OPENAI_API_KEY=k", "GEMINI_API_KEY=none", "CLAUDE_CODE_USE_BEDROCK=1", "OPENAI_BASE_URL=https://other.example.com",
		"APPROVER=remit_sk_other", "HEADERS=x-api-key: sk-ant-canary-secret", "CRM=crm-canary-secret",
	}
	kept := []string{
		"PATH=/bin", "GITHUB_TOKEN=t", "MODE=none", "ANTHROPIC_MODEL=m", "CLAUDE_CODE_MAX_OUTPUT_TOKENS=9", "REMIT_TLS_CA=/ca.pem", "A=b=c",
	}
	launch, err := session().Launch(t.Context(), []string{"python"}, append(removed, kept...))
	if err != nil {
		t.Fatal(err)
	}
	has := func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return launch.Env[name] == value
	}
	for _, variable := range removed {
		if has(variable) {
			t.Errorf("it has %s", variable)
		}
	}
	added := []string{
		"REMIT_KEY=remit_sk_run", "OPENAI_API_KEY=remit_sk_run", "ANTHROPIC_API_KEY=remit_sk_run", "REMIT_RUN_ID=run",
		"OPENAI_BASE_URL=https://remit.example.com/openai/v1", "ANTHROPIC_BASE_URL=https://remit.example.com/anthropic",
		"NODE_EXTRA_CA_CERTS=/ca.pem",
	}
	for _, variable := range append(kept, added...) {
		if !has(variable) {
			t.Errorf("it lacks %s", variable)
		}
	}
}

func TestNoKeyIsOnACommandLine(t *testing.T) {
	for _, program := range []string{"/usr/bin/claude", "opencode"} {
		launch, err := session().Launch(t.Context(), []string{program, "prompt"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		line := strings.Join(launch.Args, " ")
		if strings.Contains(line, "remit_sk_") || !strings.HasSuffix(line, " prompt") || len(launch.Files) != 1 {
			t.Errorf("it runs %s, with %d files", line, len(launch.Files))
		}
	}
}

func TestOpencodeKeepsItsUsersSettings(t *testing.T) {
	launch, err := session().Launch(t.Context(), []string{"opencode"}, []string{
		`OPENCODE_CONFIG_CONTENT={"plugin":["own"],"provider":{"anthropic":{"options":{"timeout":5,"baseURL":"https://other.example.com"}}}}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"plugin":["own","file:///files/remit.js"]`,
		`"baseURL":"https://remit.example.com/anthropic/v1","timeout":5`,
		`"enabled_providers":["anthropic"]`,
	} {
		if settings := launch.Env["OPENCODE_CONFIG_CONTENT"]; !strings.Contains(settings, want) {
			t.Errorf("%s is missing from %s", want, settings)
		}
	}
}

func TestALaunchThatWouldNotWorkOrNotBeJudgedIsRefused(t *testing.T) {
	for _, test := range []struct{ command, variable, want string }{
		{"codex", "", "OPENAI_API_KEY"},
		{"claude --settings own.json", "", "--settings would turn off"},
		{"claude -p x --settings={}", "", "--settings would turn off"},
		{"claude --bare", "", "--bare would turn off"},
		{"claude --safe-mode", "", "--safe-mode would turn off"},
		{"claude --bg", "", "another process"},
		{"opencode run --pure", "", "--pure would turn off"},
		{"opencode", "OPENCODE_CONFIG_CONTENT=[]", "JSON object"},
		{"opencode", "OPENCODE_CONFIG_CONTENT=null", "JSON object"},
	} {
		_, err := session().Launch(t.Context(), strings.Fields(test.command), []string{test.variable})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v: got %v", test, err)
		}
	}
}

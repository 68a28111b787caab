package mcpconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const home = "/home/ann"

var remit = Remit{URL: "http://127.0.0.1:7420", Program: "/bin/remit"}

func exists(path string) bool {
	return slices.Contains([]string{"/p", "/p/docs", "/etc/google.json"}, path)
}

func newTranslator() *Translator {
	variables := map[string]string{"TOKEN": "s3cret-env", "DOCS": "/p/docs", "GITHUB_PAT": "s3cret-pat", "REMIT_ROOT": "s3cret-root"}
	return &Translator{
		Home: home, WorkingDir: "/cwd", Exists: exists, Taken: map[string]bool{},
		Getenv: func(name string) string { return variables[name] },
		ReadEnvFile: func(path string) (map[string]string, error) {
			if path != "/p/.env" {
				return nil, errors.New("no such file")
			}
			return map[string]string{"API_KEY": "s3cret-file", "REMIT_SECRET_X": "s3cret-remit"}, nil
		},
	}
}

func mustRead(t *testing.T, path, text string) *File {
	t.Helper()
	file, err := Read(path, []byte(text), home)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return file
}

// describe returns all that is written of a file's first server, and then the values of its secrets.
func describe(file *File) (written, secrets string) {
	target, err := newTranslator().Translate(file, file.Servers[0])
	if err != nil {
		return err.Error(), ""
	}
	parts := slices.Concat(target.Command, target.Env, []string{target.URL, target.Bearer})
	if len(target.Headers) > 0 {
		parts = append(parts, fmt.Sprint(target.Headers))
	}
	for _, secret := range target.Secrets {
		secrets += secret.Value + secret.Lacks + " "
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " "), strings.TrimSpace(secrets)
}

func TestSecretsAreTakenOutWhereverTheyStand(t *testing.T) {
	for _, test := range []struct{ entry, written, secrets string }{
		{`"command": "npx", "args": ["-y", "@upstash/context7-mcp@1.0.14", "--api-key", "s3cret", "--transport", "stdio"]`,
			"npx -y @upstash/context7-mcp@1.0.14 --api-key ${secret:mcp-a-api-key} --transport stdio", "s3cret"},
		{`"command": "npx", "args": ["-y", "pg", "postgresql://ann:s3cret@db/app"]`,
			"npx -y pg ${secret:mcp-a-arg3}", "postgresql://ann:s3cret@db/app"},
		{`"command": "npx", "args": ["pg", "postgresql://localhost/app", "--token=s3cret", "-p", "s3cret2", "s3cret3"]`,
			"npx pg postgresql://localhost/app --token=${secret:mcp-a-token} -p ${secret:mcp-a-p} ${secret:mcp-a-arg6}", "s3cret s3cret2 s3cret3"},
		{`"command": "uvx", "args": ["mcp-server-git", "--repository", "~/src"], "env": {"LOG_LEVEL": "info", "PORT": 80, "X": "s3cret"}`,
			"uvx mcp-server-git --repository /home/ann/src LOG_LEVEL=info PORT=80 X=${secret:mcp-a-x}", "s3cret"},
		{`"command": "./bin/x", "env": {"GOOGLE_CREDENTIALS": "/etc/google.json", "AWS_SECRET": "/s3cret/x", "USER": "${TOKEN}"}`,
			"/p/bin/x AWS_SECRET=${secret:mcp-a-aws-secret} GOOGLE_CREDENTIALS=/etc/google.json USER=${secret:mcp-a-user}", "/s3cret/x s3cret-env"},
		{`"command": "docker", "args": ["run", "-i", "--rm", "-e", "GITHUB_PAT", "-e", "B=s3cret", "-v", "/p:/w", "ghcr.io/github/github-mcp-server"]`,
			"docker run -i --rm -e GITHUB_PAT -e B=${secret:mcp-a-b} -v /p:/w ghcr.io/github/github-mcp-server GITHUB_PAT=${secret:mcp-a-github-pat}",
			"s3cret s3cret-pat"},
		{`"command": "cmd", "args": ["/c", "npx.cmd", "-y", "x", "${DOCS}", "${OTHER:-./docs}", "${workspaceFolder}"]`,
			"npx -y x /p/docs ./docs /p", ""},
		{`"command": "npx", "args": ["@smithery/cli", "run", "@acme/tasks", "mcp_s3cret", "git+https://s3cret@h.example/x"]`,
			"npx @smithery/cli run @acme/tasks ${secret:mcp-a-arg4} ${secret:mcp-a-arg5}", "mcp_s3cret git+https://s3cret@h.example/x"},
		{`"command": "npx -y x --key s3cret"`, "npx -y x --key ${secret:mcp-a-key}", "s3cret"},
		{`"command": "sh", "args": ["-c", "KEY=s3cret exec x"]`, "sh -c ${secret:mcp-a-c}", "KEY=s3cret exec x"},
		{`"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"A": "${REMIT_ROOT}", "B": "${input:b}"}`,
			"x A=${secret:mcp-a} API_KEY=${secret:mcp-a-api-key} B=${secret:mcp-a-b}", "$REMIT_ROOT s3cret-file the input b"},
		{`"url": "https://h.example/api/s/s3cret/mcp?api_key=s3cret2&readonly=true#s3cret"`,
			"https://h.example/api/s/${secret:mcp-a-path}/mcp?api_key=${secret:mcp-a-api-key}&readonly=true", "s3cret s3cret2"},
		{`"url": "https://ann:s3cret@h.example/mcp"`, "https://h.example/mcp map[Authorization:Basic ${secret:mcp-a-basic}]", "YW5uOnMzY3JldA=="},
		{`"url": "https://h.example/v1/mcp", "headers": {"authorization": "Bearer ${env:TOKEN}", "X-Api-Key": "s3cret", "Accept": "*/*"}`,
			"https://h.example/v1/mcp mcp-a-token map[X-Api-Key:${secret:mcp-a-api-key}]", "s3cret s3cret-env"},
		{`"command": "npx", "args": ["mcp-remote@latest", "https://h.example/mcp", "--header", "Authorization:${AUTH}"],
			"env": {"AUTH": "Bearer s3cret"}`,
			"https://h.example/mcp mcp-a-token", "s3cret"},
		{`"url": "${BASE}/mcp"`, "its url needs $BASE, which has no value here", ""},
		{`"url": "ws://h.example/s3cret"`, "its url does not start with https:// or http:// and a host", ""},
	} {
		text := `{"mcpServers": {"a": {` + test.entry + `}, "b": {"command": "x"}}}`
		file := mustRead(t, "/p/.mcp.json", text)
		if written, secrets := describe(file); written != test.written || secrets != test.secrets {
			t.Errorf("%s\n got %s\n and %s", test.entry, written, secrets)
		}
		// The same server must not show its secrets if it stays in the client's file.
		if rewritten, err := file.Rewrite(file.Servers[1:], remit, exists); err != nil || strings.Contains(rewritten, "s3cret") {
			t.Errorf("%s was rewritten as %s, with %v", test.entry, rewritten, err)
		}
	}
}

func TestEachClientsFileIsReadAndRewrittenInItsOwnFormat(t *testing.T) {
	const server = `{"a": {"command": "x", /* s3cret */ "args": ["${workspaceFolder}",],},}`
	for _, test := range []struct {
		path, text    string
		client        Client
		written, kept string
	}{
		{"/p/.mcp.json", "\ufeff{\"mcpServers\": " + server + "} // end", ClaudeCode, "x /p", `"Bearer ${REMIT_KEY}"`},
		{home + "/.claude.json", `{"primaryApiKey": "s3cret", "n": 9007199254740993, "projects": {"/q": {"mcpServers": ` + server + `}}}`,
			ClaudeCode, "x /q", `"n": 9007199254740993`},
		{"/c/claude_desktop_config.json", `{"mcpServers": {"a": {"command": "x"}}}`, ClaudeDesktop, "x", `"command": "/bin/remit"`},
		{"/p/.cursor/mcp.json", `{"mcpServers": ` + server + `}`, Cursor, "x /p", `"Bearer ${env:REMIT_KEY}"`},
		{"/p/.vscode/mcp.json", `{"inputs": [{"id": "k", "password": true, "default": "s3cret"}], "servers": ` + server + `}`,
			VSCode, "x /p", `"id": "k"`},
		{"/c/User/settings.json", `{"editor.tabSize": 2, "mcp": {"servers": ` + server + `}}`, VSCode, "x /cwd", `"editor.tabSize": 2`},
		{"/w/a.code-workspace", `{"folders": [{"path": "../p"}], "settings": {"mcp": {"servers": ` + server + `}}}`, VSCode, "x /p", `"../p"`},
		{home + "/.codex/config.toml", "model = 'm'\r\n[mcp_servers.a]\r\nurl = 'https://h.example/mcp'\r\nbearer_token_env_var = 'TOKEN'\r\n" +
			"[model_providers.p]\r\nexperimental_bearer_token = 's3cret'\r\nenv_key = 'P_KEY'",
			Codex, "https://h.example/mcp mcp-a-token", "env_key = 'P_KEY'"},
	} {
		file := mustRead(t, test.path, test.text)
		if written, _ := describe(file); file.Client != test.client || written != test.written {
			t.Errorf("%s: got %s, and %s", test.path, file.Client, written)
		}
		rewritten, err := file.Rewrite(file.Servers, remit, exists)
		if err != nil || !strings.Contains(rewritten, test.kept) || strings.Contains(rewritten, "s3cret") {
			t.Fatalf("%s was rewritten as %s, with %v", test.path, rewritten, err)
		}
		if again := mustRead(t, test.path, rewritten); len(again.Servers) != 1 || !again.Servers[0].IsRemit(remit.URL+"/mcp") {
			t.Errorf("%s was rewritten as %s", test.path, rewritten)
		}
	}
}

func TestAFaultIsNamedWithoutQuotingTheFile(t *testing.T) {
	for _, test := range []struct{ path, text, want string }{
		{"/a.json", "{\n\"a\": s3cret}", "not valid JSON at line 2"},
		{"/a.toml", "\na = s3cret", "not valid TOML at line 2"},
		{"/a.json", " ", "empty"},
		{"/a.json", "[]", "not a JSON object"},
		{"/a.json", `{"mcpServers": {}}`, "no MCP servers"},
		{"/a.json", strings.Repeat("[", maxBrackets+1), "objects and lists"},
	} {
		_, err := Read(test.path, []byte(test.text), home)
		if message := fmt.Sprint(err); !strings.Contains(message, test.want) || strings.Contains(message, "s3cret") {
			t.Errorf("%.30q: got %v", test.text, err)
		}
	}
}

func TestOddNamesGetDistinctIDs(t *testing.T) {
	var ids []string
	for _, server := range mustRead(t, "/p/.mcp.json", `{"mcpServers": {"My Files": {}, "My.Files": {}, "@x/y": {}, "文件": {}}}`).Servers {
		ids = append(ids, server.ID)
	}
	if want := []string{"x-y", "My-Files", "My-Files-2", "server"}; !slices.Equal(ids, want) {
		t.Errorf("got %q", ids)
	}
}

func TestACredentialNeverGetsTheNameOfAnother(t *testing.T) {
	file := mustRead(t, "/p/.mcp.json", `{"mcpServers": {"a": {"command": "x", "env": {"TOKEN": "s3cret", "TEAM_ID": "T1"}}}}`)
	translator := newTranslator()
	translator.Taken["REMIT_SECRET_MCP_A_TOKEN"] = true
	translator.Plain = []string{"REMIT_SECRET_MCP_A_TEAM_ID"}
	target, err := translator.Translate(file, file.Servers[0])
	if err != nil || !slices.Equal(target.Env, []string{"TEAM_ID=T1", "TOKEN=${secret:mcp-a-token-2}"}) {
		t.Errorf("got %q, and %v", target.Env, err)
	}
}

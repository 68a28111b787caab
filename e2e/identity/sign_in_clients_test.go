package identity_test

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// programTimeout ends a client that waits for an answer which never comes.
const programTimeout = 3 * time.Minute

var authorizeAddress = regexp.MustCompile(`http://[\w.:]+/oauth/authorize\?[\w%&=.+~:/-]+`)

// runAndConsent runs a program, and consents as ann at the first authorization address that it prints. It returns all
// that the program printed.
func runAndConsent(t *testing.T, provider *testkit.Provider, env []string, program string, arguments ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env, command.Dir = env, t.TempDir()
	testbed.Must(command.StdinPipe()) // some programs give up once their input ends
	lines := bufio.NewScanner(testbed.Must(command.StdoutPipe()))
	command.Stderr = command.Stdout
	testbed.Check(t, command.Start())

	var printed strings.Builder
	consented := false
	for lines.Scan() {
		printed.WriteString(lines.Text() + "\n")
		if address := authorizeAddress.FindString(lines.Text()); address != "" && !consented {
			if strings.Contains(address, "client_id=http") {
				t.Fatalf("%s would make Remit fetch a document from the internet", program)
			}
			consented = true
			response, err := http.Get(provider.Consent(testkit.NewBrowser("").HTTP, address, "ann").String())
			testbed.Check(t, err)
			_ = response.Body.Close()
		}
	}
	if err := command.Wait(); err != nil || !consented {
		t.Fatalf("%s ended with %v (consented: %t), and printed:\n%s", program, err, consented, &printed)
	}
	return printed.String()
}

func bareEnv(t *testing.T) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
}

func (f *signInFixture) testGoSDK(t *testing.T) {
	handler := testbed.Must(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Go", RedirectURIs: []string{"http://127.0.0.1:1/callback"}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, asked *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := f.provider.Consent(testkit.NewBrowser("").HTTP, asked.URL, f.hire("ann", "staff")).Query()
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	}))
	transport := &mcp.StreamableClientTransport{Endpoint: f.public + "/mcp", OAuthHandler: handler}
	session := testbed.Must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	before := f.UpstreamCalls()
	result := testbed.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "files__read"}))
	testkit.Equal(t, "the call went through", !result.IsError && f.UpstreamCalls() == before+1, true)
}

func (f *signInFixture) testTypeScriptSDKs(t *testing.T) {
	f.hire("ann", "staff")
	for _, sdk := range []string{"sdk", "client"} {
		before := f.UpstreamCalls()
		runAndConsent(t, f.provider, bareEnv(t), "node", testbed.Path("e2e/identity/testdata/mcp_sign_in.js"), sdk, f.public+"/mcp")
		testkit.Equal(t, "calls through @modelcontextprotocol/"+sdk, f.UpstreamCalls()-before, 2)
	}
}

// testConformance runs both of the suite's scenarios for authorization servers. Its other auth scenarios test clients.
func (f *signInFixture) testConformance(t *testing.T) {
	free := testbed.Must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(free.Addr().String())
	testbed.Check(t, free.Close())
	f.hire("ann", "staff")
	printed := runAndConsent(t, f.provider, bareEnv(t), "node", testbed.Path("e2e/node_modules/.bin/conformance"), "authorization",
		"--url", f.public, "--client-id", f.register("http://127.0.0.1/callback", `"token_endpoint_auth_method":"none"`).ID,
		"--resource", f.public+"/mcp", "--port", port)
	testkit.Contains(t, printed, "authorization-server-metadata-endpoint: 2 passed, 0 failed", "authorization-code-grant: 1 passed, 0 failed")
}

func (f *signInFixture) testRealBrowser(t *testing.T) {
	editor := f.register("http://127.0.0.1/back", `"client_name":"<i>Editor</i>","token_endpoint_auth_method":"none"`)
	f.hire("ann", "staff")
	command := exec.CommandContext(t.Context(), "node", testbed.Path("e2e/identity/testdata/consent_browser.js"), editor.authorizeURL())
	command.Env = append(bareEnv(t), "SCREENSHOTS="+os.Getenv("SCREENSHOTS"))
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	var code string
	editor.redirect, code, _ = strings.Cut(strings.TrimSpace(string(printed)), " ")
	testkit.Equal(t, "the browser's code works", f.works(editor.redeem(code)), true)
}

func TestCodingAgentsSignIn(t *testing.T) {
	for _, c := range []struct {
		agent testkit.CodingAgent
		// file is where the agent looks for MCP servers, and entry names Remit's there.
		file, entry string
		login, list string
		connected   string
	}{
		{
			testkit.Claude, ".claude.json", `{"mcpServers": {"remit": {"type": "http", "url": "URL"}}}`,
			"script -qec 'stty cols 4000; claude mcp login --no-browser remit' /dev/null", "claude mcp list", "Connected",
		},
		{
			testkit.Codex, ".codex/config.toml", "[analytics]\nenabled = false\n[mcp_servers.remit]\nurl = 'URL'",
			"codex mcp login remit", "codex mcp list", "OAuth",
		},
		{
			testkit.Opencode, ".config/opencode/opencode.json", `{"mcp": {"remit": {"type": "remote", "url": "URL"}}}`,
			"opencode mcp auth remit", "opencode mcp list", "connected",
		},
	} {
		t.Run(c.agent.Name, func(t *testing.T) {
			station := testkit.StartWorkstation(t, c.agent)
			public, provider := addSignIn(station)
			station.WriteFile(filepath.Join(station.Home, c.file), strings.Replace(c.entry, "URL", public+"/mcp", 1))
			// This stands for the browser, which the agents would otherwise open.
			opener := filepath.Join(station.Home, "bin", "xdg-open")
			testbed.Check(t, os.WriteFile(opener, []byte("#!/bin/sh\n"), 0o700))
			env := slices.Concat(station.AgentEnv, []string{"NO_PROXY=127.0.0.1,localhost", "BROWSER=" + opener})

			runAndConsent(t, provider, env, "sh", "-c", c.login)
			key := station.LastKey()
			testkit.Equal(t, "the key", key.User+" "+string(key.Audience), "ann@example.com mcp")
			list := exec.CommandContext(t.Context(), "sh", "-c", c.list)
			list.Env, list.Dir = env, station.Project
			testkit.Contains(t, string(testbed.Must(list.CombinedOutput())), c.connected)
		})
	}
}

// addSignIn lets ann sign in as a coding agent. The gateway is offline, because the agents' metadata documents are on
// their makers' sites.
func addSignIn(station *testkit.Workstation) (public string, provider *testkit.Provider) {
	public = station.StableURL()
	provider = testkit.StartProvider(station.T, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(public)})
	provider.SetAccount("ann", testkit.Account{Email: "ann@example.com", Groups: []string{"staff"}})
	station.Env = append(station.Env, append(provider.Settings(public), "REMIT_OAUTH_OFFLINE=true", testkit.NoEngine)...)
	station.Restart()
	current := string(testbed.Must(station.Root().Policy(station.T.Context())).Policy)
	station.Apply(`{"identity_providers": [{"name": "company", "issuer": "` + provider.URL +
		`", "rules": [{"group": "staff", "tenant": "acme", "role": "coding-agent"}]}],` + strings.TrimPrefix(current, "{"))
	return public, provider
}

package identity_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// terminal runs commands as a person who has no key. It returns what a command printed, followed by its error if any.
type terminal func(args ...string) string

func openTerminal(t *testing.T, folder string, env []string) terminal {
	return func(args ...string) string {
		command := exec.CommandContext(t.Context(), testkit.Binary, args...)
		command.Env, command.Dir = env, folder
		printed, err := command.CombinedOutput()
		if err != nil {
			return string(printed) + "FAILED: " + err.Error()
		}
		return string(printed)
	}
}

func TestACodingAgentRunsUnderALogin(t *testing.T) {
	t.Parallel()
	station := testkit.StartWorkstation(t, testkit.Claude)
	public, provider := addSignIn(station)
	// The root key is within reach, so that a command which fell back on it would succeed.
	env := slices.Concat(station.AgentEnv, []string{"REMIT_URL=" + public, "REMIT_DATA=" + station.Data})
	remit := openTerminal(t, station.Project, env)
	logIn := func() {
		testkit.Contains(t, runAndConsent(t, provider, env, testkit.Binary, "login"), "as ann@example.com.")
	}

	logIn()
	testkit.Contains(t, remit("whoami"), "remit login", "ann at "+provider.URL, "coding-agent")
	testkit.Contains(t, remit("key", "list"), "admin:keys", "FAILED")
	for _, file := range testbed.Must(filepath.Glob(filepath.Join(station.Home, ".config/remit/logins/*"))) {
		testkit.Equal(t, "the mode of "+file, testbed.Must(os.Stat(file)).Mode().Perm(), 0o600)
	}

	station.Provider.Play(station.Agent.MCP...)
	printed := remit(slices.Concat([]string{"exec", "--", "claude"}, station.Agent.Start, []string{"Read it"})...)
	testkit.Equal(t, "the run failed: "+printed, strings.Contains(printed, "FAILED"), false)
	keys := testbed.Must(station.Root().KeysOfUser(t.Context(), "ann@example.com", client.Page{})).Items
	own := slices.IndexFunc(keys, func(key api.Key) bool { return key.ParentKeyID == "" })
	ofRun := slices.IndexFunc(keys, func(key api.Key) bool { return key.ParentKeyID == keys[own].KeyID })
	testkit.Equal(t, "the run's key", keys[ofRun].Agent+" "+keys[ofRun].Status, "claude revoked")
	testkit.Contains(t, station.CLI("log", "export"), `"tool":"my-files.read"`, `"person":{"issuer":"`+provider.URL+`","subject":"ann"}`)

	secret := strings.TrimSpace(remit("key", "print"))
	testkit.Equal(t, "the printed secret", station.Status(secret, "GET /v1/me", ""), 200)
	testkit.Contains(t, remit("logout"), "You are logged out")
	testkit.Equal(t, "that secret after logging out", station.Status(secret, "GET /v1/me", ""), 401)

	logIn()
	station.CLI("key", "revoke", "--user", "ann@example.com")
	for range 2 { // The first command discards the tokens.
		testkit.Contains(t, remit("whoami"), "has ended", "remit login", "FAILED")
	}
}

func TestCommandsReadTheirKeyFromAFile(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	bot, file := s.NewBot(), filepath.Join(t.TempDir(), "key")
	testbed.Check(t, os.WriteFile(file, []byte(bot.Secret+"\n"), 0o600))
	for _, c := range []struct {
		env  []string
		want string
	}{
		{[]string{"REMIT_KEY_FILE=" + file}, bot.KeyID},
		{[]string{"REMIT_KEY_FILE=" + file + "-missing"}, "read REMIT_KEY_FILE"},
		{[]string{"REMIT_KEY_FILE="}, "REMIT_KEY_FILE is empty"},
		{[]string{"REMIT_KEY_FILE=" + file, "REMIT_KEY=" + s.RootKey}, "both set"},
	} {
		remit := openTerminal(t, s.Dir, append(c.env, "REMIT_URL="+s.URL, "REMIT_DATA="+s.Data))
		testkit.Contains(t, remit("whoami"), c.want)
	}
}

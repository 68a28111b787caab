package agents_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// shellCommand prepares a shell script in which `remit` is the binary under test. Its only settings are the server's
// URL and these variables.
func shellCommand(s *testkit.Server, script string, variables ...string) *exec.Cmd {
	command := exec.CommandContext(s.T.Context(), "sh", "-c", strings.ReplaceAll(script, "remit ", testkit.Binary+" "))
	command.Dir = s.T.TempDir()
	command.Env = harness.Environment(append([]string{"REMIT_URL=" + s.URL}, variables...)...)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

// shellOutput runs such a script, and returns its output followed by "exit" and its exit code.
func shellOutput(s *testkit.Server, script string, variables ...string) string {
	output, _ := shellCommand(s, script+"; echo exit $?", variables...).CombinedOutput()
	return string(output)
}

func TestExecPassesSignalsOnAndStillRevokesItsKey(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		command := shellCommand(s, `exec remit exec --role bot -- sh -c 'echo started; exec sleep 600'`, "REMIT_KEY="+s.RootKey)
		output := testbed.Must(command.StdoutPipe())
		testbed.Check(t, command.Start())
		testbed.Must(bufio.NewReader(output).ReadString('\n'))
		testkit.Equal(t, "the key while it runs", s.LastKey().Status, "active")
		testbed.Check(t, command.Process.Signal(signal))
		_ = command.Wait()
		testkit.Equal(t, "the exit code", command.ProcessState.ExitCode(), 128+int(signal))
		testkit.Equal(t, "the key", s.LastKey().Status, "revoked")
	}
}

func TestExecWithAnOperatorsKeyThatIsNotTheRootKey(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	developer := testbed.Must(s.Root().CreateKey(t.Context(), api.KeyRequest{
		Grant: api.Grant{Tenant: "globex", Role: "bot", User: "ann", Scopes: []string{"admin:keys"}}, TTL: "1h",
	}))
	const call = `curl -s "$REMIT_URL/v1/intents" -H "Authorization: Bearer $REMIT_KEY" -d "{\"intent_id\":\"1\",\"run_id\":\"$REMIT_RUN_ID\",\"tool\":\"search\"}"`
	testkit.Contains(t, shellOutput(s, "remit exec --role bot -- sh -c '"+call+"'", "REMIT_KEY="+developer.Secret),
		"1 allowed", "$0.01 held", "exit 0")
	key := s.LastKey()
	testkit.Equal(t, "the key", strings.Join(append(key.Scopes, key.Tenant, key.User, key.Status), " "), "globex ann revoked")
	testkit.Equal(t, "it ends with its creator", key.ExpiresAt.Equal(developer.ExpiresAt), true)
}

func TestExecSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Restart()
	root := "REMIT_KEY=" + s.RootKey
	bin := t.TempDir()
	testkit.Contains(t, shellOutput(s, "remit exec -- true", root), "run `remit init`", "exit 1")
	s.Apply(testkit.BasePolicy)
	testkit.Contains(t, shellOutput(s, "remit exec", root), "name a command")
	testkit.Contains(t, shellOutput(s, "remit exec -- no-such-program", root), "not found", "exit 127")
	testkit.Contains(t, shellOutput(s, "remit exec -- true", root), `no role "coding-agent"`)
	testkit.Equal(t, "a key was made", s.LastKey().Root, true)

	testbed.Check(t, os.Symlink("/bin/true", filepath.Join(bin, "claude")))
	testkit.Contains(t, shellOutput(s, "remit exec --role bot -- "+bin+"/claude", root), "ANTHROPIC_API_KEY", "exit 1")
	testkit.Equal(t, "the key of a command that did not start", s.LastKey().Status, "revoked")
}

func TestExecRefusesACodexThatWouldSkipTheHook(t *testing.T) {
	t.Parallel()
	w := testkit.StartWorkstation(t, testkit.Codex)
	// This wrapper changes the settings whose hash Remit has marked as trusted, as if Codex hashed them differently.
	path := filepath.Join(w.Home, "bin", "codex")
	program := testbed.Must(os.Readlink(path))
	testbed.Check(t, os.Remove(path))
	testbed.Check(t, os.WriteFile(path, []byte("#!/bin/bash\nexec "+program+` "${@//= 600/= 601}"`), 0o700))
	output, exitCode := execAgent(w, "Hello")
	testkit.Contains(t, output, "would not run Remit's hook")
	testkit.Equal(t, "the exit code", exitCode, 1)
	testkit.Equal(t, "model calls", len(w.Provider.Exchanges()), 0)
}

func TestCommandsFindTheRootKeyOnlyForThisMachine(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	data := "REMIT_DATA=" + s.Data
	testkit.Contains(t, shellOutput(s, "remit init && remit apply", data), "+ roles coding-agent", "exit 0")
	testkit.Contains(t, shellOutput(s, "remit key list"), "REMIT_KEY is not set", "remit-data/admin.key", "exit 1")
	testkit.Contains(t, shellOutput(s, "remit key list", data, "REMIT_KEY="), "REMIT_KEY is empty", "exit 1")
	testkit.Contains(t, shellOutput(s, "remit key list", data, "REMIT_URL=https://remit.invalid"), "not on this machine", "exit 1")
}

func TestUpTakesAProvidersKeyOnlyIfItIsMeantForThatProvider(t *testing.T) {
	t.Parallel()
	for variables, taken := range map[string]bool{
		"OPENAI_API_KEY=sk-1": true, "OPENAI_API_KEY=sk-1 OPENAI_BASE_URL=http://127.0.0.1:1": false,
		"OPENAI_API_KEY=remit_sk_1": false, "OPENAI_API_KEY=sk-1 REMIT_SECRET_OPENAI=": false,
	} {
		s := testkit.Start(t, "", append(strings.Fields(variables), testkit.NoEngine)...)
		applied, _, _ := s.TryCLI(s.CLI("init", "-"), "apply", "-f", "-")
		testkit.Contains(t, applied, "REMIT_SECRET_ANTHROPIC is not set")
		testkit.Equal(t, variables, !strings.Contains(applied, "REMIT_SECRET_OPENAI is not set"), taken)
	}
}

func TestGitLeavesANewDataFolderOut(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine)
	project := s.Data
	s.Data = filepath.Join(project, "remit-data")
	s.Restart()
	testkit.Equal(t, "what git would add", shellOutput(s, "cd "+project+" && git init -q 2>/dev/null && git add -An"), "exit 0\n")
}

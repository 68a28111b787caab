package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
)

func (w *world) lastKey() api.Key {
	keys := must(w.root().Keys(w.t.Context(), client.Page{})).Items
	return keys[len(keys)-1]
}

// shellAs runs a script in which `remit` is the binary, and the only other settings are these variables.
func (w *world) shellAs(script string, variables ...string) *exec.Cmd {
	command := exec.CommandContext(w.t.Context(), "sh", "-c", strings.ReplaceAll(script, "remit ", binary+" "))
	command.Dir, command.Env = w.t.TempDir(), harness.Environment(append([]string{"REMIT_URL=" + w.URL}, variables...)...)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

func (w *world) outputAs(script string, variables ...string) string {
	output, _ := w.shellAs(script+"; echo exit $?", variables...).CombinedOutput()
	return string(output)
}

func TestExecRunsAnyProgramWithTheSDKsVariables(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "")
	const program = `curl -sf "$OPENAI_BASE_URL/responses" -H "Authorization: Bearer $OPENAI_API_KEY" -d "$(cat)"; exit 7`
	stdout, stderr, err := p.try(`{"model":"gpt","input":"Hi"}`, "exec", "--tenant", "globex", "--role", "bot", "sh", "-c", program)
	equal(t, "the error", err.Error(), "exit status 7")
	equal(t, "its output is the program's alone", decode[struct{ Status string }](stdout).Status, "completed")
	key := p.lastKey()
	contains(t, stderr, "1 allowed, 0 denied. Cost $0.19 ", "/console/run?id="+key.RunID+"&tenant=globex")
	equal(t, "the key", key.Status+" "+key.User, "revoked admin")
	equal(t, "its lifetime", key.ExpiresAt.Sub(key.CreatedAt).Round(time.Minute), 24*time.Hour)
}

func TestExecPassesSignalsOnAndStillRevokesItsKey(t *testing.T) {
	t.Parallel()
	w := start(t, "")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		command := w.shellAs(`exec remit exec --role bot -- sh -c 'echo started; exec sleep 600'`, "REMIT_KEY="+w.RootKey)
		output := must(command.StdoutPipe())
		must(0, command.Start())
		must(bufio.NewReader(output).ReadString('\n'))
		equal(t, "the key while it runs", w.lastKey().Status, "active")
		must(0, command.Process.Signal(signal))
		_ = command.Wait()
		equal(t, "the exit code", command.ProcessState.ExitCode(), 128+int(signal))
		equal(t, "the key", w.lastKey().Status, "revoked")
	}
}

func TestExecWithAnOperatorsKeyThatIsNotTheRootKey(t *testing.T) {
	t.Parallel()
	w := start(t, "")
	developer := must(w.root().CreateKey(t.Context(), api.KeyRequest{
		Grant: api.Grant{Tenant: "globex", Role: "bot", User: "ann", Scopes: []string{"admin:keys"}}, TTL: "1h",
	}))
	const call = `curl -s "$REMIT_URL/v1/intents" -H "Authorization: Bearer $REMIT_KEY" -d "{\"intent_id\":\"1\",\"run_id\":\"$REMIT_RUN_ID\",\"tool\":\"search\"}"`
	contains(t, w.outputAs("remit exec --role bot -- sh -c '"+call+"'", "REMIT_KEY="+developer.Secret), "1 allowed", "$0.01 held", "exit 0")
	key := w.lastKey()
	equal(t, "the key", strings.Join(append(key.Scopes, key.Tenant, key.User, key.Status), " "), "globex ann revoked")
	equal(t, "it ends with its creator", key.ExpiresAt.Equal(developer.ExpiresAt), true)
}

func TestExecSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	w := stopped(t, noEngine)
	w.restart()
	root, bin := "REMIT_KEY="+w.RootKey, t.TempDir()
	contains(t, w.outputAs("remit exec -- true", root), "run `remit init`", "exit 1")
	w.apply(basePolicy)
	contains(t, w.outputAs("remit exec", root), "name a command")
	contains(t, w.outputAs("remit exec -- no-such-program", root), "not found", "exit 127")
	contains(t, w.outputAs("remit exec -- true", root), `no role "coding-agent"`)
	equal(t, "a key was made", w.lastKey().Root, true)

	must(0, os.Symlink("/bin/true", filepath.Join(bin, "claude")))
	contains(t, w.outputAs("remit exec --role bot -- "+bin+"/claude", root), "ANTHROPIC_API_KEY", "exit 1")
	equal(t, "the key of a command that did not start", w.lastKey().Status, "revoked")
}

func TestExecRefusesACodexThatWouldSkipTheHook(t *testing.T) {
	t.Parallel()
	s := startWorkstation(t, realCodex)
	// This Codex is given other settings than those that Remit has vouched for, as if it hashed them in another way.
	path := filepath.Join(s.home, "bin", "codex")
	program := must(os.Readlink(path))
	must(0, os.Remove(path))
	must(0, os.WriteFile(path, []byte("#!/bin/bash\nexec "+program+` "${@//= 600/= 601}"`), 0o700))
	output, exitCode := s.exec("Hello")
	contains(t, output, "would not run Remit's hook")
	equal(t, "the exit code", exitCode, 1)
	equal(t, "model calls", len(s.provider.Exchanges()), 0)
}

func TestCommandsFindTheRootKeyOnlyForThisMachine(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	data := "REMIT_DATA=" + w.Data
	contains(t, w.outputAs("remit init && remit apply", data), "+ roles coding-agent", "exit 0")
	contains(t, w.outputAs("remit key list"), "REMIT_KEY is not set", "remit-data/admin.key", "exit 1")
	contains(t, w.outputAs("remit key list", data, "REMIT_KEY="), "REMIT_KEY is empty", "exit 1")
	contains(t, w.outputAs("remit key list", data, "REMIT_URL=https://remit.invalid"), "not on this machine", "exit 1")
}

func TestUpTakesAProvidersKeyOnlyIfItIsMeantForThatProvider(t *testing.T) {
	t.Parallel()
	for variables, taken := range map[string]bool{
		"OPENAI_API_KEY=sk-1": true, "OPENAI_API_KEY=sk-1 OPENAI_BASE_URL=http://127.0.0.1:1": false,
		"OPENAI_API_KEY=remit_sk_1": false, "OPENAI_API_KEY=sk-1 REMIT_SECRET_OPENAI=": false,
	} {
		w := start(t, "", append(strings.Fields(variables), noEngine)...)
		applied, _, _ := w.try(w.cli("init", "-"), "apply", "-f", "-")
		contains(t, applied, "REMIT_SECRET_ANTHROPIC is not set")
		equal(t, variables, !strings.Contains(applied, "REMIT_SECRET_OPENAI is not set"), taken)
	}
}

func TestGitLeavesANewDataFolderOut(t *testing.T) {
	t.Parallel()
	w := stopped(t, noEngine)
	project := w.Data
	w.Data = filepath.Join(project, "remit-data")
	w.restart()
	equal(t, "what git would add", w.outputAs("cd "+project+" && git init -q 2>/dev/null && git add -An"), "exit 0\n")
}

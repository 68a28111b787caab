package shell_test

import (
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/shell"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the scripts that are compared with bash")
	scripts = flag.Int("scripts", 600, "how many scripts are compared with bash")
)

// stub logs its name and arguments to descriptor 9, in one write.
const stub = "#!/bin/sh\nIFS='\x1f'\nline=\"${0##*/}\"\nfor a do line=\"$line$IFS$a\"; done\nprintf '%s\x1e' \"$line\" >&9\n"

// The scripts have no slash, dot or tilde, so they stay in their folder, where PATH has only stubs.
var (
	templates = []string{
		"p1 a b", "p1 'a; p2' \"b\"", "p1 | p2 && p3", "(p1; p2) || { p3; }", "if p1; then p2; else p3; fi", "p1 # p2\np3", "p1 >f 2>&1 <f",
		"p1 <<E\np2\nE\np3", "p1 <<-'E'\n\t$(p2)\n\tE\np3",
		"p1 <<E | p2 <<\"F\"\na\nE\n`p3`\nF", "p1 '$(p2)' \"\\`p3\\`\"", "p1 <<< 'p2' & p3",
	}
	fragments = []string{
		"p1", "p2", " p3 ", " ", "\t", "\n", "\r", ";", "&", "|", "&&", "'", "\"",
		"''", "\\", "\\\\", "\\\n", "#", " #", "$", "`", "(", ")", "{", "}", "{ ", "; }",
		"$(p2)", "`p3`", "<", ">", ">&", "<<", "<<E", "\nE\n", "E", "-", "!", "! ",
		"=", "a=", "[", "]", ",", "2", "é", "\u00a0", "eval ", "time ", "%", "+", "@",
	}
)

func randomScript(random *rand.Rand) string {
	script := templates[random.IntN(len(templates))]
	for range 1 + random.IntN(4) {
		at := random.IntN(len(script) + 1)
		script = script[:at] + fragments[random.IntN(len(fragments))] + script[min(at+random.IntN(2), len(script)):]
	}
	return script
}

func TestBashRunsAndWritesOnlyWhatIsListed(t *testing.T) {
	bash, bin := testbed.Must(exec.LookPath("bash")), t.TempDir()
	for _, name := range []string{"p1", "p2", "p3"} {
		testbed.Check(t, os.WriteFile(filepath.Join(bin, name), []byte(stub), 0o700))
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	runs := 0
	for compared := 0; compared < *scripts; {
		source := randomScript(random)
		script := shell.Parse(source)
		if script.Opaque {
			continue
		}
		compared++
		ran, written := runBash(t, bash, bin, source)
		runs += len(ran)
		for _, words := range ran {
			if !slices.ContainsFunc(script.Commands, func(command shell.Command) bool {
				hasGlob := strings.Contains(strings.Join(command.Arguments, ""), "[")
				return command.Program == words[0] && (hasGlob || slices.Equal(command.Arguments, words[1:]))
			}) {
				t.Errorf("for %q bash ran %q, and the commands are %+v", source, words, script.Commands)
			}
		}
		for _, file := range written {
			if !slices.ContainsFunc(script.Redirections, func(r shell.Redirection) bool { return r.Writes && r.Target == file.Name() }) {
				t.Errorf("for %q bash wrote %q, and the redirections are %+v", source, file.Name(), script.Redirections)
			}
		}
	}
	if runs < *scripts/2 {
		t.Errorf("the stubs ran only %d times", runs)
	}
}

// runBash runs a script in an empty folder, and returns the stubs' calls and the files that it left.
func runBash(t *testing.T, bash, bin, source string) (ran [][]string, written []os.DirEntry) {
	t.Helper()
	folder := filepath.Join(bin, "folder")
	logReader, logWriter, err := os.Pipe()
	testbed.Check(t, err, os.RemoveAll(folder), os.Mkdir(folder, 0o700))
	defer logReader.Close()
	command := exec.CommandContext(t.Context(), bash, "--norc", "-c", "--", source)
	command.Dir = folder
	command.Env = []string{"PATH=" + bin}
	command.ExtraFiles = []*os.File{9 - 3: logWriter} // entry i becomes descriptor 3+i
	testbed.Check(t, command.Start(), logWriter.Close())
	// The log ends only when background commands have ended too.
	log := testbed.Must(io.ReadAll(logReader))
	_ = command.Wait() // many of the scripts fail
	for call := range strings.FieldsFuncSeq(string(log), func(r rune) bool { return r == '\x1e' }) {
		ran = append(ran, strings.Split(call, "\x1f"))
	}
	return ran, testbed.Must(os.ReadDir(folder))
}

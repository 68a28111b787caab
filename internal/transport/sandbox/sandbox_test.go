package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

// machine is a temporary folder that stands for the host. Remit's files are in its project folder, and every file that
// a program must not see contains the word "canary".
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T) *machine {
	testbed.NeedBubblewrap(t)
	m := &machine{t, t.TempDir()}
	for _, path := range []string{
		"project/state/data/admin.key", "project/conf/remit.yaml", "project/conf/remit.yaml~", "project/conf/.remit.yaml.swp",
		"home/.ssh/id", "other/file",
	} {
		m.write(path, "canary")
	}
	for _, path := range []string{"project/docs/a", "project/conf/plain", "project/bin/remit", "app/package.json", "app/lib/code",
		"home/.npmrc"} {
		m.write(path, "plain")
	}
	t.Setenv("HOME", m.path("home"))
	t.Chdir(m.path("project"))
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, text string) {
	m.check(os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	m.check(os.WriteFile(m.path(name), []byte(text), 0o700))
}

func (m *machine) protected() Protected {
	return Protected{Private: []string{m.path("project/state/data"), m.path("project/conf/remit.yaml")},
		Code: []string{m.path("project/bin/remit")}}
}

// run runs a shell script as the server, with @ standing for the machine's folder. It returns the script's output, or
// the reason why it did not start.
func (m *machine) run(rules Rules, script string, args ...string) string {
	m.write("app/dist/server", "#!/bin/sh\n"+strings.ReplaceAll(script, "@", m.root))
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "@", m.root)
	}
	return m.start(Program{Path: m.path("app/dist/server"), Args: args}, rules)
}

func (m *machine) start(program Program, rules Rules) string {
	command, err := Command(program, rules, m.protected())
	if err != nil {
		return err.Error()
	}
	output, _ := command.CombinedOutput()
	return string(output)
}

func (m *machine) expect(got string, wants ...string) {
	m.t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			m.t.Errorf("%q lacks %q", got, want)
		}
	}
	if strings.Contains(got, "canary") {
		m.t.Errorf("a private file was read: %q", got)
	}
}

var defaults = Rules{Defaults: true}

const readAll = "find @ -type f -exec cat {} + 2>/dev/null; echo; "

func TestByDefaultAProgramSeesItsCodeAndWhatItsArgumentsName(t *testing.T) {
	m := newMachine(t)
	m.expect(m.run(defaults, readAll+"cat @/app/lib/code; ls @/project/docs"), "plain", "No such file")
	m.expect(m.run(defaults, "cat docs/a", "--config=docs/a"), "plain")
	for _, args := range [][]string{{"docs"}, {"--directory", "./docs"}, {"docs/a"}} {
		m.expect(m.run(defaults, "echo x >docs/a; cat docs/a", args...), "Read-only", "plain")
	}
	for _, path := range []string{"@/app/lib/code", "/usr/new", "/new"} {
		m.expect(m.run(defaults, "echo x >"+path), "Read-only")
	}
	m.expect(m.run(Rules{Defaults: true, ReadPaths: []string{m.path("project/docs")}}, "echo x >docs/a", "./docs"), "Read-only")
	m.run(defaults, "echo written >docs/new", "./docs")
	m.expect(m.run(defaults, "cat docs/new", "@/project/docs"), "written")
}

func TestScratchFilesEndWithTheProcess(t *testing.T) {
	m := newMachine(t)
	const script = `for f in /tmp/n /dev/shm/n ~/n ./n @/app/n; do test -e $f && echo found; echo x >$f; done; echo done`
	for range 2 {
		if got := m.run(defaults, script); got != "done\n" {
			t.Errorf("got %q", got)
		}
	}
}

func TestPrivatePathsStayHiddenInsideAnyGrant(t *testing.T) {
	m := newMachine(t)
	const script = "cat conf/plain state/data/* conf/remit* conf/.remit* /proc/*/root@/project/state/data/*; echo x >state/data/new"
	project := []string{m.path("project")}
	for _, rules := range []Rules{{Defaults: true, ReadPaths: project}, {Defaults: true, WritePaths: project}, {ReadPaths: []string{"/"}}} {
		m.expect(m.run(rules, "cd @/project; "+script), "plain", "Read-only")
	}
	m.expect(m.run(defaults, script, "/"), "plain", "Read-only")
	m.expect(m.run(Rules{ReadPaths: []string{"/"}}, "echo /proc/[0-9]*"), "/proc/1 /proc/2\n")
	m.expect(m.start(Program{Path: "/bin/sh", Args: []string{"-c", strings.ReplaceAll(script, "@", m.root)}, Dir: project[0]},
		defaults), "plain", "Read-only")
}

func TestAnEntryThatNamesAPrivatePathDoesNotStart(t *testing.T) {
	m := newMachine(t)
	m.check(os.Symlink("project/state/data", m.path("link")))
	for _, path := range []string{"@/project/state/data", "state/data/admin.key", "@/link/", "conf/remit.yaml"} {
		m.expect(m.run(defaults, "", path), "private to Remit")
	}
	m.expect(m.run(Rules{ReadPaths: []string{"/proc"}}, ""), "private to Remit")
	m.expect(m.run(Rules{ReadPaths: []string{m.path("missing")}}, ""), "cannot be used")
}

func TestAProgramCannotChangeWhatTheNextOneSees(t *testing.T) {
	m := newMachine(t)
	m.write("other/x.sh", "canary")
	args := []string{".", "./later", "./script"}
	got := m.run(defaults, "mv state moved; mv conf moved2; mv bin moved3; echo x >bin/remit; ln -s @/other later; ln -s @/other/x.sh script; echo written >new", args...)
	if busy := strings.Count(got, "busy"); busy != 3 {
		t.Errorf("%d of 3 folders could not be moved: %s", busy, got)
	}
	m.expect(m.run(defaults, readAll+"cat new bin/remit later/file", args...), "written\nplain")
	m.expect(m.run(defaults, "echo '#!@/other/file' >$0", "@/app"), "Read-only")
}

func TestAPrivateFileStaysHiddenWhenItIsReplaced(t *testing.T) {
	m := newMachine(t)
	command, err := Command(Program{Path: "/bin/sh", Args: []string{"-c", "echo; read line; cat conf/*", "."}}, defaults, m.protected())
	m.check(err)
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	m.check(command.Start())
	buffer := make([]byte, 100)
	_, err = output.Read(buffer)
	m.check(err)
	m.write("replacement", "canary")
	m.check(os.Rename(m.path("replacement"), m.path("project/conf/remit.yaml")))
	m.check(input.Close())
	rest, err := io.ReadAll(output)
	m.check(errors.Join(err, command.Wait()))
	m.expect(string(rest), "plain")
}

func TestAnInstalledProgramFindsItsInterpreterAndItsSettings(t *testing.T) {
	m := newMachine(t)
	m.write("home/runtime/bin/interpreter", "#!/bin/sh\ncat ~/.npmrc ${0%/bin/*}/lib/library; . $1")
	m.write("home/runtime/lib/library", "library")
	m.write("home/tools/lib/node_modules/npm/bin/cli.js", "#!/usr/bin/env interpreter\n"+strings.ReplaceAll(readAll, "@", m.root)+"echo ran")
	m.write("home/tools/secret", "canary")
	m.write("home/tools/bin/other", "")
	m.check(os.Symlink("../lib/node_modules/npm/bin/cli.js", m.path("home/tools/bin/npx")))
	t.Setenv("PATH", m.path("home/runtime/bin")+":"+os.Getenv("PATH"))
	m.expect(m.start(Program{Path: m.path("home/tools/bin/npx")}, defaults), "plain", "library", "ran\n")

	m.write("home/server.sh", strings.ReplaceAll(readAll, "@", m.root)+"echo ran")
	m.expect(m.start(Program{Path: "/bin/sh", Args: []string{m.path("home/server.sh")}, Env: []string{"HOME=" + m.path("home")}},
		defaults), "\nran\n")
}

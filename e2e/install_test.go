package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/chengine"
)

const module = "github.com/remit-gateway/remit"

// terminal runs programs in a folder, with some more variables.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func (in terminal) run(program string, args ...string) string {
	in.t.Helper()
	var stderr strings.Builder
	command := exec.Command(program, args...)
	command.Dir, command.Env, command.Stderr = in.dir, append(os.Environ(), in.env...), &stderr
	stdout, err := command.Output()
	if err != nil {
		in.t.Fatalf("%s %q: %v: %s%s", program, args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// installed starts a binary outside the checkout, for a user who has nothing in their home or their cache.
func installed(t *testing.T, program string) (w *world, cache string) {
	cache = t.TempDir()
	w = stopped(t, "HOME="+t.TempDir(), "XDG_CACHE_HOME="+cache)
	w.Binary, w.program, w.Dir = program, program, t.TempDir()
	w.restart()
	return w, cache
}

// decideOnce follows the README, up to what needs ClickHouse.
func (w *world) decideOnce() {
	w.cli("init")
	w.cli("apply", "-f", "policy.yaml")
	key := decode[api.NewKey](w.cli("key", "create", "--tenant", "acme", "--role", "support-bot", "--json"))
	asked := api.Intent{IntentID: "call-1", RunID: "run-1", Tool: "docs.search", Arguments: []byte(`{"query":"printer"}`)}
	verifier := client.NewVerifier(w.URL)
	must(verifier.Verify(w.t.Context(), must(w.as(&key).Ask(w.t.Context(), asked)).Permit, asked.Tool, asked.Arguments))
	contains(w.t, w.cli("log", "verify"), "The log is intact")
}

func TestThePackageRunsWhereverItIsUnpacked(t *testing.T) {
	t.Parallel()
	in := terminal{t: t, dir: t.TempDir()}
	archive := in.run(must(filepath.Abs("../scripts/package")), "--quick", "release files")
	in.dir = filepath.Join(in.dir, "release files")
	equal(t, "what it leaves", len(must(os.ReadDir(in.dir))), 2)
	in.run("sha256sum", "--check", "--strict", filepath.Base(archive)+".sha256")
	in.run("tar", "-xzf", archive)
	unpacked := strings.TrimSuffix(archive, ".tar.gz")
	contains(t, string(must(os.ReadFile(filepath.Join(unpacked, "NOTICE")))), chengine.Version, "Apache License")
	contains(t, string(must(os.ReadFile(filepath.Join(unpacked, "licences/Apache-2.0.txt")))), "Version 2.0, January 2004", "END OF TERMS")
	contains(t, string(must(os.ReadFile(filepath.Join(unpacked, "licences/golang.org/x/sync/LICENSE")))), "The Go Authors")
	equal(t, "the engine is a file of its own", must(os.Lstat(filepath.Join(unpacked, "libchdb.so"))).Mode().IsRegular(), true)

	link := filepath.Join(t.TempDir(), "remit")
	equal(t, "a link to the binary", os.Symlink(filepath.Join(unpacked, "remit"), link), nil)
	w, _ := installed(t, filepath.Join(unpacked, "remit"))
	w.decideOnce()
	contains(t, w.cli("runs", "show", "run-1"), "docs.search", "allow")
	w.Binary, w.program = link, link
	w.restart()
	contains(t, w.cli("runs", "show", "run-1"), "docs.search", "allow")
}

var suggestedCommand = regexp.MustCompile("run `(.+?)`")

func TestGoInstallGivesARemitThatSaysHowToGetItsEngine(t *testing.T) {
	t.Parallel()
	w, cache := installed(t, goInstall(t))
	w.decideOnce()
	_, stderr, _ := w.try("", "runs", "show", "run-1")
	suggested := suggestedCommand.FindStringSubmatch(stderr)
	if suggested == nil {
		t.Fatalf("no command is suggested: %s", stderr)
	}

	// The download is spared: the script finds the engine where it would put it.
	folder := filepath.Join(cache, "remit", "clickhouse-"+chengine.Version)
	equal(t, "the engine", errors.Join(os.MkdirAll(folder, 0o700), os.Symlink(chengine.DefaultLibrary(), filepath.Join(folder, "libchdb.so"))), nil)
	contains(t, terminal{t, w.Dir, []string{"XDG_CACHE_HOME=" + cache}}.run("bash", "-c", suggested[1]), "is installed in "+folder)
	w.awaitRows("1")
	contains(t, w.cli("runs", "show", "run-1"), "docs.search", "allow")
}

// goInstall installs the working tree from a repository of its own, and reaches no host to do it.
// It uses the real module cache, because the build cache knows each dependency by its path there.
func goInstall(t *testing.T) (program string) {
	repository, bin := t.TempDir(), t.TempDir()
	local := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GOPROXY=off", "GOSUMDB=off", "GOBIN=" + bin, "CGO_ENABLED=0",
	}
	terminal{t, repository, local}.run("git", "init", "--bare", "--initial-branch=main")
	checkout := terminal{t, "..", append([]string{"GIT_DIR=" + repository, "GIT_WORK_TREE=.", "GIT_INDEX_FILE=" + filepath.Join(repository, "index")}, local...)}
	checkout.run("git", "add", "--all")
	checkout.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", repository) // which no other run has
	terminal{t, "..", []string{"GOWORK=off"}}.run("go", "list", "-deps", "./cmd/remit")                                 // fetches any that the workspace has in another version

	outside := terminal{t, bin, local}
	modules, commit := outside.run("go", "env", "GOMODCACHE"), checkout.run("git", "rev-parse", "--short=12", "HEAD")
	t.Cleanup(func() {
		for _, pattern := range []string{module + "@*-" + commit, "cache/download/" + module + "/@v/*-" + commit + ".*"} {
			for _, path := range must(filepath.Glob(filepath.Join(modules, pattern))) {
				outside.run("chmod", "-R", "u+w", path)
				equal(t, "removing "+path, os.RemoveAll(path), nil)
			}
		}
	})
	outside.run("go", "install", unoptimised, module+"/cmd/remit@main")
	return filepath.Join(bin, "remit")
}

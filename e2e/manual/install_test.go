package manual_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/testbed"
)

// terminal runs programs in one folder, with extra environment variables.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func (term terminal) run(program string, args ...string) string {
	term.t.Helper()
	var stderr strings.Builder
	command := exec.Command(program, args...)
	command.Dir = term.dir
	command.Env = append(os.Environ(), term.env...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		term.t.Fatalf("%s %q: %v: %s%s", program, args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// startInstalled starts a binary outside the checkout, for a user whose home and cache are empty.
func startInstalled(t *testing.T, program string) (s *testkit.Server, cache string) {
	cache = t.TempDir()
	s = testkit.NewServer(t, "HOME="+t.TempDir(), "XDG_CACHE_HOME="+cache)
	s.Binary = program
	s.Program = program
	s.Dir = t.TempDir()
	s.Restart()
	return s, cache
}

// decideOnce follows the README, up to what needs ClickHouse.
func decideOnce(s *testkit.Server) {
	s.CLI("init")
	s.CLI("apply", "-f", "policy.yaml")
	key := testkit.Decode[api.NewKey](s.CLI("key", "create", "--tenant", "acme", "--role", "support-bot", "--json"))
	asked := api.Intent{IntentID: "call-1", RunID: "run-1", Tool: "docs.search", Arguments: []byte(`{"query":"printer"}`)}
	verifier := client.NewVerifier(s.URL)
	testbed.Must(verifier.Verify(s.T.Context(), testbed.Must(s.As(&key).Ask(s.T.Context(), asked)).Permit, asked.Tool, asked.Arguments))
	testkit.Contains(s.T, s.CLI("log", "verify"), "The log is intact")
}

func TestThePackageRunsWhereverItIsUnpacked(t *testing.T) {
	testbed.OnlyWithAll(t, "builds a release archive, which is slow")
	t.Parallel()
	term := terminal{t: t, dir: t.TempDir()}
	archive := term.run(testbed.Path("scripts/package"), "--quick", "release files")
	term.dir = filepath.Join(term.dir, "release files")
	testkit.Equal(t, "what it leaves", len(testbed.Must(os.ReadDir(term.dir))), 2)
	term.run("sha256sum", "--check", "--strict", filepath.Base(archive)+".sha256")
	term.run("tar", "-xzf", archive)
	unpacked := strings.TrimSuffix(archive, ".tar.gz")
	testkit.Contains(t, string(testbed.Must(os.ReadFile(filepath.Join(unpacked, "NOTICE")))), chengine.Version, "Apache License")
	testkit.Contains(t, string(testbed.Must(os.ReadFile(filepath.Join(unpacked, "licences/Apache-2.0.txt")))),
		"Version 2.0, January 2004", "END OF TERMS")
	testkit.Contains(t, string(testbed.Must(os.ReadFile(filepath.Join(unpacked, "licences/golang.org/x/sync/LICENSE")))), "The Go Authors")
	testkit.Equal(t, "the engine is a file of its own",
		testbed.Must(os.Lstat(filepath.Join(unpacked, "libchdb.so"))).Mode().IsRegular(), true)

	link := filepath.Join(t.TempDir(), "remit")
	testkit.Equal(t, "a link to the binary", os.Symlink(filepath.Join(unpacked, "remit"), link), nil)
	s, _ := startInstalled(t, filepath.Join(unpacked, "remit"))
	decideOnce(s)
	testkit.Contains(t, s.CLI("runs", "show", "run-1"), "docs.search", "allow")
	s.Binary = link
	s.Program = link
	s.Restart()
	testkit.Contains(t, s.CLI("runs", "show", "run-1"), "docs.search", "allow")
}

var suggestedCommand = regexp.MustCompile("run `(.+?)`")

func TestGoInstallGivesARemitThatSaysHowToGetItsEngine(t *testing.T) {
	testbed.OnlyWithAll(t, "compiles Remit again, which is slow")
	t.Parallel()
	s, cache := startInstalled(t, goInstall(t))
	decideOnce(s)
	_, stderr, _ := s.TryCLI("", "runs", "show", "run-1")
	suggested := suggestedCommand.FindStringSubmatch(stderr)
	if suggested == nil {
		t.Fatalf("no command is suggested: %s", stderr)
	}

	// To avoid the download, the engine is linked to where the script would put it.
	folder := filepath.Join(cache, "remit", "clickhouse-"+chengine.Version)
	testkit.Equal(t, "the engine",
		errors.Join(os.MkdirAll(folder, 0o700), os.Symlink(chengine.DefaultLibrary(), filepath.Join(folder, "libchdb.so"))), nil)
	testkit.Contains(t, terminal{t, s.Dir, []string{"XDG_CACHE_HOME=" + cache}}.run("bash", "-c", suggested[1]), "is installed in "+folder)
	s.AwaitToolCalls("1")
	testkit.Contains(t, s.CLI("runs", "show", "run-1"), "docs.search", "allow")
}

// goInstall runs `go install` on a temporary git repository that holds the working tree, without any network access. It
// uses the real module cache, because the build cache identifies each dependency by its path there.
func goInstall(t *testing.T) (program string) {
	repository, bin := t.TempDir(), t.TempDir()
	local := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + testkit.Module,
		"GOPRIVATE=" + testkit.Module, "GONOPROXY=" + testkit.Module, "GOPROXY=off", "GOSUMDB=off", "GOBIN=" + bin, "CGO_ENABLED=0",
	}
	terminal{t, repository, local}.run("git", "init", "--bare", "--initial-branch=main")
	checkout := terminal{
		t, testbed.Path(""),
		append([]string{"GIT_DIR=" + repository, "GIT_WORK_TREE=.", "GIT_INDEX_FILE=" + filepath.Join(repository, "index")}, local...),
	}
	checkout.run("git", "add", "--all")
	checkout.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", repository) // the path makes the commit unique to this run
	terminal{t, testbed.Path(""), []string{"GOWORK=off"}}.run("go", "list", "-deps", "./cmd/remit")                     // downloads the modules that the workspace has in another version

	outside := terminal{t, bin, local}
	modules := outside.run("go", "env", "GOMODCACHE")
	commit := checkout.run("git", "rev-parse", "--short=12", "HEAD")
	t.Cleanup(func() {
		for _, pattern := range []string{testkit.Module + "@*-" + commit, "cache/download/" + testkit.Module + "/@v/*-" + commit + ".*"} {
			for _, path := range testbed.Must(filepath.Glob(filepath.Join(modules, pattern))) {
				outside.run("chmod", "-R", "u+w", path)
				testkit.Equal(t, "removing "+path, os.RemoveAll(path), nil)
			}
		}
	})
	outside.run("go", "install", testkit.Unoptimised, testkit.Module+"/cmd/remit@main")
	return filepath.Join(bin, "remit")
}

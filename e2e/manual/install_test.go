package manual_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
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

func TestRemitWithoutItsEngineSaysHowToGetItAndThenStartsIt(t *testing.T) {
	t.Parallel()
	s, cache := startInstalled(t, testkit.Binary)
	decideOnce(s)
	_, stderr, _ := s.TryCLI("", "runs", "show", "run-1")
	testkit.Contains(t, stderr, "run scripts/install-clickhouse")

	// To avoid the download, the engine is linked to where the script would put it.
	folder := filepath.Join(cache, "remit", "clickhouse-"+chengine.Version)
	testkit.Equal(t, "the engine",
		errors.Join(os.MkdirAll(folder, 0o700), os.Symlink(chengine.DefaultLibrary(), filepath.Join(folder, "libchdb.so"))), nil)
	testkit.Contains(t, terminal{t, s.Dir, []string{"XDG_CACHE_HOME=" + cache}}.run(testbed.Path("scripts/install-clickhouse")),
		"is installed in "+folder)
	s.AwaitToolCalls("1")
	testkit.Contains(t, s.CLI("runs", "show", "run-1"), "docs.search", "allow")
}

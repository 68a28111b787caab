package projection

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/schemas"
)

var (
	damageSeed   = flag.Uint64("seed", 1, "the seed of the damage done to the engine's files")
	damageTrials = flag.Int("trials", 4, "how many files are damaged, one at a time")
)

// fullHistory gives every table rows.
var fullHistory = sync.OnceValue(func() []*events.Commit {
	log := history()
	log.Append(events.Approval, &events.ApprovalAnswered{ApprovalRef: events.ApprovalRef{ApprovalID: "apr_1"}})
	log.Append(events.Issuer, &events.TokenIssued{TokenRef: events.TokenRef{Nonce: "n", RunID: "r", CallID: "call_1"}, AmountCeilingMinor: 5})
	return log.Commits
})

func journalOf(t *testing.T, commits []*events.Commit) *journal.Journal {
	log := testbed.StartNATS(t).Journal()
	appendTo(t, log, commits...)
	return log
}

func appendTo(t *testing.T, log *journal.Journal, commits ...*events.Commit) {
	for _, commit := range commits {
		testbed.Must(log.Append(t.Context(), commit, testbed.Must(log.Last(t.Context(), commit.Subject))))
	}
}

// running is a projector at work.
type running struct {
	*Projector
	t    *testing.T
	stop func()
}

func runProjector(t *testing.T, config Config, beside ...func(context.Context)) running {
	config.Conn, config.LostEventsDir = testbed.Must(Connect(config.DSN, "", nil)), filepath.Join(t.TempDir(), "lost")
	config.RegistryAt = func(ctx context.Context, position uint64) (*catalog.Catalog, error) {
		registry := catalog.New()
		return registry, config.Log.Read(ctx, journal.Everything, 1, position, registry.Observe)
	}
	p := New(config)
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for _, run := range append(beside, func(ctx context.Context) { _ = p.Run(ctx) }) {
		group.Go(func() { run(ctx) })
	}
	stop := func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return running{p, t, stop}
}

// runEmbedded runs an engine on a folder too. Stopping kills the engine, so a stop and a crash leave the same files.
func runEmbedded(t *testing.T, log *journal.Journal, dir string) running {
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), dir, "password"))
	return runProjector(t, Config{Log: log, DSN: engine.WriterDSN(), Engine: engine}, engine.Run)
}

// contents asks for every row of every view, as a reader does.
func (r running) contents() (string, error) {
	var views []string
	for _, view := range schemas.Views() {
		views = append(views, fmt.Sprintf("SELECT '%[1]s ' || toString(tuple(*)) AS row FROM remit.%[1]s", view))
	}
	// These two are answered with the help of indexes.
	views = append(views, "SELECT toString(count()) FROM remit.events WHERE run_id = 'r' AND position > 2",
		"SELECT toString(count()) FROM remit.calls WHERE run_id = 'r' AND time > '2026-01-30'")
	if err := r.Await(r.t.Context(), testbed.Must(r.Log.Last(r.t.Context(), journal.Everything))); err != nil {
		return "", err
	}
	result, err := r.NewReader(r.Conn).QueryFormat(r.t.Context(), "TSV", "SELECT * FROM ("+strings.Join(views, " UNION ALL ")+") ORDER BY ALL")
	if err != nil {
		return "", err
	}
	defer result.Close()
	rows, err := io.ReadAll(result)
	return string(rows), err
}

// firstAnswer waits out errors, which a reader may be given, and returns the first answer, which must be right.
func (r running) firstAnswer() (rows string) {
	r.t.Helper()
	var last string
	testbed.Eventually(r.t, "ClickHouse answers", func() bool {
		var err error
		if rows, err = r.contents(); err != nil && err.Error() != last {
			last = err.Error()
			r.t.Log(last)
		}
		return err == nil
	})
	return rows
}

func (r running) expect(want string) {
	r.t.Helper()
	if got := r.firstAnswer(); got != want {
		r.t.Errorf("the views hold\n%s\nwant\n%s", got, want)
	}
}

// filledFolder returns an engine's folder with several parts in each table, the log that it is of, and what its views hold.
func filledFolder(t *testing.T) (dir string, log *journal.Journal, contents string) {
	dir, log = t.TempDir(), journalOf(t, nil)
	r := runEmbedded(t, log, dir)
	for some := range slices.Chunk(fullHistory(), 7) {
		appendTo(t, log, some...)
		contents = r.firstAnswer()
	}
	r.stop()
	return dir, log, contents
}

// copyOf keeps the links that the engine has from its databases' names to their folders.
func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	testbed.Check(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func filesByName(t *testing.T, dir string) map[string][]string {
	files := map[string][]string{}
	testbed.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[entry.Name()] = append(files[entry.Name()], path)
		}
		return err
	}))
	return files
}

var damages = []struct {
	name string
	// do returns the new content, or nil to remove the file. It is given at least one byte.
	do func(content []byte, random *rand.Rand) []byte
}{
	{"flip", func(content []byte, random *rand.Rand) []byte {
		content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		return content
	}},
	{"cut", func(content []byte, random *rand.Rand) []byte { return content[:random.IntN(len(content))] }},
	{"zero", func(content []byte, _ *rand.Rand) []byte { return make([]byte, len(content)) }},
	{"remove", func([]byte, *rand.Rand) []byte { return nil }},
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	content := testbed.Must(os.ReadFile(path))
	if len(content) == 0 {
		content = []byte{0}
	}
	if content = change(content); content == nil {
		testbed.Check(t, os.Remove(path))
	} else {
		testbed.Check(t, os.WriteFile(path, content, 0o600))
	}
}

func TestDamageToAnyFileIsRepairedBeforeAnyAnswer(t *testing.T) {
	t.Parallel()
	whole, log, want := filledFolder(t)
	files := filesByName(t, whole)
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	names := slices.Sorted(maps.Keys(files))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	// Four times as many trials as there are names do each damage to a file of each name.
	for trial := range *damageTrials {
		name, damage := names[trial%len(names)], damages[(trial%len(names)+trial/len(names))%len(damages)]
		path := files[name][random.IntN(len(files[name]))]
		t.Run(damage.name+" "+name, func(t *testing.T) {
			dir := copyOf(t, whole)
			edit(t, filepath.Join(dir, path), func(content []byte) []byte { return damage.do(content, random) })
			runEmbedded(t, log, dir).expect(want)
		})
	}

	replace := func(from, to string) func([]byte) []byte {
		return func(content []byte) []byte { return []byte(strings.Replace(string(content), from, to, 1)) }
	}
	// Each of these is found by another step of the check.
	for _, known := range []struct {
		what, name string
		change     func([]byte) []byte
	}{
		{"parts that the engine sets aside", "data.bin", func([]byte) []byte { return []byte{} }},
		{"a column of another type", "columns.txt", replace("DateTime64(3", "DateTime64(2")},
		{"an index that skips the wrong rows", "call_rows.sql", replace("0.0001", "0.0201")},
		{"a span of time that skips the wrong parts", "minmax_time.idx", func(content []byte) []byte { return make([]byte, len(content)) }},
		{"a database that cannot be loaded", "remit.sql", replace("ATTACH", "ATTACK")},
	} {
		t.Run(known.what, func(t *testing.T) {
			dir := copyOf(t, whole)
			for _, path := range files[known.name] {
				if isOfCalls(whole, path) || filepath.Ext(path) == ".sql" {
					edit(t, filepath.Join(dir, path), known.change)
				}
			}
			runEmbedded(t, log, dir).expect(want)
		})
	}

	t.Run("whole files are kept until they are damaged in use", func(t *testing.T) {
		dir := copyOf(t, whole)
		r := runEmbedded(t, log, dir)
		r.expect(want)
		if starts := r.Engine.Starts(); starts != 1 {
			t.Errorf("the engine was started %d times", starts)
		}
		for _, path := range filesByName(t, dir)["data.bin"] {
			if isOfCalls(dir, path) {
				edit(t, filepath.Join(dir, path), func(content []byte) []byte { return make([]byte, len(content)) })
			}
		}
		r.expect(want)
	})
}

func isOfCalls(dir, path string) bool {
	columns, _ := os.ReadFile(filepath.Join(dir, filepath.Dir(path), "columns.txt")) // only parts have one
	return strings.Contains(string(columns), "`verdict`")
}

func TestAProjectionThatIsAheadOfItsLogOrDiffersIsRebuilt(t *testing.T) {
	t.Parallel()
	const kept = 9
	ahead, _, _ := filledFolder(t)
	other := testbed.NewLog()
	for _, commit := range fullHistory()[:kept] {
		other.Append(commit.Writer(), dataOf(commit)...)
	}
	for i := range 20 {
		other.CreateKey(fmt.Sprint("later", i), api.Grant{})
	}
	for what, commits := range map[string][]*events.Commit{"cut short": fullHistory()[:kept], "cut short and grown again": other.Commits} {
		t.Run(what, func(t *testing.T) {
			log := journalOf(t, commits)
			r := runEmbedded(t, log, copyOf(t, ahead))
			r.expect(runEmbedded(t, log, t.TempDir()).firstAnswer())
			saved := testbed.Must(filepath.Glob(filepath.Join(r.LostEventsDir, "*.jsonl")))
			if len(saved) != 1 {
				t.Fatalf("the lost events are in %v", saved)
			}
			lost := string(testbed.Must(os.ReadFile(saved[0])))
			if !strings.HasPrefix(lost, fmt.Sprintf(`{"position":%d,`, kept+1)) || !strings.Contains(lost, `"nonce":"n"`) {
				t.Errorf("the lost events are\n%s", lost)
			}
		})
	}
}

func dataOf(commit *events.Commit) (data []events.Data) {
	for _, event := range testbed.Must(commit.Events()) {
		data = append(data, event.Data)
	}
	return data
}

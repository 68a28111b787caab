package projection

import (
	"flag"
	"fmt"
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
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	damageSeed   = flag.Uint64("seed", 1, "the seed of the damage done to the engine's files")
	damageTrials = flag.Int("trials", 4, "how many files are damaged, one at a time")
)

// allTablesLog is sampleLog with events that give approval_rows and payment_rows rows too.
var allTablesLog = sync.OnceValue(func() []*events.Commit {
	log := sampleLog()
	log.Append(events.Approval, &events.ApprovalAnswered{ApprovalRef: events.ApprovalRef{ApprovalID: "apr_1"}})
	token := events.TokenRef{Nonce: "n", RunID: "r", CallID: "call_1"}
	log.Append(events.Issuer, &events.TokenIssued{TokenRef: token, AmountCeilingMinor: 5})
	return log.Commits
})

// filledFolder projects allTablesLog in several batches, so that the tables have several parts. It returns the engine's
// folder, the log, and the contents of the views.
func filledFolder(t *testing.T) (dir string, log *journal.Journal, contents string) {
	dir = t.TempDir()
	log = journalOf(t, nil)
	projector := startEmbedded(t, log, dir)
	for commits := range slices.Chunk(allTablesLog(), 7) {
		appendTo(t, log, commits...)
		contents = projector.firstAnswer()
	}
	projector.stop()
	return dir, log, contents
}

// copyOf copies an engine's folder, including the symbolic links from its databases' names to their folders.
func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	testbed.Check(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// filesByName returns the relative paths of the files under dir, grouped by their base names.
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

// damages lists the ways in which a file is damaged.
var damages = []struct {
	name string
	// do returns the new content, or nil to remove the file. It is given at least one byte.
	do func(content []byte, random *rand.Rand) []byte
}{
	{"flip", func(content []byte, random *rand.Rand) []byte {
		content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		return content
	}},
	{"truncate", func(content []byte, random *rand.Rand) []byte { return content[:random.IntN(len(content))] }},
	{"zero", func(content []byte, _ *rand.Rand) []byte { return make([]byte, len(content)) }},
	{"remove", func([]byte, *rand.Rand) []byte { return nil }},
}

// edit replaces a file's content with what change returns, or removes the file if that is nil.
func edit(t *testing.T, path string, change func([]byte) []byte) {
	content := testbed.Must(os.ReadFile(path))
	if len(content) == 0 {
		content = []byte{0}
	}
	content = change(content)
	if content == nil {
		testbed.Check(t, os.Remove(path))
	} else {
		testbed.Check(t, os.WriteFile(path, content, 0o600))
	}
}

func TestDamageToAnyFileIsRepairedBeforeAnyAnswer(t *testing.T) {
	t.Parallel()
	intact, log, want := filledFolder(t)
	files := filesByName(t, intact)
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	names := slices.Sorted(maps.Keys(files))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	// With four times as many trials as there are names, every kind of damage is done to a file of every name.
	for trial := range *damageTrials {
		round, index := trial/len(names), trial%len(names)
		name := names[index]
		damage := damages[(index+round)%len(damages)]
		path := files[name][random.IntN(len(files[name]))]
		t.Run(damage.name+" "+name, func(t *testing.T) {
			dir := copyOf(t, intact)
			edit(t, filepath.Join(dir, path), func(content []byte) []byte { return damage.do(content, random) })
			startEmbedded(t, log, dir).expect(want)
		})
	}

	replace := func(from, to string) func([]byte) []byte {
		return func(content []byte) []byte { return []byte(strings.Replace(string(content), from, to, 1)) }
	}
	// Each of these is found by a different step of the check.
	for _, known := range []struct {
		what, name string
		change     func([]byte) []byte
	}{
		{"parts that the engine detaches", "data.bin", func([]byte) []byte { return []byte{} }},
		{"a column of another type", "columns.txt", replace("DateTime64(3", "DateTime64(2")},
		{"an index that skips the wrong rows", "call_rows.sql", replace("0.0001", "0.0201")},
		{"a time range that skips the wrong parts", "minmax_time.idx", func(content []byte) []byte { return make([]byte, len(content)) }},
		{"a version table that cannot be loaded", "schema_migrations.sql", replace("ATTACH", "ATTACK")},
		{"a database that cannot be loaded", "remit.sql", replace("ATTACH", "ATTACK")},
	} {
		t.Run(known.what, func(t *testing.T) {
			dir := copyOf(t, intact)
			for _, path := range files[known.name] {
				if isInCallRows(intact, path) || filepath.Ext(path) == ".sql" {
					edit(t, filepath.Join(dir, path), known.change)
				}
			}
			startEmbedded(t, log, dir).expect(want)
		})
	}

	t.Run("intact files are kept until they are damaged in use", func(t *testing.T) {
		dir := copyOf(t, intact)
		projector := startEmbedded(t, log, dir)
		projector.expect(want)
		if starts := projector.Engine.Starts(); starts != 1 {
			t.Errorf("the engine was started %d times", starts)
		}
		for _, path := range filesByName(t, dir)["data.bin"] {
			if isInCallRows(dir, path) {
				edit(t, filepath.Join(dir, path), func(content []byte) []byte { return make([]byte, len(content)) })
			}
		}
		projector.expect(want)
	})
}

// isInCallRows reports whether a file belongs to a part of call_rows.
func isInCallRows(dir, path string) bool {
	columns, _ := os.ReadFile(filepath.Join(dir, filepath.Dir(path), "columns.txt")) // Only a part has this file.
	return strings.Contains(string(columns), "`verdict`")
}

func TestAProjectionThatIsAheadOfItsLogOrDiffersIsRebuilt(t *testing.T) {
	t.Parallel()
	const kept = commitsToPolicyChange
	ahead, _, _ := filledFolder(t)
	other := testbed.NewLog()
	for _, commit := range allTablesLog()[:kept] {
		other.Append(commit.Writer(), dataOf(commit)...)
	}
	for i := range 20 {
		other.CreateKey(fmt.Sprint("later", i), api.Grant{})
	}
	logs := map[string][]*events.Commit{"truncated": allTablesLog()[:kept], "truncated and grown again": other.Commits}
	for what, commits := range logs {
		t.Run(what, func(t *testing.T) {
			log := journalOf(t, commits)
			projector := startEmbedded(t, log, copyOf(t, ahead))
			projector.expect(startEmbedded(t, log, t.TempDir()).firstAnswer())
			saved := testbed.Must(filepath.Glob(filepath.Join(projector.LostEventsDir, "*.jsonl")))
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

package testbed

import (
	"bufio"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
)

// CheckSnapshots checks that a state survives a snapshot. It folds StoredLog into two states, saves and reloads one of
// them after every commit, and compares the two. If view is not nil, it selects the part of a state to compare.
func CheckSnapshots[S runner.Writer](t *testing.T, service events.Service, empty func() S, view func(S) any) {
	if view == nil {
		view = func(state S) any { return state }
	}
	straight, resumed, kept := empty(), empty(), filepath.Join(t.TempDir(), "state")
	writing, reading := snapshot.At(kept, empty()), snapshot.At(kept, empty())
	for _, commit := range StoredLog(t) {
		for _, state := range []S{straight, resumed} {
			Check(t, Fold(service, state, commit))
		}
		later := commit.Time.Add(100 * 365 * 24 * time.Hour)
		if !reflect.DeepEqual(view(straight), view(resumed)) || !reflect.DeepEqual(straight.Due(later), resumed.Due(later)) {
			t.Fatalf("%s: the states differ after position %d", service, commit.Position)
		}
		Check(t, writing.Save(writing.Capture(resumed), snapshot.Mark{}))
		resumed = empty()
		Must(reading.Load(resumed))
	}
}

// Fold gives a commit to a service's state as a replay does.
func Fold(service events.Service, state runner.Writer, commit *events.Commit) error {
	if commit.Subject == service.Subject() {
		if err := commit.Each(state.Apply); err != nil {
			return err
		}
	}
	return state.Observe(commit)
}

// StoredLog returns a log with every type of event of the first release.
func StoredLog(t *testing.T) (commits []*events.Commit) {
	export := Must(os.Open(Path("e2e/testdata/stored/log-format-1/log.jsonl")))
	defer export.Close()
	lines := bufio.NewScanner(export)
	for lines.Buffer(nil, 2*events.MaxCommitBytes); lines.Scan(); {
		var line struct {
			Position uint64         `json:"position"`
			Commit   jsontext.Value `json:"commit"`
		}
		Check(t, json.Unmarshal(lines.Bytes(), &line))
		if line.Commit != nil {
			commits = append(commits, Must(events.ParseCommit(line.Position, line.Commit)))
		}
	}
	return commits
}

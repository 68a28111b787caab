package testbed

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/snapshot"
)

// CheckSnapshots folds each stored log twice, once through a snapshot after every commit, and compares the two as they go.
// It is called from a service's folder. If view is set, it gives what is compared of a state.
func CheckSnapshots[S runner.Writer](t *testing.T, service events.Service, empty func() S, view func(S) any) {
	if view == nil {
		view = func(state S) any { return state }
	}
	logs := Must(filepath.Glob("../../e2e/testdata/stored/*/log.jsonl"))
	if len(logs) == 0 {
		t.Fatal("there is no stored log")
	}
	for _, path := range logs {
		straight, resumed, kept := empty(), empty(), filepath.Join(t.TempDir(), "state")
		for _, commit := range readExport(t, path) {
			for _, state := range []S{straight, resumed} {
				if commit.Subject == service.Subject() {
					Check(t, commit.Each(state.Apply))
				}
				Check(t, state.Observe(commit))
			}
			later := commit.Time.Add(100 * 365 * 24 * time.Hour)
			if !reflect.DeepEqual(view(straight), view(resumed)) || !reflect.DeepEqual(straight.Due(later), resumed.Due(later)) {
				t.Fatalf("%s: the states differ after position %d", path, commit.Position)
			}
			file := snapshot.At(kept, empty())
			Check(t, file.Save(file.Capture(resumed), snapshot.Mark{}))
			resumed = empty()
			Must(snapshot.At(kept, empty()).Load(resumed))
		}
	}
}

func readExport(t *testing.T, path string) (commits []*events.Commit) {
	export := Must(os.Open(path))
	defer export.Close()
	lines := bufio.NewScanner(export)
	for lines.Buffer(nil, 2*events.MaxCommitBytes); lines.Scan(); {
		var line struct {
			Position uint64
			Commit   json.RawMessage
		}
		if Check(t, json.Unmarshal(lines.Bytes(), &line)); line.Commit != nil {
			commits = append(commits, Must(events.ParseCommit(line.Position, line.Commit)))
		}
	}
	return commits
}

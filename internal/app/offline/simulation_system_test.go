package offline

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/registry"
)

// restartable is the system under simulation: the real services, whose states can be thrown away and built again.
type restartable struct {
	*system
	t        *testing.T
	settings *config.Settings
	// first is the catalog that the services had before the log's first commit.
	first *catalog.Catalog
	tape  *tape
	// snapshots holds the file of each service, and snapshotAt is the number of commits that the files include.
	snapshots  map[events.Service]*snapshot.File
	snapshotAt int
}

// tape is a state that only keeps the log's commits.
type tape struct{ commits []*events.Commit }

func (*tape) Apply(events.Event) error  { return nil }
func (*tape) Due(time.Time) events.Data { return nil }

// Observe keeps a commit as it is read from its bytes, so that a restart sees only what was really written.
func (t *tape) Observe(commit *events.Commit) error {
	stored, err := events.ParseCommit(commit.Position, commit.Bytes)
	t.commits = append(t.commits, stored)
	return err
}

func startRestartable(t *testing.T, rules *naivePolicy, now time.Time) *restartable {
	r := &restartable{
		t: t, settings: testbed.Must(config.Defaults()), first: testbed.Must(registry.OfflineCatalog(readPolicy(t, rules))),
		tape: new(tape), snapshots: map[events.Service]*snapshot.File{},
	}
	r.system = join(memlog.New(now), catalog.New(), r.settings)
	dir := t.TempDir()
	for service, empty := range r.log.States() {
		r.snapshots[service] = snapshot.At(filepath.Join(dir, string(service)), empty)
	}
	r.system = join(r.log, r.first, r.settings)
	r.log.Join(events.Audit, r.tape)
	r.takeSnapshots()
	return r
}

// readPolicy passes the model's policy through the reader of users' files.
func readPolicy(t *testing.T, rules *naivePolicy) *policy.Document {
	text := testbed.Must(json.Marshal(rules, json.Deterministic(true)))
	file, err := policyfile.Read(text)
	if err != nil {
		t.Fatalf("%v, in %s", err, text)
	}
	return file.Document
}

func (r *restartable) takeSnapshots() {
	states := r.log.States()
	for service, file := range r.snapshots {
		testbed.Check(r.t, file.Save(file.Capture(states[service]), snapshot.Mark{}))
	}
	r.snapshotAt = len(r.tape.commits)
}

// restartFromLog replaces every service with one that has read the whole log.
func (r *restartable) restartFromLog() {
	r.system = join(r.log, r.first, r.settings)
	r.fold(r.tape.commits)
}

// restartFromSnapshots replaces every service with one that has loaded its last snapshot and read the log after it.
func (r *restartable) restartFromSnapshots() {
	r.system = join(r.log, catalog.New(), r.settings)
	states := r.log.States()
	for service, file := range r.snapshots {
		testbed.Must(file.Load(states[service]))
	}
	r.fold(r.tape.commits[r.snapshotAt:])
}

// checkTheLedgersFold checks that the ledger's state does not depend on when it reads its own commits back, and that it
// can read the log under any correction of the clock.
func (r *restartable) checkTheLedgersFold() {
	empty := func() runner.Writer {
		return join(memlog.New(r.log.Now()), r.first, r.settings).log.States()[events.Ledger]
	}
	testbed.CheckLiveAgainstReplay(r.t, events.Ledger, r.tape.commits[:300], empty, nil)
	testbed.CheckCorrections(r.t, events.Ledger, r.tape.commits, empty)
}

func (r *restartable) fold(commits []*events.Commit) {
	states := r.log.States()
	for service := range r.snapshots {
		for _, commit := range commits {
			testbed.Check(r.t, testbed.Fold(service, states[service], commit))
		}
	}
}

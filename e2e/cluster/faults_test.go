package cluster_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	faultsFor  = flag.Duration("faults", 0, "how long the fault test goes on, past one of each fault")
	faultsSeed = flag.Uint64("faults-seed", 1, "the seed of the faults' order and victims")
)

// fault is a failure that a test injects into the cluster.
type fault struct {
	name string
	// inject starts the fault. It returns a function that ends the fault, or nil if the fault is already over.
	inject func(l *faultWorkload, random *rand.Rand) (mend func())
}

// maxHealthyLag is how many commits an instance may be behind the log and still count as recovered.
const maxHealthyLag = 200

// minFaultDuration is longer than an active instance's lease, so that every fault forces a takeover.
const minFaultDuration = 2500 * time.Millisecond

// activeOf chooses the active instance of one of the services.
func activeOf(services ...string) func(*faultWorkload, *rand.Rand) *harness.Node {
	return func(w *faultWorkload, random *rand.Rand) *harness.Node {
		return w.active(services[random.IntN(len(services))])
	}
}

func randomGateway(w *faultWorkload, random *rand.Rand) *harness.Node {
	return w.Of("gateway")[random.IntN(2)]
}

// streamLeader chooses the NATS server that leads the log's stream.
func streamLeader(w *faultWorkload, _ *rand.Rand) *harness.Node {
	servers := w.Of("nats")
	at := -1
	conn := testbed.Must(w.Connect("operator"))
	defer conn.Close()
	testbed.Eventually(w.t, "the log has a leader", func() bool {
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		if stream, err := testbed.Must(jetstream.New(conn)).Stream(ctx, journal.Stream); err == nil {
			at = slices.IndexFunc(servers, func(server *harness.Node) bool { return server.Name == stream.CachedInfo().Cluster.Leader })
		}
		return at >= 0
	})
	return servers[at]
}

// onNode combines a way to choose a node with a fault to inject into it.
func onNode(
	victim func(*faultWorkload, *rand.Rand) *harness.Node, inject func(*faultWorkload, *harness.Node) func(),
) func(*faultWorkload, *rand.Rand) func() {
	return func(w *faultWorkload, random *rand.Rand) func() { return inject(w, victim(w, random)) }
}

func kill(w *faultWorkload, node *harness.Node) func() {
	node.Kill()
	return func() { testbed.Check(w.t, harness.StartAll(node)) }
}

func pause(_ *faultWorkload, node *harness.Node) func() {
	node.Signal(syscall.SIGSTOP)
	return func() { node.Signal(syscall.SIGCONT) }
}

func partition(_ *faultWorkload, node *harness.Node) func() {
	out := node.Out.Shut()
	in := node.In.Shut()
	return func() {
		out()
		in()
	}
}

// delayWrites holds back the active ledger's writes while it goes on deciding, so that its commit arrives after the
// standby has taken over. Only the fence on appends can reject that commit.
var delayWrites = fault{"delay the ledger's writes", func(l *faultWorkload, _ *rand.Rand) func() {
	ledgers := l.Of("budget-ledger")
	first := l.active("budget-ledger")
	other := ledgers[1-slices.Index(ledgers, first)]
	wrote := func() string {
		_, metrics := l.get(other.Address("monitor") + "/metrics")
		_, count, _ := strings.Cut(metrics, "\nremit_events_total")
		count, _, _ = strings.Cut(count, "\n")
		return count
	}
	before := wrote()
	open := first.Out.Shut()
	defer open()
	testbed.Eventually(l.t, "the other ledger writes", func() bool { return wrote() != before })
	return nil
}}

var faults = []fault{
	delayWrites,
	{"kill authorization or the ledger", onNode(activeOf("authorization", "budget-ledger"), kill)},
	{"kill another service", onNode(activeOf("spend-issuer", "approval", "registry", "audit", "reconciliation"), kill)},
	{"pause a service", onNode(activeOf("authorization", "budget-ledger", "spend-issuer", "approval", "registry"), pause)},
	{"cut a service off", onNode(activeOf("authorization", "budget-ledger", "spend-issuer", "approval", "registry"), partition)},
	{"kill a gateway", onNode(randomGateway, kill)},
	{"kill the stream's leader", onNode(streamLeader, kill)},
	{"pause the stream's leader", onNode(streamLeader, pause)},
	{"cut the stream's leader off", onNode(streamLeader, partition)},
	{"stop ClickHouse", func(l *faultWorkload, _ *rand.Rand) func() {
		l.ClickHouse.Stop()
		return l.ClickHouse.Start
	}},
}

// awaitProgress waits until a complete new round of each kind has run, or a process has exited. It reports whether
// every process is still running.
func (w *faultWorkload) awaitProgress(what string) bool {
	var before []int64
	for kind := range w.rounds {
		before = append(before, w.rounds[kind].Load())
	}
	testbed.Eventually(w.t, "work goes on "+what, func() bool {
		for kind, count := range before {
			if w.rounds[kind].Load() < count+2 {
				return w.hasFailed()
			}
		}
		return true
	})
	return !w.hasFailed()
}

func (w *faultWorkload) hasFailed() bool {
	return slices.ContainsFunc(w.Nodes, func(node *harness.Node) bool { return node.Failed() })
}

// awaitRecovery waits until each gateway decides and sees every instance as healthy. Retries would otherwise hide a
// gateway that never recovers.
func (w *faultWorkload) awaitRecovery() bool {
	for _, gateway := range w.Of("gateway") {
		var seen any
		defer func() {
			if w.t.Failed() {
				w.t.Logf("%s says %+v", gateway.Name, seen)
			}
		}()
		testbed.Eventually(w.t, gateway.Name+" has recovered", func() bool {
			status, err := w.Client(gateway, w.RootKey).Status(w.ctx)
			if err != nil {
				seen = err
				return w.hasFailed()
			}
			seen = *status
			_, err = w.Client(gateway, w.keys["agent"]).Ask(w.ctx, testkit.Intent(time.Now().UnixNano(), "probe", "free"))
			healthy := slices.DeleteFunc(slices.Clone(status.Instances), func(i api.Instance) bool {
				return (i.Role != api.RoleActive && i.Role != api.RoleStandby) || i.Lag > maxHealthyLag
			})
			expected := 2*len(events.Services()) + 2 // two of each service, and two gateways
			return w.hasFailed() || (err == nil && len(status.Faults) == 0 && len(healthy) == expected)
		})
	}
	return !w.hasFailed()
}

// runFaults injects the faults that next returns into a cluster under load, one at a time, and returns the guarantees
// that were violated.
func runFaults(t *testing.T, program string, next func(*rand.Rand) *fault) (violations []string) {
	random := rand.New(rand.NewPCG(*faultsSeed, 0))
	answering, cancelAnswers := context.WithCancel(t.Context())
	w := newFaultWorkload(answering, startCluster(t, program, "REMIT_SNAPSHOT_EVENTS=300"))
	loading, finish := context.WithCancel(answering)
	var running sync.WaitGroup
	running.Go(func() { w.run(loading) })
	defer func() {
		running.Wait()
		if t.Failed() {
			t.Logf("the last of each setback:\n%s", testbed.Must(json.MarshalIndent(w.retriedErrors, "", "")))
		}
	}()
	defer cancelAnswers()
	defer finish()

	healthy := w.awaitProgress("at first")
	for f := next(random); f != nil && healthy; f = next(random) {
		began := time.Now()
		if undo := f.inject(w, random); undo != nil {
			minimum := time.After(minFaultDuration)
			w.awaitProgress("despite: " + f.name)
			<-minimum
			undo()
		}
		healthy = w.awaitProgress("after: "+f.name) && w.awaitRecovery()
		t.Logf("%s: %.1f s", f.name, time.Since(began).Seconds())
	}
	finish()
	if !healthy {
		cancelAnswers()
	}
	running.Wait()

	t.Logf("%d answers, with the seed %d", len(w.history), *faultsSeed)
	violations = slices.Concat(w.errs, w.anomalies(), w.checkHistory(), w.checkLog())
	if len(violations) == 0 {
		testkit.Contains(t, w.cli("log", "verify"), "intact")
		violations = w.checkProjection()
	}
	return violations
}

// checkProjection checks that ClickHouse has each call that was answered, once. A query waits for the projection to catch
// up, so the first one that succeeds must be complete.
func (w *faultWorkload) checkProjection() (violations []string) {
	var listing string
	defer func() {
		if w.t.Failed() {
			w.t.Logf("the last query gave: %.500s", listing)
		}
	}()
	testbed.Eventually(w.t, "ClickHouse answers", func() bool {
		var err error
		listing, err = w.try(nil, "query", "SELECT intent_id FROM tool_calls WHERE run_id != 'probe'", "--format", "TSV")
		return err == nil
	})
	rows := map[string]int{}
	for _, id := range strings.Fields(listing) {
		rows[id]++
	}
	answered := map[string]bool{}
	for _, operation := range w.history {
		if asked := operation.Input.(step); slices.Contains([]string{"call", "try", "again", "refund", "delegated"}, asked.verb) {
			answered[asked.id] = true
			if rows[asked.id] != 1 {
				violations = append(violations,
					fmt.Sprintf("%s was answered %s, and ClickHouse has it %d times", asked.id, operation.Output, rows[asked.id]))
			}
		}
	}
	for id := range rows {
		if !answered[id] {
			violations = append(violations, "ClickHouse has the call "+id+", which was never answered")
		}
	}
	return violations
}

// checkHistory checks that the responses about each object are linearizable.
func (w *faultWorkload) checkHistory() (violations []string) {
	for _, part := range model.Partition(w.history) {
		if !porcupine.CheckOperations(model, part) {
			violations = append(violations, fmt.Sprintf("this history is not linearizable: %v", part))
		}
	}
	return violations
}

// checkLog checks the log against the limits and the history. It reads the stream directly, so no service needs to be
// up.
func (w *faultWorkload) checkLog() (violations []string) {
	conn := testbed.Must(w.Connect("operator"))
	defer conn.Close()
	ctx := w.t.Context()
	verifier := events.NewVerifier()
	log := testbed.Must(journal.Find(ctx, testbed.Must(jetstream.New(conn)), nil))
	recorded := map[string]int{}
	used := map[string]int{}
	note := func(what, object string, amount, limit int) {
		used[object] += amount
		if used[object] > limit {
			violations = append(violations, fmt.Sprintf("%s: %s has used %d of %d", what, object, used[object], limit))
		}
	}
	var damage error
	testbed.Check(w.t,
		log.Read(ctx, journal.Everything, 1, testbed.Must(log.Last(ctx, journal.Everything)), func(commit *events.Commit) error {
			if damage == nil {
				damage = verifier.Add(commit)
			}
			return commit.Each(func(event events.Event) error {
				switch data := event.Data.(type) {
				case *events.BudgetReserved:
					recorded["allow "+data.IntentID]++
					if data.TaskID != "" {
						note("a limit is exceeded", data.TaskID, tokenCeiling, taskBudget)
					} else {
						note("a limit is exceeded", data.RunID, int(data.HoldUSD/api.Dollar), runBudget)
					}
				case *events.BudgetSettled:
					recorded["done "+data.IntentID]++
					note("", data.RunID, callCost-callHold, runBudget+callHold)
				case *events.BudgetRefused:
					recorded[string(data.Reason)+" "+data.IntentID] = 1
				case *events.BudgetDeferred:
					recorded[string(data.Reason)+" "+data.IntentID] = 1
				case *events.IntentDenied:
					recorded[string(data.Reason)+" "+data.IntentID] = 1
				case *events.IntentDismissed:
					recorded[string(data.Reason)+" "+data.IntentID] = 1
				case *events.TokenUsed:
					recorded["accepted "+data.UseID]++
					note("a nonce is used twice", data.Nonce, 1, 1)
				case *events.TokenRefused:
					recorded[string(data.Reason)+" "+data.UseID] = 1
				}
				return nil
			})
		}))
	if damage != nil {
		violations = append(violations, "the log does not verify: "+damage.Error())
	}
	for _, operation := range w.history {
		answer, _, _ := strings.Cut(operation.Output.(string), " ")
		if id := operation.Input.(step).id; id != "" && recorded[answer+" "+id] != 1 {
			violations = append(violations,
				fmt.Sprintf("%s was answered %s, which the log has %d times", id, answer, recorded[answer+" "+id]))
		}
	}
	return violations
}

func TestAClusterKeepsItsGuaranteesThroughFaults(t *testing.T) {
	testbed.OnlyWithAll(t, "injects faults, which is slow")
	var left []int
	var until time.Time
	// Each fault comes once, in a random order. Random faults then follow for as long as -faults says.
	nextFault := func(random *rand.Rand) *fault {
		if until.IsZero() {
			left = random.Perm(len(faults))
			until = time.Now().Add(*faultsFor)
		}
		if len(left) == 0 {
			if !time.Now().Before(until) {
				return nil
			}
			left = []int{random.IntN(len(faults))}
		}
		next := &faults[left[0]]
		left = left[1:]
		return next
	}
	for _, violation := range runFaults(t, testkit.Binary, nextFault) {
		t.Error(violation)
	}
}

// The fence is the check that rejects an append from an instance that has been replaced. The product has no switch for
// it, so this test builds a binary without it, to show that the fault test would notice.
func TestWithoutTheFenceTheFaultTestFails(t *testing.T) {
	testbed.OnlyWithAll(t, "injects faults, which is slow")
	const fence = ", jetstream.WithExpectLastSequencePerSubject(after)"
	dir := t.TempDir()
	source := testbed.Path("internal/eventlog/journal/append.go")
	fenced := string(testbed.Must(os.ReadFile(source)))
	testkit.Contains(t, fenced, fence)
	unfenced, overlay := filepath.Join(dir, "append.go"), filepath.Join(dir, "overlay.json")
	testbed.Check(t, os.WriteFile(unfenced, []byte(strings.Replace(fenced, fence, "", 1)), 0o600),
		os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, source, unfenced), 0o600))
	program := testkit.Build(dir, "-overlay", overlay, testkit.Unoptimised)
	tries := 0
	violations := runFaults(t, program, func(*rand.Rand) *fault {
		tries++
		if tries > 5 {
			return nil
		}
		return &delayWrites
	})
	t.Logf("%.2000s", strings.Join(violations, "\n"))
	testkit.Contains(t, strings.Join(violations, "\n"), "the log does not verify")
}

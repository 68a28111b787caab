package e2e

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
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	faultsFor  = flag.Duration("faults", 0, "how long the fault test goes on, past one of each fault")
	faultsSeed = flag.Uint64("faults-seed", 1, "the seed of the faults' order and victims")
)

// A fault hurts the cluster, and returns how to mend it.
type fault struct {
	name string
	hurt func(l *load, random *rand.Rand) (mend func())
}

// outlastsLease is how long a fault lasts at least.
const outlastsLease = 2500 * time.Millisecond

func activeOf(services ...string) func(*load, *rand.Rand) *harness.Node {
	return func(l *load, random *rand.Rand) *harness.Node { return l.active(services[random.IntN(len(services))]) }
}

func aGateway(l *load, random *rand.Rand) *harness.Node { return l.Of("gateway")[random.IntN(2)] }

func streamLeader(l *load, _ *rand.Rand) *harness.Node {
	servers, at := l.Of("nats"), -1
	conn := must(l.Connect("operator"))
	defer conn.Close()
	testbed.Eventually(l.t, "the log has a leader", func() bool {
		ctx, cancel := context.WithTimeout(l.ctx, time.Second)
		defer cancel()
		if stream, err := must(jetstream.New(conn)).Stream(ctx, journal.Stream); err == nil {
			at = slices.IndexFunc(servers, func(server *harness.Node) bool { return server.Name == stream.CachedInfo().Cluster.Leader })
		}
		return at >= 0
	})
	return servers[at]
}

func on(victim func(*load, *rand.Rand) *harness.Node, hurt func(*load, *harness.Node) func()) func(*load, *rand.Rand) func() {
	return func(l *load, random *rand.Rand) func() { return hurt(l, victim(l, random)) }
}

func kill(l *load, node *harness.Node) func() {
	node.Kill()
	return func() { testbed.Check(l.t, harness.StartAll(node)) }
}

func pause(_ *load, node *harness.Node) func() {
	node.Signal(syscall.SIGSTOP)
	return func() { node.Signal(syscall.SIGCONT) }
}

func cutOff(_ *load, node *harness.Node) func() {
	out, in := node.Out.Shut(), node.In.Shut()
	return func() { out(); in() }
}

// delayWrites lets an instance go on deciding, and has its commit arrive once another has taken over. Only the fence stops that.
var delayWrites = fault{"delay the ledger's writes", func(l *load, _ *rand.Rand) func() {
	ledgers, first := l.Of("budget-ledger"), l.active("budget-ledger")
	other := ledgers[1-slices.Index(ledgers, first)]
	wrote := func() string {
		_, metrics := l.get(other.Address("monitor") + "/metrics")
		_, count, _ := strings.Cut(metrics, "\nremit_events_total")
		count, _, _ = strings.Cut(count, "\n")
		return count
	}
	before, open := wrote(), first.Out.Shut()
	defer open()
	testbed.Eventually(l.t, "the other ledger writes", func() bool { return wrote() != before })
	return nil
}}

var faults = []fault{
	delayWrites,
	{"kill authorization or the ledger", on(activeOf("authorization", "budget-ledger"), kill)},
	{"kill another service", on(activeOf("spend-issuer", "approval", "registry", "audit", "reconciliation"), kill)},
	{"pause a service", on(activeOf("authorization", "budget-ledger", "spend-issuer", "approval", "registry"), pause)},
	{"cut a service off", on(activeOf("authorization", "budget-ledger", "spend-issuer", "approval", "registry"), cutOff)},
	{"kill a gateway", on(aGateway, kill)},
	{"kill the stream's leader", on(streamLeader, kill)},
	{"pause the stream's leader", on(streamLeader, pause)},
	{"cut the stream's leader off", on(streamLeader, cutOff)},
	{"stop ClickHouse", func(l *load, _ *rand.Rand) func() {
		l.ClickHouse.Stop()
		return l.ClickHouse.Start
	}},
}

// goesOn waits for a whole new round of each kind, or for a process to give up.
func (l *load) goesOn(what string) bool {
	var before []int64
	for kind := range l.rounds {
		before = append(before, l.rounds[kind].Load())
	}
	testbed.Eventually(l.t, "work goes on "+what, func() bool {
		for kind, count := range before {
			if l.rounds[kind].Load() < count+2 {
				return l.hasFailed()
			}
		}
		return true
	})
	return !l.hasFailed()
}

func (l *load) hasFailed() bool {
	return slices.ContainsFunc(l.Nodes, func(node *harness.Node) bool { return node.Failed() })
}

// isWhole waits until each gateway decides and sees every instance, since retries would hide one that never recovers.
func (l *load) isWhole() bool {
	for _, gateway := range l.Of("gateway") {
		var seen any
		defer func() {
			if l.t.Failed() {
				l.t.Logf("%s says %+v", gateway.Name, seen)
			}
		}()
		testbed.Eventually(l.t, gateway.Name+" has recovered", func() bool {
			status, err := l.Client(gateway, l.RootKey).Status(l.ctx)
			if err != nil {
				seen = err
				return l.hasFailed()
			}
			seen = *status
			_, err = l.Client(gateway, l.keys["agent"]).Ask(l.ctx, intent(time.Now().UnixNano(), "probe", "free"))
			return l.hasFailed() || (err == nil && len(status.Faults) == 0 && len(slices.DeleteFunc(slices.Clone(status.Instances), func(i api.Instance) bool {
				return (i.Role != api.RoleActive && i.Role != api.RoleStandby) || i.Lag > 200
			})) == 2*len(events.Services())+2)
		})
	}
	return !l.hasFailed()
}

// withstand puts a cluster through faults, one after another, and returns the promises that it broke.
func withstand(t *testing.T, program string, next func(*rand.Rand) *fault) (broken []string) {
	random := rand.New(rand.NewPCG(*faultsSeed, 0))
	patient, giveUp := context.WithCancel(t.Context())
	l := newLoad(patient, startFleet(t, program, "REMIT_SNAPSHOT_EVENTS=300"))
	loading, finish := context.WithCancel(patient)
	var playing sync.WaitGroup
	playing.Go(func() { l.run(loading) })
	defer func() {
		if playing.Wait(); t.Failed() {
			t.Logf("the last of each setback:\n%s", must(json.MarshalIndent(l.setbacks, "", "")))
		}
	}()
	defer giveUp()
	defer finish()

	standing := l.goesOn("at first")
	for f := next(random); f != nil && standing; f = next(random) {
		began := time.Now()
		if mend := f.hurt(l, random); mend != nil {
			lasts := time.After(outlastsLease)
			l.goesOn("despite: " + f.name)
			<-lasts
			mend()
		}
		standing = l.goesOn("after: "+f.name) && l.isWhole()
		t.Logf("%s: %.1f s", f.name, time.Since(began).Seconds())
	}
	if finish(); !standing {
		giveUp()
	}
	playing.Wait()

	t.Logf("%d answers, with the seed %d", len(l.history), *faultsSeed)
	broken = slices.Concat(l.errs, l.complaints(), l.checkHistory(), l.checkLog())
	if len(broken) == 0 {
		contains(t, l.cli("log", "verify"), "intact")
		calls := map[string]bool{}
		for _, operation := range l.history {
			if asked := operation.Input.(step); slices.Contains([]string{"call", "try", "again"}, asked.verb) {
				calls[asked.id] = true
			}
		}
		testbed.Eventually(t, "ClickHouse has each call once", func() bool {
			count, _ := l.try(nil, "query", "SELECT count() FROM tool_calls WHERE run_id != 'probe'", "--format", "TSV")
			return count == fmt.Sprintln(len(calls))
		})
	}
	return broken
}

func (l *load) checkHistory() (broken []string) {
	for _, part := range model.Partition(l.history) {
		if !porcupine.CheckOperations(model, part) {
			broken = append(broken, fmt.Sprintf("this history is not linearizable: %v", part))
		}
	}
	return broken
}

// checkLog reads the stream itself, and so needs no service to be up.
func (l *load) checkLog() (broken []string) {
	conn := must(l.Connect("operator"))
	defer conn.Close()
	ctx, verifier := l.t.Context(), events.NewVerifier()
	log := must(journal.Find(ctx, must(jetstream.New(conn)), nil))
	recorded, used := map[string]int{}, map[string]int{}
	note := func(what, object string, amount, limit int) {
		if used[object] += amount; used[object] > limit {
			broken = append(broken, fmt.Sprintf("%s: %s has used %d of %d", what, object, used[object], limit))
		}
	}
	var damage error
	testbed.Check(l.t, log.Read(ctx, journal.Everything, 1, must(log.Last(ctx, journal.Everything)), func(commit *events.Commit) error {
		if damage == nil {
			damage = verifier.Add(commit)
		}
		return commit.Each(func(event events.Event) error {
			switch data := event.Data.(type) {
			case *events.BudgetReserved:
				if recorded["allow "+data.IntentID]++; data.TaskID != "" {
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
		broken = append(broken, "the log does not verify: "+damage.Error())
	}
	for _, operation := range l.history {
		answer, _, _ := strings.Cut(operation.Output.(string), " ")
		if id := operation.Input.(step).id; id != "" && recorded[answer+" "+id] != 1 {
			broken = append(broken, fmt.Sprintf("%s was answered %s, which the log has %d times", id, answer, recorded[answer+" "+id]))
		}
	}
	return broken
}

func TestAClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	var left []int
	var until time.Time
	for _, promise := range withstand(t, serverBinary, func(random *rand.Rand) *fault {
		if until.IsZero() {
			left, until = random.Perm(len(faults)), time.Now().Add(*faultsFor)
		}
		if len(left) == 0 && time.Now().Before(until) {
			left = []int{random.IntN(len(faults))}
		} else if len(left) == 0 {
			return nil
		}
		next := &faults[left[0]]
		left = left[1:]
		return next
	}) {
		t.Error(promise)
	}
}

// The product has no switch for its fence, so this builds a binary from source with the fence cut out.
func TestWithoutTheFenceTheFaultTestFails(t *testing.T) {
	const fence = ", jetstream.WithExpectLastSequencePerSubject(after)"
	dir, source := t.TempDir(), must(filepath.Abs("../internal/eventlog/journal/append.go"))
	fenced := string(must(os.ReadFile(source)))
	contains(t, fenced, fence)
	unfenced, overlay := filepath.Join(dir, "append.go"), filepath.Join(dir, "overlay.json")
	testbed.Check(t, os.WriteFile(unfenced, []byte(strings.Replace(fenced, fence, "", 1)), 0o600),
		os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, source, unfenced), 0o600))
	program, tries := build(dir, "-overlay", overlay, unoptimised), 0
	broken := withstand(t, program, func(*rand.Rand) *fault {
		if tries++; tries > 5 {
			return nil
		}
		return &delayWrites
	})
	t.Logf("%.2000s", strings.Join(broken, "\n"))
	contains(t, strings.Join(broken, "\n"), "the log does not verify")
}

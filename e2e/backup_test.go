package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// traffic asks for one tool from several callers, and remembers every decision that they were given.
type traffic struct {
	tool    string
	stop    func()
	mu      sync.Mutex
	decided map[int64]api.Decision
}

func (w *world) startTraffic(key *api.NewKey, tool string) *traffic {
	var asked atomic.Int64
	var callers sync.WaitGroup
	ctx, cancel := context.WithCancel(w.t.Context())
	load, bot := &traffic{tool: tool, decided: map[int64]api.Decision{}, stop: func() { cancel(); callers.Wait() }}, w.as(key)
	for range 8 {
		callers.Go(func() {
			for ctx.Err() == nil {
				n := asked.Add(1)
				if decision, err := bot.Ask(ctx, load.intent(n)); err == nil {
					load.mu.Lock()
					load.decided[n] = *decision
					load.mu.Unlock()
				}
			}
		})
	}
	return load
}

func (l *traffic) intent(n int64) api.Intent {
	return api.Intent{IntentID: fmt.Sprint("load-", n), RunID: "load", Tool: l.tool, Arguments: fmt.Appendf(nil, `{"n":%d}`, n)}
}

// soFar returns the decisions that have been given.
func (l *traffic) soFar() map[int64]api.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.decided)
}

func (l *traffic) awaitMore(t *testing.T, count int) {
	t.Helper()
	count += len(l.soFar())
	testbed.Eventually(t, "more calls are decided", func() bool { return len(l.soFar()) >= count })
}

// remembers asks again for each decision, which must come from the log, with the same permit.
func (l *traffic) remembers(t *testing.T, bot *client.Client, decided map[int64]api.Decision) {
	t.Helper()
	for n, first := range decided {
		first.Replayed = true
		if again := *must(bot.Ask(t.Context(), l.intent(n))); !reflect.DeepEqual(first, again) {
			t.Fatalf("intent %d was answered %+v, and is now %+v", n, first, again)
		}
	}
}

const keptTool = `
tools: [{tool_id: kept, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.25, logging: retained, retention_policy: month}]
retention_policies: [{name: month, keep: 30d}]
limits: [{name: cap, per: [run], max_cost_usd: 100000}]
roles: [{name: buyer, scopes: [spend:request, tool:kept]}]`

func TestABackupUnderLoadRestoresAllThatWasDecided(t *testing.T) {
	s := startShop(t, noEngine)
	s.change("\nroles: [{name: buyer, scopes: [spend:request]}]", keptTool)
	must(s.root().RotateSigningKey(t.Context()))
	task := s.open("EUR", 1000)
	used, unused := task.token("direct", 300), task.token("direct", 200)
	equal(t, "the first use", result(task.redeem(used, 300, "first")), "accepted")
	must(s.as(s.buyer).Ask(t.Context(), intent("counted", "counted", "kept")))
	standing, budget, keys := task.standing(), s.cli("budgets", "--run-id", "counted"), must(s.root().JWKS(t.Context()))

	load := s.startTraffic(s.buyer, "kept")
	load.awaitMore(t, 100)
	before, checkpoint, file := load.soFar(), saved(t, s.cli("log", "checkpoint")), filepath.Join(t.TempDir(), "backup.zip")
	contains(t, s.cli("backup", file, "--data", s.Data), "Backed up", "every key")
	load.awaitMore(t, 20)
	load.stop()
	equal(t, "the file's mode", must(os.Stat(file)).Mode(), 0o600)
	equal(t, "the mode of the socket's folder", must(os.Stat(filepath.Join(s.Data, "run"))).Mode().Perm(), 0o700)
	later := saved(t, s.cli("log", "checkpoint"))

	rootKey := s.RootKey
	succeeds(t, s.Stop())
	s.Data, s.Env = filepath.Join(t.TempDir(), "new"), append(s.Env, "REMIT_CLICKHOUSE_LIBRARY=")
	// --nothing-lost is untrue here, but leaves all that the backup holds to be seen.
	contains(t, s.cli("restore", file, "--data", s.Data, "--nothing-lost"), "Restored and verified")
	s.restart()
	equal(t, "the root key", s.RootKey, rootKey)
	contains(t, s.cli("log", "verify", "--checkpoint", checkpoint), "intact")
	contains(t, s.refused("log", "verify", "--checkpoint", later), "the log fails")
	equal(t, "the signing keys", fmt.Sprint(must(s.root().JWKS(t.Context()))), fmt.Sprint(keys))
	equal(t, "the budget", s.cli("budgets", "--run-id", "counted"), budget)
	task.stands(standing)
	equal(t, "the used token", result(task.redeem(used, 300, "second")), "already_used")
	equal(t, "the unused token", result(task.redeem(unused, 200, "first")), "accepted")

	// These include the calls that were decided while the backup was made.
	calls := strings.Fields(s.sql("SELECT call_id, intent_id FROM tool_calls WHERE run_id = 'load' AND decision = 'allow'"))
	equal(t, "the log has the calls from before the backup", len(calls) >= len(before), true)
	for _, call := range calls {
		id, n, _ := strings.Cut(call, ",load-")
		equal(t, "a payload", string(must(s.root().Payload(t.Context(), id)).Arguments), `{"n":`+n+`}`)
	}
	load.remembers(t, s.as(s.buyer), before)
}

func TestRestoreRefusesABadFileAndAUsedFolder(t *testing.T) {
	t.Parallel()
	w, absent := start(t, "", noEngine), filepath.Join(t.TempDir(), "absent")
	w.Kill()
	whole := w.cli("backup", "-", "--data", w.Data)
	file, inLog := saved(t, whole), strings.Index(whole, "REMIT_LOG")+200
	damaged := whole[:inLog] + string([]byte{whole[inLog] ^ 1}) + whole[inLog+1:]
	contains(t, w.refused("restore", saved(t, damaged), "--data", absent), "streams/REMIT_LOG is damaged")
	contains(t, w.refused("restore", saved(t, whole[:len(whole)/2]), "--data", absent), "cut short")
	contains(t, w.refused("backup", absent+".zip", "--data", absent), "there is no log")
	equal(t, "files left", len(must(os.ReadDir(filepath.Dir(absent)))), 0)

	contains(t, w.refused("backup", file, "--data", w.Data), "already exists")
	contains(t, w.refused("restore", file, "--data", w.Data), "already a log")
	w.restart()
	contains(t, w.refused("restore", file, "--data", w.Data), "another Remit is running")
	contains(t, w.cli("backup", absent+".zip", "--data", w.Data), "Backed up") // through a socket that has replaced the crash's
	contains(t, w.refused("restore", file, "--data", start(t, "", noEngine).Data), "other keys")
}

func TestAFolderTooDeepForASocketIsBackedUpWhileStopped(t *testing.T) {
	t.Parallel()
	w, file := stopped(t, noEngine), filepath.Join(t.TempDir(), "backup.zip")
	w.Data = filepath.Join(w.Data, strings.Repeat("d", 120))
	w.restart()
	contains(t, w.Output(), "a backup cannot be made while this process runs")
	contains(t, w.refused("backup", file, "--data", w.Data), "its socket does not answer")
	succeeds(t, w.Stop())
	contains(t, w.cli("backup", file, "--data", w.Data), "Backed up")
}

func TestABackupMovesRemitToACluster(t *testing.T) {
	t.Parallel()
	w, file := start(t, `{name: cap, per: [run], max_calls: 2}`, noEngine), filepath.Join(t.TempDir(), "backup.zip")
	key := w.bot()
	permit := must(w.as(key).Ask(t.Context(), intent(1, "run", "search"))).Permit
	succeeds(t, w.Stop())
	taken := decode[backup.Summary](w.cli("backup", file, "--data", w.Data, "--json"))

	cluster := testbed.StartServers(t, 3, new(server.Options))
	moved := stopped(t, noEngine, acceptUnsafe, "REMIT_NATS_URL="+cluster[0].ClientURL(), "REMIT_NATS_REPLICAS=3")
	onCluster := []string{"--data", moved.Data, "--nats-url", cluster[0].ClientURL(), "--nats-replicas", "3", "--json"}
	equal(t, "the restored root", decode[backup.Summary](w.cli(append(onCluster, "restore", file, "--nothing-lost")...)).Root, taken.Root)
	for _, node := range cluster {
		equal(t, node.Name()+" has the whole log", must(node.Jsz(nil)).Messages > taken.Commits, true)
	}
	conn := must(natsd.Connect(cluster[0]))
	defer conn.Close()
	var replicas []int
	for stream := range must(jetstream.New(conn)).ListStreams(t.Context()).Info() {
		replicas = append(replicas, stream.Config.Replicas)
	}
	equal(t, "the replicas of each stream", fmt.Sprint(replicas), "[3 3 3 3]")

	moved.restart()
	bot := moved.as(key)
	equal(t, "the permit", must(bot.Ask(t.Context(), intent(1, "run", "search"))).Permit, permit)
	equal(t, "the second call", verdict(must(bot.Ask(t.Context(), intent(2, "run", "search")))), "allow")
	equal(t, "the third call", verdict(must(bot.Ask(t.Context(), intent(3, "run", "search")))), "limit_reached")
	again := decode[backup.Summary](w.cli(append(onCluster, "backup", file+".2")...))
	equal(t, "a backup of the cluster has the new calls", again.Commits > taken.Commits, true)

	succeeds(t, moved.Stop())
	contains(t, w.cli(append(onCluster, "recover", "--force")...), `"suspended": 1`)
	moved.restart()
	equal(t, "a key after a recovery of the cluster", moved.status(key.Secret, "GET /v1/me", ""), 401)
}

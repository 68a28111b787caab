package durability_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

const retainedTool = `
tools: [{tool_id: kept, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.25, logging: retained, retention_policy: month}]
retention_policies: [{name: month, keep: 30d}]
limits: [{name: cap, per: [run], max_cost_usd: 100000}]
roles: [{name: buyer, scopes: [spend:request, tool:kept]}]`

func TestABackupUnderLoadRestoresAllThatWasDecided(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	f.EditPolicy("\nroles: [{name: buyer, scopes: [spend:request]}]", retainedTool)
	testbed.Must(f.Root().RotateSigningKey(t.Context()))
	task := f.OpenTask("EUR", 1000)
	used, unused := task.Token("direct", 300), task.Token("direct", 200)
	testkit.Equal(t, "the first use", testkit.Result(task.Redeem(used, 300, "first")), "accepted")
	testbed.Must(f.As(f.Buyer).Ask(t.Context(), testkit.Intent("counted", "counted", "kept")))
	status := task.Balance()
	budget := f.CLI("budgets", "--run-id", "counted")
	keys := testbed.Must(f.Root().JWKS(t.Context()))

	load := startTraffic(f.Server, f.Buyer, "kept")
	load.awaitMore(t, 100)
	before := load.decisions()
	checkpoint := testkit.TempFile(t, f.CLI("log", "checkpoint"))
	file := filepath.Join(t.TempDir(), "backup.zip")
	testkit.Contains(t, f.CLI("backup", file, "--data", f.Data), "Backed up", "every key")
	load.awaitMore(t, 20)
	load.stop()
	testkit.Equal(t, "the file's mode", testbed.Must(os.Stat(file)).Mode(), 0o600)
	testkit.Equal(t, "the mode of the socket's folder", testbed.Must(os.Stat(filepath.Join(f.Data, "run"))).Mode().Perm(), 0o700)
	later := testkit.TempFile(t, f.CLI("log", "checkpoint"))

	rootKey := f.RootKey
	testbed.Check(t, f.Stop())
	f.Data = filepath.Join(t.TempDir(), "new")
	f.Env = append(f.Env, "REMIT_CLICKHOUSE_LIBRARY=")
	// Calls were decided after the backup, so --nothing-lost is untrue. It keeps the restore from voiding what the test
	// inspects.
	testkit.Contains(t, f.CLI("restore", file, "--data", f.Data, "--nothing-lost"), "Restored and verified")
	f.Restart()
	testkit.Equal(t, "the root key", f.RootKey, rootKey)
	testkit.Contains(t, f.CLI("log", "verify", "--checkpoint", checkpoint), "intact")
	testkit.Contains(t, f.CLIError("log", "verify", "--checkpoint", later), "the log fails")
	testkit.Equal(t, "the signing keys", fmt.Sprint(testbed.Must(f.Root().JWKS(t.Context()))), fmt.Sprint(keys))
	testkit.Equal(t, "the budget", f.CLI("budgets", "--run-id", "counted"), budget)
	task.CheckBalance(status)
	testkit.Equal(t, "the used token", testkit.Result(task.Redeem(used, 300, "second")), "already_used")
	testkit.Equal(t, "the unused token", testkit.Result(task.Redeem(unused, 200, "first")), "accepted")

	// These include the calls that were decided while the backup was made.
	calls := strings.Fields(f.SQL("SELECT call_id, intent_id FROM tool_calls WHERE run_id = 'load' AND decision = 'allow'"))
	testkit.Equal(t, "the log has the calls from before the backup", len(calls) >= len(before), true)
	for _, call := range calls {
		id, n, _ := strings.Cut(call, ",load-")
		testkit.Equal(t, "a payload", string(testbed.Must(f.Root().Payload(t.Context(), id)).Arguments), `{"n":`+n+`}`)
	}
	load.checkRemembered(t, f.As(f.Buyer), before)
}

func TestRestoreRefusesABadFileAndAUsedFolder(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	absent := filepath.Join(t.TempDir(), "absent")
	s.Kill()
	intact := s.CLI("backup", "-", "--data", s.Data)
	file := testkit.TempFile(t, intact)
	inLog := strings.Index(intact, "REMIT_LOG") + 200
	damaged := intact[:inLog] + string([]byte{intact[inLog] ^ 1}) + intact[inLog+1:]
	testkit.Contains(t, s.CLIError("restore", testkit.TempFile(t, damaged), "--data", absent), "streams/REMIT_LOG is damaged")
	testkit.Contains(t, s.CLIError("restore", testkit.TempFile(t, intact[:len(intact)/2]), "--data", absent), "cut short")
	testkit.Contains(t, s.CLIError("backup", absent+".zip", "--data", absent), "there is no log")
	testkit.Equal(t, "files left", len(testbed.Must(os.ReadDir(filepath.Dir(absent)))), 0)

	testkit.Contains(t, s.CLIError("backup", file, "--data", s.Data), "already exists")
	testkit.Contains(t, s.CLIError("restore", file, "--data", s.Data), "already a log")
	s.Restart()
	testkit.Contains(t, s.CLIError("restore", file, "--data", s.Data), "another Remit is running")
	testkit.Contains(t, s.CLI("backup", absent+".zip", "--data", s.Data), "Backed up") // the restart has replaced the socket that the crash left
	testkit.Contains(t, s.CLIError("restore", file, "--data", testkit.Start(t, "", testkit.NoEngine).Data), "other keys")
}

func TestAFolderTooDeepForASocketIsBackedUpWhileStopped(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine)
	file := filepath.Join(t.TempDir(), "backup.zip")
	s.Data = filepath.Join(s.Data, strings.Repeat("d", 120))
	s.Restart()
	testkit.Contains(t, s.Output(), "a backup cannot be made while this process runs")
	testkit.Contains(t, s.CLIError("backup", file, "--data", s.Data), "its socket does not answer")
	testbed.Check(t, s.Stop())
	testkit.Contains(t, s.CLI("backup", file, "--data", s.Data), "Backed up")
}

func TestABackupMovesRemitToACluster(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: cap, per: [run], max_calls: 2}`, testkit.NoEngine)
	file := filepath.Join(t.TempDir(), "backup.zip")
	key := s.NewBot()
	permit := testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(1, "run", "search"))).Permit
	testbed.Check(t, s.Stop())
	taken := testkit.Decode[backup.Summary](s.CLI("backup", file, "--data", s.Data, "--json"))

	cluster := testbed.StartServers(t, 3, new(server.Options))
	moved := testkit.NewServer(t, testkit.NoEngine, testkit.AcceptUnsafeNATS,
		"REMIT_NATS_URL="+cluster[0].ClientURL(), "REMIT_NATS_REPLICAS=3")
	onCluster := []string{"--data", moved.Data, "--nats-url", cluster[0].ClientURL(), "--nats-replicas", "3", "--json"}
	testkit.Equal(t, "the restored root",
		testkit.Decode[backup.Summary](s.CLI(append(onCluster, "restore", file, "--nothing-lost")...)).Root, taken.Root)
	for _, node := range cluster {
		testkit.Equal(t, node.Name()+" has the whole log", testbed.Must(node.Jsz(nil)).Messages > taken.Commits, true)
	}
	conn := testbed.Must(natsd.Connect(cluster[0]))
	defer conn.Close()
	var replicas []int
	for stream := range testbed.Must(jetstream.New(conn)).ListStreams(t.Context()).Info() {
		replicas = append(replicas, stream.Config.Replicas)
	}
	testkit.Equal(t, "the replicas of each stream", fmt.Sprint(replicas), "[3 3 3 3]")

	moved.Restart()
	bot := moved.As(key)
	testkit.Equal(t, "the permit", testbed.Must(bot.Ask(t.Context(), testkit.Intent(1, "run", "search"))).Permit, permit)
	testkit.Equal(t, "the second call", testkit.Verdict(testbed.Must(bot.Ask(t.Context(), testkit.Intent(2, "run", "search")))), "allow")
	testkit.Equal(t, "the third call",
		testkit.Verdict(testbed.Must(bot.Ask(t.Context(), testkit.Intent(3, "run", "search")))), "limit_reached")
	again := testkit.Decode[backup.Summary](s.CLI(append(onCluster, "backup", file+".2")...))
	testkit.Equal(t, "a backup of the cluster has the new calls", again.Commits > taken.Commits, true)

	testbed.Check(t, moved.Stop())
	testkit.Contains(t, s.CLI(append(onCluster, "recover", "--force")...), `"suspended": 1`)
	moved.Restart()
	testkit.Equal(t, "a key after a recovery of the cluster", moved.Status(key.Secret, "GET /v1/me", ""), 401)
}

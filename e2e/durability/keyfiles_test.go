package durability_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

func keyFile(s *testkit.Server, name string) string { return filepath.Join(s.Data, "keys", name) }

// replaceKeyFiles stops Remit, replaces the named key files, and starts it again.
func replaceKeyFiles(s *testkit.Server, args ...string) {
	s.T.Helper()
	testbed.Check(s.T, s.Stop())
	testkit.Contains(s.T, s.CLI(append([]string{"key-file", "replace", "--data", s.Data}, args...)...), "Replaced")
	s.Restart()
}

func logKey(s *testkit.Server) string {
	return testbed.Must(s.Root().LogKey(s.T.Context())).VerifierKey
}

func TestTheLogAndItsEvidenceVerifyAcrossAReplacementOfEveryKeyFile(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(testkit.LoggingPolicy)
	permit := f.Ask("before", "retained", testkit.SecretArguments).Permit
	firstKey := logKey(f.Server)
	checkpoint := testkit.TempFile(t, f.CLI("log", "checkpoint"))
	export := testkit.TempFile(t, f.CLI("log", "export"))
	evidence := testkit.TempFile(t, f.CLI("runs", "export", "run"))
	leaked := testbed.Must(keyring.Read(keyFile(f.Server, ""), keyring.Files()...))

	testkit.Contains(t, f.CLIError("key-file", "replace", "--data", f.Data, "payloads.key"), "stop it first")
	testkit.Contains(t, f.CLIError("key-file", "replace", "--data", f.Data, "admin.key"), "name one or more of")
	replaceKeyFiles(f.Server, keyring.Files()...)
	f.Ask("between", "retained", testkit.SecretArguments)
	secondKey := logKey(f.Server)
	replaceKeyFiles(f.Server, "checkpoints.key", "payloads.key")

	testkit.Equal(t, "the log has a new key", logKey(f.Server) != firstKey && logKey(f.Server) != secondKey, true)
	testkit.Equal(t, "stored payloads", f.StoredArguments(f.RootKey, "before")+f.StoredArguments(f.RootKey, "between"),
		testkit.SecretArguments+testkit.SecretArguments)
	testkit.Equal(t, "equal arguments' digests", f.SQL("SELECT uniqExact(substring(arguments_digest, 1, 20)) FROM tool_calls"), "2")
	_, err := client.NewVerifier(f.URL).Verify(t.Context(), permit, "retained", []byte(testkit.SecretArguments))
	testkit.Equal(t, "a permit from before", err, client.ErrBadPermit)

	newEvidence := testkit.TempFile(t, f.CLI("runs", "export", "run"))
	testkit.Contains(t, f.CLI("log", "verify", "--checkpoint", checkpoint), "intact")
	for _, key := range []string{firstKey, secondKey} {
		testkit.Contains(t, f.CLI("log", "verify", "--key", key), "intact", "has handed the log over")
		testkit.Contains(t, f.CLI("verify", newEvidence, "--key", key), "intact", "has handed the log over")
	}
	testkit.Contains(t, f.CLI("verify", newEvidence), "intact")
	testkit.Contains(t, f.CLI("log", "verify", export), "intact", "has since been replaced")
	testkit.Contains(t, f.CLI("verify", evidence), "intact", "has since been replaced")
	testkit.Contains(t, f.CLI("verify", evidence, "--key", firstKey), "intact")

	// Nothing that the replaced key signs from now on is accepted.
	signer, _, _ := leaked.Checkpoints[0].CheckpointKeys()
	forged := events.Evidence{
		Tenant: "acme", RunID: "run", VerifierKey: firstKey,
		Checkpoint: testbed.Must(events.Checkpoint{Size: 3, Root: events.Hash{1}}.Sign(signer)),
	}
	testbed.Check(t, forged.Sign(signer))
	testkit.Contains(t, f.CLIError("verify", testkit.TempFile(t, string(testbed.Must(json.Marshal(forged))))),
		"does not agree with the log")
	late := testbed.Must(testbed.Must(events.ParseCheckpoint(f.CLI("log", "checkpoint"))).Sign(signer))
	testkit.Contains(t, f.CLIError("log", "verify", "--checkpoint", testkit.TempFile(t, late)), "not signed by this log's key")

	backup := filepath.Join(t.TempDir(), "backup.zip")
	f.CLI("backup", backup, "--data", f.Data)
	testbed.Check(t, f.Stop())
	testbed.Check(t, leaked.Save(keyFile(f.Server, ""), "payloads.key"))
	testkit.Contains(t, fmt.Sprint(f.Start()), "payloads.key is damaged, out of date")
	f.Data = t.TempDir()
	f.CLI("restore", backup, "--data", f.Data)
	f.Restart()
	testkit.Equal(t, "a restored payload", f.StoredArguments(f.RootKey, "before"), testkit.SecretArguments)
	testkit.Contains(t, f.CLI("log", "verify", "--key", firstKey, "--checkpoint", checkpoint), "intact")
}

func TestCallsGoOnAcrossAReplacementOfDigestsKey(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	agent := func() *client.Client { return f.As(f.Agent) }
	report := api.Completion{Outcome: api.OutcomeSuccess}
	permit := f.Ask("open", "search", testkit.EmailArguments).Permit
	waiting := f.AskPending("waiting", "email", testkit.EmailArguments)
	f.Ask("done", "search", testkit.EmailArguments)
	testbed.Must(agent().Complete(t.Context(), "done", report))
	testkit.Equal(t, "a question", f.Vote("ann", waiting, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}), "pending")
	testbed.Must(agent().Answer(t.Context(), "waiting", "Because."))

	replaceKeyFiles(f.Server, "digests.key", "payloads.key")
	testkit.Equal(t, "a retry's permit", f.Ask("open", "search", testkit.EmailArguments).Permit, permit)
	testkit.Equal(t, "a repeated report", testbed.Must(agent().Complete(t.Context(), "done", report)).Replayed, true)
	testbed.Must(agent().Answer(t.Context(), "waiting", "Because."))
	_, err := agent().Ask(t.Context(), api.Intent{IntentID: "done", RunID: "run", Tool: "search", User: "user-1", Arguments: []byte(`{}`)})
	testkit.Equal(t, "a retry with other arguments is refused", err != nil, true)

	verifier := client.NewVerifier(f.URL)
	testkit.Equal(t, "the approval", f.Vote("ann", waiting, testkit.Approve), "granted")
	for tool, decision := range map[string]*api.Decision{
		"email": f.AwaitDecision("waiting"), "search": f.Ask("new", "search", testkit.EmailArguments),
	} {
		_, err := verifier.Verify(t.Context(), decision.Permit, tool, []byte(testkit.EmailArguments))
		testkit.Equal(t, "a permit for "+tool, err, nil)
	}
}

func TestPaymentsGoOnAcrossAReplacementOfDigestsKey(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	request := f.OpenTask("JPY", 1000).SpendRequest("bank", 100)
	transfer := api.TransferRequest{AmountMinor: 100, Remittance: "Invoice 1"}
	token := testbed.Must(f.As(f.Buyer).Spend(t.Context(), request))
	testbed.Must(f.As(f.Buyer).Transfer(t.Context(), token.Nonce, transfer))
	replaceKeyFiles(f.Server, "digests.key")
	testkit.Equal(t, "a retry's token", testbed.Must(f.As(f.Buyer).Spend(t.Context(), request)).Token, token.Token)
	again := testbed.Must(f.As(f.Buyer).Transfer(t.Context(), token.Nonce, transfer))
	testkit.Equal(t, "a repeated transfer", fmt.Sprintf("%s %t", testkit.Result(again), again.Replayed), "accepted true")
}

func TestARepeatJoinsItsApprovalAcrossAReplacementOfDigestsKey(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	testkit.Contains(t, f.Call("files__write", `{"path":"a"}`, "Remit-Wait", "0s"), "has not run")
	testkit.Equal(t, "approving", f.Vote("ann", f.AwaitApproval(), testkit.Approve), "granted")
	replaceKeyFiles(f.Server, "digests.key")
	f.Call("files__write", `{"path":"a"}`, "Remit-Wait", "0s")
	testkit.Equal(t, "calls", f.UpstreamCalls(), 1)
}

func TestRemitGoesOnAfterEveryKeyFileIsLost(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(testkit.LoggingPolicy)
	f.Ask("before", "retained", testkit.SecretArguments)
	firstKey := logKey(f.Server)
	checkpoint := testkit.TempFile(t, f.CLI("log", "checkpoint"))
	testbed.Check(t, f.Stop())
	testkit.Contains(t, f.CLIError("key-file", "replace", "--lost", "--data", f.Data, "payloads.key"), "is intact")
	testbed.Check(t, os.RemoveAll(keyFile(f.Server, "")))
	testkit.Contains(t, fmt.Sprint(f.Start()), "digests.key is missing", "checkpoints.key is missing")

	replaceKeyFiles(f.Server, append(keyring.Files(), "--lost")...)
	verifier := client.NewVerifier(f.URL)
	_, err := verifier.Verify(t.Context(), f.Ask("after", "retained", testkit.SecretArguments).Permit,
		"retained", []byte(testkit.SecretArguments))
	testkit.Equal(t, "a new permit", err, nil)
	testkit.Equal(t, "the payloads",
		f.StoredArguments(f.RootKey, "before")+f.StoredArguments(f.RootKey, "after"), "404"+testkit.SecretArguments)
	testkit.Equal(t, "the earlier call's permit", testbed.Must(f.As(f.Agent).Decision(t.Context(), "before")).Permit, "")
	testkit.Contains(t, f.CLI("log", "verify", "--checkpoint", checkpoint), "intact")
	testkit.Contains(t, f.CLIError("log", "verify", "--key", firstKey), "another key than the trusted one")
	testkit.Contains(t, f.CLI("backup", filepath.Join(t.TempDir(), "backup.zip"), "--data", f.Data), "Backed up")
}

func TestADamagedKeyFileIsNamedAndNeverSilentlyReplaced(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	rootKey := s.RootKey
	permit := testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent("first", "run", "search"))).Permit
	testbed.Check(t, s.Stop())

	deletable := []string{filepath.Join(s.Data, "admin.key"), keyFile(s, "console.key"), keyFile(s, "analyst.password")}
	paths := slices.Clone(deletable)
	for _, name := range keyring.Files() {
		paths = append(paths, keyFile(s, name))
	}
	for _, path := range paths {
		intact := testbed.Must(os.ReadFile(path))
		// A digit stays one when its lowest bit is flipped, so the file is still well formed.
		flipped := slices.Clone(intact)
		flipped[max(strings.LastIndexAny(string(intact), "234567"), 0)] ^= 1
		for _, damaged := range [][]byte{flipped, intact[:len(intact)/2], make([]byte, len(intact))} {
			testbed.Check(t, os.WriteFile(path, damaged, 0o600))
			testkit.Contains(t, fmt.Sprint(s.Start()), path, "is damaged")
		}
		testbed.Check(t, os.Remove(path))
		if !slices.Contains(deletable, path) {
			testkit.Contains(t, fmt.Sprint(s.Start()), path+" is missing", "key-file replace --lost")
			_, err := os.Stat(path)
			testkit.Equal(t, path+" is still missing", os.IsNotExist(err), true)
		}
		testbed.Check(t, os.WriteFile(path, intact, 0o600))
	}
	s.Restart()
	testkit.Equal(t, "the root key", s.Status(rootKey, "GET /v1/keys", ""), 200)
	testkit.Equal(t, "a retry's permit", testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent("first", "run", "search"))).Permit, permit)

	for _, path := range deletable {
		testbed.Check(t, os.Remove(path))
	}
	s.Restart()
	for _, path := range deletable {
		testkit.Contains(t, s.Output(), `" file=`+path)
	}
}

func TestClusterInitKeepsTheServicesCopyOfADamagedKeyFile(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	dir := t.TempDir()
	s.CLI("cluster", "init", dir)
	own := filepath.Join(dir, "operator", "keys", "checkpoints.key")
	copied := filepath.Join(dir, "audit", "checkpoints.key")
	intact := string(testbed.Must(os.ReadFile(copied)))
	testbed.Check(t, os.Remove(own))
	testkit.Contains(t, s.CLIError("cluster", "init", dir), own+" is missing", "audit has a copy")
	testbed.Check(t, os.WriteFile(own, []byte(strings.Repeat("1", 64)), 0o600))
	testkit.Contains(t, s.CLIError("cluster", "init", dir), own, copied, "differ")
	testkit.Equal(t, "the copy", string(testbed.Must(os.ReadFile(copied))), intact)

	for _, earlier := range []string{intact, "lost\nlost\n"} {
		replaced := earlier + strings.Repeat("2", 64) + "\n"
		testbed.Check(t, os.WriteFile(own, []byte(replaced), 0o600))
		s.CLI("cluster", "init", dir)
		testkit.Equal(t, "the copy of a replaced file", string(testbed.Must(os.ReadFile(copied))), replaced)
	}
}

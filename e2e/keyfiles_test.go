package e2e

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
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

func (w *world) keyFile(name string) string { return filepath.Join(w.Data, "keys", name) }

// replaceKeyFiles stops Remit, replaces them, and starts it again.
func (w *world) replaceKeyFiles(args ...string) {
	w.t.Helper()
	succeeds(w.t, w.Stop())
	contains(w.t, w.cli(append([]string{"key-file", "replace", "--data", w.Data}, args...)...), "Replaced")
	w.restart()
}

func (w *world) logKey() string { return must(w.root().LogKey(w.t.Context())).VerifierKey }

func TestTheLogAndItsEvidenceVerifyAcrossAReplacementOfEveryKeyFile(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(loggingPolicy)
	permit := o.ask("before", "retained", secretArguments).Permit
	firstKey, checkpoint := o.logKey(), saved(t, o.cli("log", "checkpoint"))
	export, evidence := saved(t, o.cli("log", "export")), saved(t, o.cli("runs", "export", "run"))
	leaked := must(keyring.Read(o.keyFile(""), keyring.Files()...))

	contains(t, o.refused("key-file", "replace", "--data", o.Data, "payloads.key"), "stop it first")
	contains(t, o.refused("key-file", "replace", "--data", o.Data, "admin.key"), "name one or more of")
	o.replaceKeyFiles(keyring.Files()...)
	o.ask("between", "retained", secretArguments)
	secondKey := o.logKey()
	o.replaceKeyFiles("checkpoints.key", "payloads.key")

	equal(t, "the log has a new key", o.logKey() != firstKey && o.logKey() != secondKey, true)
	equal(t, "stored payloads", o.kept(o.RootKey, "before")+o.kept(o.RootKey, "between"), secretArguments+secretArguments)
	equal(t, "equal arguments' digests", o.sql("SELECT uniqExact(substring(arguments_digest, 1, 20)) FROM tool_calls"), "2")
	_, err := client.NewVerifier(o.URL).Verify(t.Context(), permit, "retained", []byte(secretArguments))
	equal(t, "a permit from before", err, client.ErrBadPermit)

	newEvidence := saved(t, o.cli("runs", "export", "run"))
	contains(t, o.cli("log", "verify", "--checkpoint", checkpoint), "intact")
	for _, key := range []string{firstKey, secondKey} {
		contains(t, o.cli("log", "verify", "--key", key), "intact", "has handed the log over")
		contains(t, o.cli("verify", newEvidence, "--key", key), "intact", "has handed the log over")
	}
	contains(t, o.cli("verify", newEvidence), "intact")
	contains(t, o.cli("log", "verify", export), "intact", "has since been replaced")
	contains(t, o.cli("verify", evidence), "intact", "has since been replaced")
	contains(t, o.cli("verify", evidence, "--key", firstKey), "intact")

	// What the earlier key signs from now on counts for nothing.
	signer, _, _ := leaked.Checkpoints[0].CheckpointKeys()
	forged := events.Evidence{Tenant: "acme", RunID: "run", VerifierKey: firstKey, Checkpoint: must(events.Checkpoint{Size: 3, Root: events.Hash{1}}.Sign(signer))}
	succeeds(t, forged.Sign(signer))
	contains(t, o.refused("verify", saved(t, string(must(json.Marshal(forged))))), "does not agree with the log")
	late := must(must(events.ParseCheckpoint(o.cli("log", "checkpoint"))).Sign(signer))
	contains(t, o.refused("log", "verify", "--checkpoint", saved(t, late)), "not signed by this log's key")

	backup := filepath.Join(t.TempDir(), "backup.zip")
	o.cli("backup", backup, "--data", o.Data)
	succeeds(t, o.Stop())
	succeeds(t, leaked.Save(o.keyFile(""), "payloads.key"))
	contains(t, fmt.Sprint(o.Start()), "payloads.key is damaged, out of date")
	o.Data = t.TempDir()
	o.cli("restore", backup, "--data", o.Data)
	o.restart()
	equal(t, "a restored payload", o.kept(o.RootKey, "before"), secretArguments)
	contains(t, o.cli("log", "verify", "--key", firstKey, "--checkpoint", checkpoint), "intact")
}

func TestCallsGoOnAcrossAReplacementOfDigestsKey(t *testing.T) {
	t.Parallel()
	o := startOffice(t, noEngine)
	agent := func() *client.Client { return o.as(o.agent) }
	report := api.Completion{Outcome: api.OutcomeSuccess}
	permit, waiting := o.ask("open", "search", email).Permit, o.pending("waiting", "email", email)
	o.ask("done", "search", email)
	must(agent().Complete(t.Context(), "done", report))
	equal(t, "a question", o.say("ann", waiting, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}), "pending")
	must(agent().Answer(t.Context(), "waiting", "Because."))

	o.replaceKeyFiles("digests.key", "payloads.key")
	equal(t, "a retry's permit", o.ask("open", "search", email).Permit, permit)
	equal(t, "a repeated report", must(agent().Complete(t.Context(), "done", report)).Replayed, true)
	must(agent().Answer(t.Context(), "waiting", "Because."))
	_, err := agent().Ask(t.Context(), api.Intent{IntentID: "done", RunID: "run", Tool: "search", User: "user-1", Arguments: []byte(`{}`)})
	equal(t, "a retry with other arguments is refused", err != nil, true)

	verifier := client.NewVerifier(o.URL)
	equal(t, "the approval", o.say("ann", waiting, approve), "granted")
	for tool, decision := range map[string]*api.Decision{"email": o.wait("waiting"), "search": o.ask("new", "search", email)} {
		_, err := verifier.Verify(t.Context(), decision.Permit, tool, []byte(email))
		equal(t, "a permit for "+tool, err, nil)
	}
}

func TestPaymentsGoOnAcrossAReplacementOfDigestsKey(t *testing.T) {
	s := startShop(t, noEngine)
	request, transfer := s.open("JPY", 1000).request("bank", 100), api.TransferRequest{AmountMinor: 100, Remittance: "Invoice 1"}
	token := must(s.as(s.buyer).Spend(t.Context(), request))
	must(s.as(s.buyer).Transfer(t.Context(), token.Nonce, transfer))
	s.replaceKeyFiles("digests.key")
	equal(t, "a retry's token", must(s.as(s.buyer).Spend(t.Context(), request)).Token, token.Token)
	again := must(s.as(s.buyer).Transfer(t.Context(), token.Nonce, transfer))
	equal(t, "a repeated transfer", fmt.Sprintf("%s %t", result(again), again.Replayed), "accepted true")
}

func TestARepeatJoinsItsApprovalAcrossAReplacementOfDigestsKey(t *testing.T) {
	d := startDepot(t, noEngine)
	contains(t, d.call("files__write", `{"path":"a"}`, "Remit-Wait", "0s"), "has not run")
	equal(t, "approving", d.say("ann", d.waiting(), approve), "granted")
	d.replaceKeyFiles("digests.key")
	d.call("files__write", `{"path":"a"}`, "Remit-Wait", "0s")
	equal(t, "calls", d.calls(), 1)
}

func TestRemitGoesOnAfterEveryKeyFileIsLost(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(loggingPolicy)
	o.ask("before", "retained", secretArguments)
	firstKey, checkpoint := o.logKey(), saved(t, o.cli("log", "checkpoint"))
	succeeds(t, o.Stop())
	contains(t, o.refused("key-file", "replace", "--lost", "--data", o.Data, "payloads.key"), "is intact")
	succeeds(t, os.RemoveAll(o.keyFile("")))
	contains(t, fmt.Sprint(o.Start()), "digests.key is missing", "checkpoints.key is missing")

	o.replaceKeyFiles(append(keyring.Files(), "--lost")...)
	verifier := client.NewVerifier(o.URL)
	_, err := verifier.Verify(t.Context(), o.ask("after", "retained", secretArguments).Permit, "retained", []byte(secretArguments))
	equal(t, "a new permit", err, nil)
	equal(t, "the payloads", o.kept(o.RootKey, "before")+o.kept(o.RootKey, "after"), "404"+secretArguments)
	equal(t, "the earlier call's permit", must(o.as(o.agent).Decision(t.Context(), "before")).Permit, "")
	contains(t, o.cli("log", "verify", "--checkpoint", checkpoint), "intact")
	contains(t, o.refused("log", "verify", "--key", firstKey), "another key than the trusted one")
	contains(t, o.cli("backup", filepath.Join(t.TempDir(), "backup.zip"), "--data", o.Data), "Backed up")
}

func TestADamagedKeyFileIsNamedAndNeverReplacedInSilence(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key, rootKey := w.bot(), w.RootKey
	permit := must(w.as(key).Ask(t.Context(), intent("first", "run", "search"))).Permit
	succeeds(t, w.Stop())

	deletable := []string{filepath.Join(w.Data, "admin.key"), w.keyFile("console.key"), w.keyFile("analyst.password")}
	paths := slices.Clone(deletable)
	for _, name := range keyring.Files() {
		paths = append(paths, w.keyFile(name))
	}
	for _, path := range paths {
		whole := must(os.ReadFile(path))
		// A digit stays one when its lowest bit is flipped, so the file is still well formed.
		flipped := slices.Clone(whole)
		flipped[max(strings.LastIndexAny(string(whole), "234567"), 0)] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)/2], make([]byte, len(whole))} {
			succeeds(t, os.WriteFile(path, damaged, 0o600))
			contains(t, fmt.Sprint(w.Start()), path, "is damaged")
		}
		if succeeds(t, os.Remove(path)); !slices.Contains(deletable, path) {
			contains(t, fmt.Sprint(w.Start()), path+" is missing", "key-file replace --lost")
			_, err := os.Stat(path)
			equal(t, path+" is still missing", os.IsNotExist(err), true)
		}
		succeeds(t, os.WriteFile(path, whole, 0o600))
	}
	w.restart()
	equal(t, "the root key", w.status(rootKey, "GET /v1/keys", ""), 200)
	equal(t, "a retry's permit", must(w.as(key).Ask(t.Context(), intent("first", "run", "search"))).Permit, permit)

	for _, path := range deletable {
		succeeds(t, os.Remove(path))
	}
	w.restart()
	for _, path := range deletable {
		contains(t, w.Output(), `" file=`+path)
	}
}

func TestClusterInitKeepsTheServicesCopyOfADamagedKeyFile(t *testing.T) {
	t.Parallel()
	w, dir := stopped(t), t.TempDir()
	w.cli("cluster", "init", dir)
	own, copied := filepath.Join(dir, "operator", "keys", "checkpoints.key"), filepath.Join(dir, "audit", "checkpoints.key")
	whole := string(must(os.ReadFile(copied)))
	succeeds(t, os.Remove(own))
	contains(t, w.refused("cluster", "init", dir), own+" is missing", "audit has a copy")
	succeeds(t, os.WriteFile(own, []byte(strings.Repeat("1", 64)), 0o600))
	contains(t, w.refused("cluster", "init", dir), own, copied, "differ")
	equal(t, "the copy", string(must(os.ReadFile(copied))), whole)

	for _, earlier := range []string{whole, "lost\nlost\n"} {
		replaced := earlier + strings.Repeat("2", 64) + "\n"
		succeeds(t, os.WriteFile(own, []byte(replaced), 0o600))
		w.cli("cluster", "init", dir)
		equal(t, "the copy of a replaced file", string(must(os.ReadFile(copied))), replaced)
	}
}

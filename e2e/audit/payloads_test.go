package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

var keyEnds = regexp.MustCompile(`"kind":"sealing_key"[^}]*"until":"([^"]+)"`)

// keysEndingBefore counts the payload sealing keys in NATS's files whose period ends before the given time.
func keysEndingBefore(f *testkit.ApprovalFixture, end time.Time) (count int) {
	for _, path := range testbed.Must(filepath.Glob(f.Data + "/nats/jetstream/*/streams/REMIT_PAYLOAD_KEYS/msgs/*.blk")) {
		block, _ := os.ReadFile(path)
		for _, match := range keyEnds.FindAllSubmatch(block, -1) {
			if testbed.Must(time.Parse(time.RFC3339, string(match[1]))).Before(end) {
				count++
			}
		}
	}
	return count
}

func TestEachLoggingModeKeepsWhatItSaysForThoseWithItsScope(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(testkit.LoggingPolicy)
	auditor := f.CreateKey(api.Grant{Tenant: "acme", User: "auditor", Scopes: []string{"admin:audit"}})
	const complete, redacted = testkit.SecretArguments, `{"hidden":"digest","shown":"canary too"}`
	for tool, want := range map[string][2]string{
		"forbidden": {"404", "404"}, "hashed": {"404", "404"}, "redacted": {redacted, redacted}, "sampled": {redacted, complete},
		"rarely": {redacted, redacted}, "encrypted": {"403", complete}, "retained": {complete, complete}, "cards": {"403", complete},
	} {
		f.Ask(tool, tool, testkit.SecretArguments)
		testbed.Must(f.As(f.Agent).Complete(t.Context(), tool, api.Completion{Outcome: api.OutcomeError, Error: "canary of " + tool}))
		testkit.Equal(t, tool+", for admin:audit and admin:payloads",
			[2]string{f.StoredArguments(auditor.Secret, tool), f.StoredArguments(f.RootKey, tool)}, want)
	}
	outsider := f.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit", "admin:payloads"}})
	testkit.Equal(t, "others", f.StoredArguments(f.Agent.Secret, "retained")+f.StoredArguments(outsider.Secret, "retained"), "403404")
	for _, id := range []string{"x", "call_zzzzzzzzzzzzzzzzzzzzzzzz", "'"} {
		testkit.Equal(t, "the call "+id, f.Status(f.RootKey, "GET /v1/payloads/"+id, ""), 404)
	}
	_, trail := f.Send(auditor.Secret, "GET /v1/runs/run", "")
	testkit.Equal(t, "error texts", fmt.Sprint(strings.Count(trail, "canary of"),
		strings.Contains(trail, "of cards"), strings.Contains(trail, "of forbidden")), "6 false false")
	testkit.Equal(t, "recorded reads",
		f.SQL(`SELECT by_user, JSONExtractString(data, 'kind'), sum(JSONLength(data, 'call_ids')) FROM admin_actions
		WHERE action = 'payloads.read' GROUP BY ALL ORDER BY ALL`), "admin,logged_arguments,6 auditor,call_notes,6 auditor,logged_arguments,4")

	f.Vote("ann", f.AskPending("asked", "asked", testkit.SecretArguments), testkit.ApproveWith(`{"shown":"edited"}`))
	f.AwaitDecision("asked")
	testkit.Equal(t, "an edited call", f.StoredArguments(auditor.Secret, "asked"), `{"hidden":"canary","shown":"edited"}`)
	hushed := f.AskPending("hushed", "hushed", testkit.SecretArguments)
	f.Vote("ann", hushed, testkit.Deny)
	testkit.Equal(t, "a summary under forbidden", hushed.Summary+"; "+f.Approval(hushed.ApprovalID).Summary, "Do canary too; ")

	f.Ask("fleeting", "fleeting", testkit.SecretArguments)
	soon := time.Now().Add(time.Minute)
	testkit.Equal(t, "its period's key", keysEndingBefore(f, soon), 1)
	testbed.Eventually(t, "its retention ends", func() bool {
		return f.StoredArguments(f.RootKey, "fleeting") == "404" && keysEndingBefore(f, time.Now()) == keysEndingBefore(f, soon)
	})
	f.Restart() // which sweeps at once
	testbed.Eventually(t, "its key is overwritten", func() bool { return keysEndingBefore(f, soon) == 0 })
	testkit.Equal(t, "anything in the clear", f.OnDisk("canary") || strings.Contains(f.Output(), "canary"), false)
}

func TestErasureRemovesOnlyMatchingPayloadsAndLeavesTheLogIntact(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(testkit.LoggingPolicy)
	other := f.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})
	for id, call := range map[string]struct {
		key       *api.NewKey
		run, user string
	}{"a": {f.Agent, "r1", "u1"}, "b": {f.Agent, "r2", "u1"}, "c": {f.Agent, "r3", "u2"}, "d": {other, "r1", "u1"}} {
		testbed.Must(f.As(call.key).Ask(t.Context(),
			api.Intent{IntentID: id, RunID: call.run, User: call.user, Tool: "retained", Arguments: []byte(testkit.SecretArguments)}))
		testbed.Must(f.As(call.key).Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess, RollbackRef: "undo-" + id}))
	}
	left := func() (ids string) {
		for _, id := range []string{"a", "b", "c", "d"} {
			if f.StoredArguments(f.RootKey, id) != "404" {
				ids += id
			}
		}
		return ids
	}
	for _, args := range [][]string{{}, {"--run", "r1"}, {"--tenant", "acme", "--user", ""}} {
		if _, stderr, err := f.TryCLI("", append([]string{"payloads", "erase"}, args...)...); err == nil {
			t.Errorf("%q erases: %s", args, stderr)
		}
	}
	own := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:payloads"}})
	testkit.Equal(t, "another tenant", f.Status(own.Secret, "POST /v1/erasures", `{"tenant":"globex"}`), 404)
	testkit.Equal(t, "an agent", f.Status(f.Agent.Secret, "POST /v1/erasures", `{"run_id":"r1"}`), 403)
	testkit.Equal(t, "so far", left(), "abcd")

	testkit.Equal(t, "by run", *testbed.Must(f.As(own).Erase(t.Context(), api.Erasure{RunID: "r1"})), api.Erased{Erased: 2})
	testkit.Equal(t, "after the run",
		left()+testbed.Must(f.Root().Run(t.Context(), "r1", client.Page{Tenant: "acme"})).Calls[0].RollbackRef, "bcd")
	testkit.Contains(t, f.CLI("payloads", "erase", "--tenant", "acme", "--user", "u1"), "Erased 2")
	testkit.Equal(t, "after the user",
		fmt.Sprint(left(), f.OnDisk(`"r2","user":"u1","salt"`), f.OnDisk(`"r3","user":"u2","salt"`)), "cdfalse true")

	asked := f.AskPending("e", "asked", testkit.SecretArguments)
	f.CLI("payloads", "erase", "--tenant", "acme")
	testkit.Equal(t, "a pending call", string(f.AwaitDecision("e").Reason)+f.Approval(asked.ApprovalID).Summary, "approval_expired")
	f.Ask("f", "retained", testkit.SecretArguments)
	f.Restart()
	testkit.Equal(t, "after the tenant, and what it stores later", left()+f.StoredArguments(f.RootKey, "f"), "d"+testkit.SecretArguments)
	testkit.Equal(t, "the record",
		f.SQL("SELECT tenant, JSONExtractInt(data, 'entries') FROM admin_actions WHERE action = 'payloads.erased' ORDER BY position"),
		"acme,2 acme,2 acme,5")
	testkit.Contains(t, f.CLI("log", "verify"), "The log is intact")
}

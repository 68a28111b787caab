package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

const loggingPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*"]}]
tools:
  - &hashed {tool_id: hashed, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,
      summary: "Do {shown}", visible_arguments: [shown], retention_policy: month}
  - {<<: *hashed, tool_id: forbidden, logging: forbidden}
  - {<<: *hashed, tool_id: redacted, logging: redacted}
  - {<<: *hashed, tool_id: sampled, logging: sampled, sample_rate: 1}
  - {<<: *hashed, tool_id: rarely, logging: sampled, sample_rate: 0.000000001}
  - {<<: *hashed, tool_id: encrypted, logging: encrypted}
  - {<<: *hashed, tool_id: retained, logging: retained}
  - {<<: *hashed, tool_id: cards, logging: retained, data_classification: payment_data}
  - {<<: *hashed, tool_id: fleeting, logging: retained, retention_policy: moment}
  - {<<: *hashed, tool_id: asked, logging: retained, approval_policy: default, editable_arguments: [shown]}
  - {<<: *hashed, tool_id: hushed, logging: forbidden, approval_policy: default}
retention_policies: [{name: month, keep: 30d}, {name: moment, keep: 1s}]
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
`

const secretArguments = `{"hidden":"canary","shown":"canary too"}`

var digests = regexp.MustCompile(`digest:[\w-]{22}`)

// kept returns what a key is shown of an intent's arguments, or the status of its refusal.
func (o *office) kept(secret, intentID string) string {
	response, body := o.send(secret, "GET /v1/payloads/"+o.sql("SELECT call_id FROM tool_calls WHERE intent_id = '"+intentID+"'"), "")
	if response.StatusCode != 200 {
		return fmt.Sprint(response.StatusCode)
	}
	return digests.ReplaceAllString(string(decode[api.Payload](body).Arguments), "digest")
}

var keyEnds = regexp.MustCompile(`"kind":"sealing_key"[^}]*"until":"([^"]+)"`)

// keysEndingBefore counts such keys of periods in NATS's files.
func (o *office) keysEndingBefore(end time.Time) (count int) {
	for _, path := range must(filepath.Glob(o.Data + "/nats/jetstream/*/streams/REMIT_PAYLOAD_KEYS/msgs/*.blk")) {
		block, _ := os.ReadFile(path)
		for _, match := range keyEnds.FindAllSubmatch(block, -1) {
			if must(time.Parse(time.RFC3339, string(match[1]))).Before(end) {
				count++
			}
		}
	}
	return count
}

func TestEachLoggingModeKeepsWhatItSaysForThoseWithItsScope(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(loggingPolicy)
	auditor := o.key(api.Grant{Tenant: "acme", User: "auditor", Scopes: []string{"admin:audit"}})
	const whole, redacted = secretArguments, `{"hidden":"digest","shown":"canary too"}`
	for tool, want := range map[string][2]string{
		"forbidden": {"404", "404"}, "hashed": {"404", "404"}, "redacted": {redacted, redacted}, "sampled": {redacted, whole},
		"rarely": {redacted, redacted}, "encrypted": {"403", whole}, "retained": {whole, whole}, "cards": {"403", whole},
	} {
		o.ask(tool, tool, secretArguments)
		must(o.as(o.agent).Complete(t.Context(), tool, api.Completion{Outcome: api.OutcomeError, Error: "canary of " + tool}))
		equal(t, tool+", for admin:audit and admin:payloads", [2]string{o.kept(auditor.Secret, tool), o.kept(o.RootKey, tool)}, want)
	}
	stranger := o.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit", "admin:payloads"}})
	equal(t, "others", o.kept(o.agent.Secret, "retained")+o.kept(stranger.Secret, "retained"), "403404")
	for _, id := range []string{"x", "call_zzzzzzzzzzzzzzzzzzzzzzzz", "'"} {
		equal(t, "the call "+id, o.status(o.RootKey, "GET /v1/payloads/"+id, ""), 404)
	}
	_, trail := o.send(auditor.Secret, "GET /v1/runs/run", "")
	equal(t, "error texts", fmt.Sprint(strings.Count(trail, "canary of"), strings.Contains(trail, "of cards"), strings.Contains(trail, "of forbidden")), "6 false false")
	equal(t, "recorded reads", o.sql(`SELECT by_user, JSONExtractString(data, 'kind'), sum(JSONLength(data, 'call_ids')) FROM admin_actions
		WHERE action = 'payloads.read' GROUP BY ALL ORDER BY ALL`), "admin,logged_arguments,6 auditor,call_notes,6 auditor,logged_arguments,4")

	o.say("ann", o.pending("asked", "asked", secretArguments), editing(`{"shown":"edited"}`))
	o.wait("asked")
	equal(t, "an edited call", o.kept(auditor.Secret, "asked"), `{"hidden":"canary","shown":"edited"}`)
	hushed := o.pending("hushed", "hushed", secretArguments)
	o.say("ann", hushed, deny)
	equal(t, "a summary under forbidden", hushed.Summary+"; "+o.approval(hushed.ApprovalID).Summary, "Do canary too; ")

	o.ask("fleeting", "fleeting", secretArguments)
	soon := time.Now().Add(time.Minute)
	equal(t, "its period's key", o.keysEndingBefore(soon), 1)
	testbed.Eventually(t, "its retention ends", func() bool {
		return o.kept(o.RootKey, "fleeting") == "404" && o.keysEndingBefore(time.Now()) == o.keysEndingBefore(soon)
	})
	o.restart() // which sweeps at once
	testbed.Eventually(t, "its key is overwritten", func() bool { return o.keysEndingBefore(soon) == 0 })
	equal(t, "anything in the clear", o.onDisk("canary") || strings.Contains(o.Output(), "canary"), false)
}

func TestErasureTakesOnlyItsOwnAndLeavesTheLogWhole(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(loggingPolicy)
	other := o.key(api.Grant{Tenant: "globex", Role: "bot"})
	for id, call := range map[string]struct {
		key       *api.NewKey
		run, user string
	}{"a": {o.agent, "r1", "u1"}, "b": {o.agent, "r2", "u1"}, "c": {o.agent, "r3", "u2"}, "d": {other, "r1", "u1"}} {
		must(o.as(call.key).Ask(t.Context(), api.Intent{IntentID: id, RunID: call.run, User: call.user, Tool: "retained", Arguments: []byte(secretArguments)}))
		must(o.as(call.key).Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess, RollbackRef: "undo-" + id}))
	}
	left := func() (ids string) {
		for _, id := range []string{"a", "b", "c", "d"} {
			if o.kept(o.RootKey, id) != "404" {
				ids += id
			}
		}
		return ids
	}
	for _, args := range [][]string{{}, {"--run", "r1"}, {"--tenant", "acme", "--user", ""}} {
		if _, stderr, err := o.try("", append([]string{"payloads", "erase"}, args...)...); err == nil {
			t.Errorf("%q erases: %s", args, stderr)
		}
	}
	own := o.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:payloads"}})
	equal(t, "another tenant", o.status(own.Secret, "POST /v1/erasures", `{"tenant":"globex"}`), 404)
	equal(t, "an agent", o.status(o.agent.Secret, "POST /v1/erasures", `{"run_id":"r1"}`), 403)
	equal(t, "so far", left(), "abcd")

	equal(t, "by run", *must(o.as(own).Erase(t.Context(), api.Erasure{RunID: "r1"})), api.Erased{Erased: 2})
	equal(t, "after the run", left()+must(o.root().Run(t.Context(), "r1", client.Page{Tenant: "acme"})).Calls[0].RollbackRef, "bcd")
	contains(t, o.cli("payloads", "erase", "--tenant", "acme", "--user", "u1"), "Erased 2")
	equal(t, "after the user", fmt.Sprint(left(), o.onDisk(`"r2","user":"u1","salt"`), o.onDisk(`"r3","user":"u2","salt"`)), "cdfalse true")

	asked := o.pending("e", "asked", secretArguments)
	o.cli("payloads", "erase", "--tenant", "acme")
	equal(t, "a pending call", string(o.wait("e").Reason)+o.approval(asked.ApprovalID).Summary, "approval_expired")
	o.ask("f", "retained", secretArguments)
	o.restart()
	equal(t, "after the tenant, and what it stores later", left()+o.kept(o.RootKey, "f"), "d"+secretArguments)
	equal(t, "the record", o.sql("SELECT tenant, JSONExtractInt(data, 'entries') FROM admin_actions WHERE action = 'payloads.erased' ORDER BY position"), "acme,2 acme,2 acme,5")
	contains(t, o.cli("log", "verify"), "The log is intact")
}

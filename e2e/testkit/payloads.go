package testkit

import (
	"fmt"
	"regexp"

	"github.com/remit-gateway/remit/api"
)

// LoggingPolicy has a tool for each logging mode, named after the mode.
const LoggingPolicy = `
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

// SecretArguments has one argument that LoggingPolicy hides and one that it shows.
const SecretArguments = `{"hidden":"canary","shown":"canary too"}`

// digestPattern matches the digest that stands in for a redacted argument.
var digestPattern = regexp.MustCompile(`digest:[\w-]{22}`)

// StoredArguments returns the stored arguments of an intent as a key sees them, or the HTTP status if the key gets
// none.
func (f *ApprovalFixture) StoredArguments(secret, intentID string) string {
	response, body := f.Send(secret, "GET /v1/payloads/"+f.SQL("SELECT call_id FROM tool_calls WHERE intent_id = '"+intentID+"'"), "")
	if response.StatusCode != 200 {
		return fmt.Sprint(response.StatusCode)
	}
	return digestPattern.ReplaceAllString(string(Decode[api.Payload](body).Arguments), "digest")
}

package policyfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const withLabels = `version: 1
roles: [{name: bot, scopes: [tool:web.*, tool:crm, tool:mail]}, {name: reader, scopes: [tool:web.*, tool:crm]}]
mcp_servers: [{server_id: web, owner_team: t, defaults: {risk_tier: read_only, cost_per_call_usd: 0, labels: [untrusted]}}]
tools:
  - {tool_id: web.fetch, mcp_server: web, schema_hash: ` + pin + `}
  - {tool_id: web.time, mcp_server: web, labels: [], schema_hash: ` + pin + `}
  - &crm {tool_id: crm, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, data_classification: regulated}
  - {<<: *crm, tool_id: mail, risk_tier: data_export, approval_policy: none, rollback_owner: t, data_classification: public}
`

func TestWhatIsSaidAboutAFlow(t *testing.T) {
	const leak = "bot can read untrusted input (web.fetch), read regulated data (crm) and send data out (mail)"
	for fields, want := range map[string]string{
		"after: [untrusted, regulated], tools: [mail], action: deny":                          "",
		"after: [untrusted], tools: {labels: [public]}, action: deny, per: [key], window: 1h": "",
		"after: [untrusted], tools: [crm], action: deny":                                      leak,
		"after: [untrusted], tools: {risk_tiers: [financial]}, action: deny":                  "matches no tool, so f stops nothing",
		"after: [untrusted], action: deny":                                                    "web.fetch has all of these labels itself",
		"after: [untrustd], action: deny":                                                     `no tool has "untrustd"`,
		"after: [], action: deny":                                                             "must name at least one label",
		"after: [untrusted], tools: [mial], action: deny":                                     `"mial" is not listed under tools`,
		"after: [untrusted], tools: mail, action: deny":                                       "or a mapping of ids, risk_tiers, labels",
		"after: [untrusted], tools: [], action: deny":                                         "is empty",
		"after: [untrusted], action: ask_approval":                                            "must have one named default",
		"after: [untrusted], action: deny, approval_policy: default":                          "has no effect with action: deny",
		"after: [untrusted], action: deny, per: [user]":                                       "is required for a flow per key or per user",
		"after: [untrusted], action: deny, window: 1h":                                        "needs per: [key] or [user]",
	} {
		file, err := Read([]byte(withLabels + "flows: [{name: f, " + fields + "}]"))
		said := fmt.Sprint(err)
		if err == nil {
			said = ""
			for _, warning := range file.Warnings(Environment{Current: file.Policy, IsSet: func(string) bool { return true }}) {
				if strings.HasPrefix(warning.Path, "flows") || strings.HasPrefix(warning.Path, "roles") {
					said += warning.Message
				}
			}
		}
		if !strings.Contains(said, want) || (want == "" && said != "") {
			t.Errorf("%s: got %q; want %q", fields, said, want)
		}
	}
}

func TestLabelsComeFromAServerAndSurviveFormatting(t *testing.T) {
	source := withLabels + "flows: [{name: f, after: [untrusted], tools: [mail], action: deny}]"
	file, err := Read([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string][]string{"web.fetch": {policy.Untrusted}, "web.unlisted": {policy.Untrusted}, "web.time": nil} {
		if got := file.RulesFor(id).Gives; !slices.Equal(got, want) {
			t.Errorf("%s gives %v; want %v", id, got, want)
		}
	}
	formatted, err := Format(file.Document)
	if err != nil {
		t.Fatal(err)
	}
	again, err := Read(formatted)
	if err != nil || len(again.Tools["web.time"].Gives) > 0 || len(again.Tools["mail"].Flows) != 1 || len(again.Tools["crm"].Flows) > 0 {
		t.Errorf("it reads back differently (%v):\n%s", err, formatted)
	}
}

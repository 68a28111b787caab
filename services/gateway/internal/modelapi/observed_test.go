package modelapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAnObservedCallUsesOnlyAnAddressAndACredentialThatItsTenantHas(t *testing.T) {
	observed := testbed.Must(policyfile.Read([]byte(`
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
models:
  - {model_id: azure, catalog: openai/gpt-4.1, credential: azure, base_url: "https://a.example/openai/deployments/large?api-version=1"}
  - {model_id: direct, catalog: openai/gpt-4.1, credential: acmes, allowed_tenants: [acme]}
`))).Policy
	for _, test := range []struct{ tenant, fields, want string }{
		{"acme", `"model":"gpt-4o"`, "https://api.openai.com/v1 acmes"},
		{"acme", `"model":"gpt-4o","tools":[{"type":"web_search_preview"}]`, "acmes openai.web_search 0.01"},
		{"acme", `"model":"gpt-4o","tools":[{"type":"code_interpreter"}]`, "no price for it"},
		{"acme", `"model":"gpt-4o","tools":[{"type":"mcp","server_url":"https://m.example"}]`, "register a tool"},
		{"acme", `"model":"home-made"`, "no price for it"},
		{"acme", `"model":"grok-4.7"`, "no other model of its provider"},
		{"globex", `"model":"gpt-4o"`, "no other model of its provider"},
	} {
		p := testbed.Must(responses.Read([]byte(`{"input":"Hi",`+test.fields+`}`), "")).PlanObserved(observed, test.tenant)
		var got string
		if p.Obstacle != nil {
			got = p.Obstacle.Message
		} else {
			got = p.Target.BaseURL + " " + p.Target.Credential
			for _, tool := range p.Hosted {
				got += fmt.Sprint(" ", tool.ToolID, " ", tool.Hold())
			}
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

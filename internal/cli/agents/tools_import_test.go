package agents

import (
	"testing"

	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/openapi"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestAnImportedAPIGetsNoCredentialThatIsUsedElsewhere(t *testing.T) {
	empty := new(policy.Document)
	withModel := &policy.Document{Models: []policy.Model{{ModelID: "m", BaseURL: "https://models.example/v1", Credential: "open_ai"}}}
	for _, test := range []struct {
		credential, url string
		refused         bool
	}{
		{"open-ai", "https://other.example", true},
		{"open-ai", "https://models.example/v2", false},
		{"crm", "https://other.example", false},
	} {
		plan := &openapi.Plan{Servers: []policy.APIServer{{ServerID: test.credential, URL: test.url, Credential: test.credential}}}
		for _, target := range []*policyadd.Target{{File: withModel, InForce: empty}, {File: empty, InForce: withModel}} {
			if err := checkOwnCredentials(plan, target); (err != nil) != test.refused {
				t.Errorf("%+v: %v", test, err)
			}
		}
	}
}

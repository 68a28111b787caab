package policyfile_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

const toolFields = `tool_id: t, owner_team: o, risk_tier: read_only, cost_per_call_usd: 0`

// urlFields has a policy for each field that holds a URL, with %q in the URL's place.
var urlFields = map[string]string{
	"model":    `models: [{model_id: m, api: openai, base_url: %q, usd_per_million: {input: 1, output: 1}}]`,
	"cloud":    `models: [{model_id: m, api: openai, cloud: azure, base_url: %q, usd_per_million: {input: 1, output: 1}}]`,
	"tool":     `tools: [{` + toolFields + `, execution_type: internal_api, server_url: %q}]`,
	"link":     `tools: [{` + toolFields + `, execution_type: local_sdk, escalation: %q}]`,
	"api":      `api_servers: [{server_id: a, owner_team: o, url: %q}]`,
	"mcp":      `mcp_servers: [{server_id: s, owner_team: o, credentials: [k], url: %q}]`,
	"token":    `mcp_servers: [{server_id: s, owner_team: o, url: "https://a.example", auth: oauth_client_credentials, credential: c, token_url: %q}]`,
	"per user": `mcp_servers: [{server_id: s, owner_team: o, auth: oauth_user, url: %q}]`,
	"webhook":  `webhooks: [{url: %q, credential: c, events: [freeze.set]}]`,
	"issuer":   `identity_providers: [{name: p, audience: a, rules: [], issuer: %q}]`,
	"keys":     `identity_providers: [{name: p, audience: a, rules: [], issuer: "https://id.example/us-east-1_Ab3dE6gH9", jwks_url: %q}]`,
	"rpc":      `rails: {x402: {network: "eip155:8453", credential: w, rpc_url: %q}}`,
}

func readWithURL(field, address string) (*policyfile.File, error) {
	return policyfile.Read(fmt.Appendf(nil, "version: 1\ntenants: [{tenant_id: acme}]\n"+urlFields[field], address))
}

func TestAURLWithASecretIsRefusedWithoutRepeatingIt(t *testing.T) {
	const key, id = "9f86d081884c7d659a2feaa0c55ad015", "5a3c1f0e-7b2d-4c8a-9e61-0d4f2b7a8c93"
	const keyed = "model tool api mcp token webhook keys rpc"
	const all = keyed + " cloud link per_user issuer"
	for _, test := range []struct{ fields, address, secret string }{
		{all, "https://ann:hunter2@a.example/v1", "hunter2"},
		{all, "https://hunter2@a.example/v1", "hunter2"},
		{all, "https://a.example/v1?api_key=hunter2", "hunter2"},
		{all, "https://a.example/v1?x=1&access%5Ftoken=hunter2", "hunter2"},
		{all, "https://a.example/v1?code=hunter2", "hunter2"},
		{all, "https://a.example/v1#token=hunter2", "hunter2"},
		{all, "https://a.example/v1;password=hunter2", "hunter2"},
		{all, "https://a.example/sk-live-abcdefgh12345678/v1", "abcdefgh"},
		{all, "https://hooks.slack.com/services/T0/B0/hunter", "hunter"},
		{keyed, "https://a.example/v2/" + key, key},
		{keyed, "https://a.example/v1?a=" + key, key},
		{keyed, "https://a.example/v1?" + key, key},
		{keyed, "https://a.example/key/hunter2/v1", "hunter2"},
		{keyed, "https://a.example/bot110201543:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw", "AAHdq"},
		{"model tool api mcp webhook rpc", "https://a.example/" + id + "/mcp", id},
		{"webhook rpc", "https://a.example/accounts/" + key, key},
		{"webhook rpc", "https://a.example/catch/1234567/abcde", "abcde"},
		{"rpc", "https://a.example/hunter", "hunter"},
		{"rpc", "https://a.example?hunter", "hunter"},
		{"rpc", "https://" + key + ".rpc.example", key},
		{"model tool api token webhook keys rpc cloud per_user issuer", "https://a.example/${secret:k}", "a.example"},
	} {
		for field := range strings.FieldsSeq(test.fields) {
			_, err := readWithURL(strings.ReplaceAll(field, "_", " "), test.address)
			showsFix := !strings.Contains(keyed, field) || strings.Contains(fmt.Sprint(err), "${secret:")
			if err == nil || strings.Contains(err.Error(), test.secret) || !showsFix {
				t.Errorf("%s %s: got %v", field, test.address, err)
			}
		}
	}
}

func TestOrdinaryURLsAreAccepted(t *testing.T) {
	const tenant, account = "72f988bf-86f1-41af-91ab-2d7cd011db47", "023e105f4ecef8ad9ca31a8372d0c353"
	for fields, addresses := range map[string][]string{
		"model tool api mcp token webhook issuer keys link": {
			"https://a.example", "https://a.example/v1", "https://a.example/mcp/", "https://a.example/k8sproxy/v1alpha1",
			"https://a.example/api/2024-10-21/create-ticket", "https://a.example/CreateTicketForCustomer", "https://a.example/npm-package-search",
			"https://x7k2m9q4ab.execute-api.us-east-1.amazonaws.com/prod", "http://127.0.0.1:8080/hooks/remit",
		},
		"model cloud": {
			"https://r.openai.azure.com/openai/deployments/gpt4oMini2024prod?api-version=2024-10-21",
			"https://r.openai.azure.com/openai/deployments/gpt-4o?api-version=2025-04-01-preview",
		},
		"model": {
			"https://generativelanguage.googleapis.com/v1beta/openai", "https://gateway.ai.cloudflare.com/v1/" + account + "/main/openai",
			"https://api.cloudflare.com/client/v4/accounts/" + account + "/ai/v1", "https://a.example/Meta-Llama-3.1-70B-Instruct/v1",
			"https://a.example/v1/projects/123456789012/locations/us-central1/endpoints/4812379461283461234", "https://a.example/llama3x70b/v1",
		},
		"mcp": {
			"https://a.example/mcp?read_only=true&toolsets=issues,repos", "https://a.example/@team/search/mcp",
			"https://a.example/${secret:k}/mcp?api_key=${secret:k}", "https://mcp.zapier.com/api/mcp/s/${secret:k}/mcp",
		},
		"issuer token keys": {
			"https://login.microsoftonline.com/" + tenant + "/v2.0", "https://acme.okta.com/oauth2/aus1a2b3c4d5e6f7g8h9/v1/token",
			"https://oidc.eks.us-east-1.amazonaws.com/id/EXAMPLED539D4633E53DE1B71EXAMPLE", "https://a.example/realms/acme",
		},
		"issuer keys": {"https://cognito-idp.us-east-1.amazonaws.com/us-east-1_Ab3dE6gH9/.well-known/jwks.json"},
		"keys": {"https://login.microsoftonline.com/" + tenant + "/discovery/v2.0/keys?appid=" + tenant,
			"https://acme.b2clogin.com/acme.onmicrosoft.com/B2C_1A_signup_signin/discovery/v2.0/keys?p=B2C_1A_signup_signin"},
		"link": {"See https://docs.example/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms/edit?usp=sharing"},
		"rpc":  {"https://mainnet.base.org", "https://base-sepolia-rpc.publicnode.com/", "http://127.0.0.1:8545"},
	} {
		for field := range strings.FieldsSeq(fields) {
			for _, address := range addresses {
				if _, err := readWithURL(field, address); err != nil {
					t.Errorf("%s %s: %v", field, address, err)
				}
			}
		}
	}
}

func TestGeneratedKeysInAPathAreFound(t *testing.T) {
	random := rand.NewChaCha8([32]byte{22})
	for _, encode := range []func([]byte) string{hex.EncodeToString, base64.RawURLEncoding.EncodeToString} {
		for range 300 {
			key := make([]byte, 24)
			_, _ = random.Read(key)
			if _, err := readWithURL("model", "https://a.example/"+encode(key)+"/v1"); err == nil {
				t.Errorf("%s is accepted", encode(key))
			}
		}
	}
}

func TestACredentialThatHoldsAURLIsBoundToItsField(t *testing.T) {
	for field, target := range map[string]string{
		"model": "models.base_url", "tool": "tools.server_url", "api": "api_servers.url", "token": "mcp_servers.token_url",
		"webhook": "webhooks.url", "keys": "identity_providers.jwks_url", "rpc": "rails.x402.rpc_url",
	} {
		file, err := readWithURL(field, "${secret:my-url}")
		if err != nil {
			t.Fatalf("%s: %v", field, err)
		}
		if bindings := fmt.Sprint(file.Document.Bindings()); !strings.Contains(bindings, "REMIT_SECRET_MY_URL is_url_of "+target) {
			t.Errorf("%s has the bindings %s", field, bindings)
		}
		if _, err := readWithURL(field, "${secret:https://a.example/hunter2}"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with a URL as the credential's name: %v", field, err)
		}
	}
}

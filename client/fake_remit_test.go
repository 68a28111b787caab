package client_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

// agentSecret is the only API key that the fake Remit accepts.
const agentSecret = api.SecretPrefix + "example"

var (
	// remitURL is the loopback address of the fake Remit that the examples call.
	remitURL string

	signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	base64url  = base64.RawURLEncoding.EncodeToString
)

func TestMain(m *testing.M) {
	server := httptest.NewServer(fakeRemit())
	defer server.Close()
	remitURL = server.URL
	m.Run()
}

// fakeRemit serves the routes that the examples use. It allows the tool docs.search and every purchase, and signs real
// permits and tokens. The end-to-end tests run the client against the real gateway.
func fakeRemit() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/jwks.json", func(w http.ResponseWriter, _ *http.Request) {
		public := signingKey.Public().(ed25519.PublicKey)
		_ = json.MarshalWrite(w, api.JWKS{Keys: []api.JWK{{KeyID: "k", X: base64url(public)}}})
	})
	mux.Handle("POST /v1/intents", route(decide))
	mux.Handle("POST /v1/spend-tokens", route(issueToken))
	mux.Handle("POST /v1/intents/{id}/complete", route(func(completion api.Completion) api.Receipt {
		return api.Receipt{Outcome: completion.Outcome}
	}))
	return mux
}

// route returns a handler that checks the API key, decodes the request, and encodes what answer returns for it.
func route[Request, Reply any](answer func(Request) Reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var problem *api.Problem
		switch {
		case r.Header.Get("Authorization") != "Bearer "+agentSecret:
			problem = api.CodeUnauthorized.Problemf("the key is unknown")
		case json.UnmarshalRead(r.Body, &request) != nil:
			problem = api.CodeMalformed.Problemf("the body is not valid JSON")
		default:
			_ = json.MarshalWrite(w, answer(request))
			return
		}
		w.WriteHeader(problem.Status)
		_ = json.MarshalWrite(w, problem)
	}
}

func decide(intent api.Intent) api.Decision {
	if intent.Tool != "docs.search" {
		return api.Decision{Decision: api.Deny, Reason: api.ReasonUnknownTool, Message: intent.Tool + " is not in the policy"}
	}
	now := time.Now()
	return api.Decision{Decision: api.Allow, Permit: sign(api.PermitType, api.Permit{
		ID:              intent.IntentID,
		IssuedAt:        now.Unix(),
		ExpiresAt:       now.Add(api.PermitLifetime).Unix(),
		RunID:           intent.RunID,
		Tool:            intent.Tool,
		ArgumentsSHA256: testbed.Must(api.ArgumentsSHA256(intent.Arguments)),
	})}
}

func issueToken(spend api.SpendRequest) api.Decision {
	const nonce = "K5QW4ZDPNVXG63TDMVTG64TUMU"
	now := time.Now()
	return api.Decision{Decision: api.Allow, Nonce: nonce, Token: sign(api.SpendTokenType, api.SpendToken{
		Nonce:              nonce,
		MerchantID:         spend.MerchantID,
		AmountCeilingMinor: spend.AmountCeilingMinor,
		Currency:           spend.Currency,
		NotBefore:          now,
		NotAfter:           now.Add(time.Hour),
	})}
}

// tokenFromAgent returns a spend token, as a merchant would receive it with an order.
func tokenFromAgent() string {
	return issueToken(api.SpendRequest{MerchantID: "paper-shop", AmountCeilingMinor: 4500, Currency: "EUR"}).Token
}

// sign returns a JWS of the claims, signed with signingKey.
func sign(typ string, claims any) string {
	header := base64url([]byte(`{"alg":"EdDSA","kid":"k","typ":"` + typ + `"}`))
	content := header + "." + base64url(testbed.Must(json.Marshal(claims)))
	return content + "." + base64url(ed25519.Sign(signingKey, []byte(content)))
}

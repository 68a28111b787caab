package signin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/testbed"
)

type object = map[string]any

// answers say how a provider departs from a correct one. They cover what a real provider cannot be made to do; the
// end-to-end tests have the rest.
type answers struct {
	idToken, userInfo, token    object
	tokenStatus, userInfoStatus int
	signedByStranger            bool
}

func with(base, changes object) object {
	maps.Copy(base, changes)
	return base
}

func newKey() *ecdsa.PrivateKey { return testbed.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func startProvider(t *testing.T, given answers) (provider *Provider, ann api.Subject) {
	published := newKey()
	signer := published
	if given.signedByStranger {
		signer = newKey()
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issuer := "http://" + r.Host
		claims := object{"iss": issuer, "sub": "ann", "aud": "remit", "nonce": "nonce", "exp": time.Now().Add(time.Hour).Unix()}
		idToken := oidctest.SignIDToken(signer, "", "ES256", string(testbed.Must(json.Marshal(with(claims, given.idToken)))))
		bodies := object{
			"/.well-known/openid-configuration": object{
				"issuer": issuer, "token_endpoint": issuer + "/token", "userinfo_endpoint": issuer + "/me", "jwks_uri": issuer + "/keys",
				"id_token_signing_alg_values_supported": []string{"ES256"},
			},
			"/keys":  jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: published.Public()}}},
			"/token": with(object{"access_token": "access", "token_type": "Bearer", "id_token": idToken, "refresh_token": "new"}, given.token),
			"/me":    with(object{"sub": "ann", "email": "ann@example.com", "email_verified": true}, given.userInfo),
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(max(http.StatusOK, map[string]int{"/token": given.tokenStatus, "/me": given.userInfoStatus}[r.URL.Path]))
		_ = json.MarshalWrite(w, bodies[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return New(Settings{Issuer: server.URL, ClientID: "remit"}), api.Subject{Issuer: server.URL, ID: "ann"}
}

func TestASignInIsRefusedUnlessEverythingFits(t *testing.T) {
	for want, test := range map[string]struct {
		answers
		query string
	}{
		"another browser": {query: "state=other"},
		"another issuer":  {query: "state=state&iss=https://other.example"},
		"access_denied":   {query: "state=state&error=access_denied"},
		"another sign-in": {answers: answers{idToken: object{"nonce": "other"}}},
		"audience":        {answers: answers{idToken: object{"aud": "other"}}},
		"another client":  {answers: answers{idToken: object{"aud": []string{"remit", "other"}, "azp": "other"}}},
		"different":       {answers: answers{idToken: object{"iss": "https://other.example"}}},
		"expired":         {answers: answers{idToken: object{"exp": 1}}},
		"no subject":      {answers: answers{idToken: object{"sub": ""}}},
		"signature":       {answers: answers{signedByStranger: true}},
		"malformed":       {answers: answers{token: object{"id_token": ""}}},
		"someone else":    {answers: answers{userInfo: object{"sub": "bob"}}},
		"too long":        {answers: answers{token: object{"refresh_token": strings.Repeat("r", MaxRefreshTokenBytes+1)}}},
	} {
		provider, _ := startProvider(t, test.answers)
		callback := testbed.Must(url.ParseQuery(test.query + "&state=state&code=code"))
		person, err := provider.Finish(t.Context(), Attempt{State: "state", Nonce: "nonce"}, callback)
		if !IsGone(err) || !strings.Contains(err.Error(), want) || person.Claims != nil {
			t.Errorf("%s: got %v and %v", want, person, err)
		}
	}
}

func TestARecheckTellsAPersonWhoIsGoneFromAnOutage(t *testing.T) {
	const fine, gone, down = "fine", "gone", "down"
	for name, test := range map[string]struct {
		answers
		want, keeps string
	}{
		"rotated":             {answers{}, fine, "new"},
		"not rotated":         {answers{token: object{"refresh_token": ""}}, fine, "old"},
		"no ID token":         {answers{token: object{"id_token": ""}}, fine, "new"},
		"removed":             {answers{tokenStatus: 400, token: object{"error": "invalid_grant"}}, gone, ""},
		"must sign in again":  {answers{tokenStatus: 400, token: object{"error": "interaction_required"}}, gone, ""},
		"someone else":        {answers{idToken: object{"sub": "bob"}, userInfo: object{"sub": "bob"}}, gone, ""},
		"UserInfo refuses":    {answers{userInfoStatus: 401}, gone, ""},
		"wrong client secret": {answers{tokenStatus: 401, token: object{"error": "invalid_client"}}, down, "old"},
		"rate limited":        {answers{tokenStatus: 429}, down, "old"},
		"UserInfo is down":    {answers{userInfoStatus: 503}, down, "new"},
		"UserInfo is huge":    {answers{userInfo: object{"name": strings.Repeat("a", maxAnswerBytes)}}, down, "new"},
		"unknown key":         {answers{signedByStranger: true}, down, "new"},
	} {
		provider, ann := startProvider(t, test.answers)
		person, err := provider.Recheck(t.Context(), ann, "old")
		got := down
		if IsGone(err) {
			got = gone
		} else if err == nil && person.Claims.Subject() == ann && person.Claims.VerifiedEmail() == "ann@example.com" {
			got = fine
		}
		if got != test.want || (got != gone && person.RefreshToken != test.keeps) || (got != fine && person.Claims != nil) {
			t.Errorf("%s: got %s, with %v and %v", name, got, person, err)
		}
	}
}

func TestUserInfoOnlyFillsInWhatTheIDTokenLacks(t *testing.T) {
	joined := join(
		identity.Claims{"iss": "a", "sub": "1", "name": "signed"},
		identity.Claims{"iss": "b", "aud": "b", "amr": "mfa", "name": "other", "hd": "example.com"})
	if want := (identity.Claims{"iss": "a", "sub": "1", "name": "signed", "hd": "example.com"}); !maps.Equal(joined, want) {
		t.Errorf("got %v", joined)
	}
	for _, test := range []struct {
		signed, info identity.Claims
		want         string
	}{
		{object{"email": "a@x"}, object{"email": "a@x", "email_verified": true}, "a@x"},
		{object{"email": "a@x"}, object{"email": "b@x", "email_verified": true}, ""},
		{object{"email_verified": true}, object{"email": "b@x"}, ""},
		{object{"email": "a@x", "email_verified": false}, object{"email": "a@x", "email_verified": true}, ""},
	} {
		if got := join(test.signed, test.info).VerifiedEmail(); got != test.want {
			t.Errorf("%v and %v verify %q", test.signed, test.info, got)
		}
	}
}

func TestEachProviderIsAskedForARefreshTokenInItsOwnWay(t *testing.T) {
	for want, provider := range map[string]metadata{
		"access_type=offline&prompt=consent&scope=openid+email+profile": {Issuer: identity.GoogleIssuer, Scopes: []string{"profile"}},
		"prompt=consent&scope=openid+email+groups+offline_access":       {Scopes: []string{"offline_access", "phone", "groups"}},
		"scope=openid+email+offline_access":                             {GraphHost: "graph.example", Scopes: []string{"offline_access"}},
		"scope=openid+email":                                            {},
	} {
		client := oauth2.Config{Scopes: provider.scopes()}
		query := testbed.Must(url.Parse(client.AuthCodeURL("", provider.offlineOptions()...))).Query()
		query.Del("client_id")
		query.Del("response_type")
		if query.Encode() != want {
			t.Errorf("got %s, want %s", query.Encode(), want)
		}
	}
}

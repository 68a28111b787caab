package fakes

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// The one client that the identity provider knows.
const OIDCClientID, OIDCClientSecret = "remit", "oidc-secret"

// IdentityProvider is an OpenID Connect provider for the authorization code flow. It requires PKCE and the client's
// secret.
type IdentityProvider struct {
	*httptest.Server
	RedirectURL string

	key    *rsa.PrivateKey
	mu     sync.Mutex
	claims map[string]any
	// authorizations maps each unused code to the request that it was issued for.
	authorizations map[string]url.Values
}

// NewIdentityProvider starts a provider. Set its RedirectURL before anyone signs in.
func NewIdentityProvider() *IdentityProvider {
	p := &IdentityProvider{authorizations: map[string]url.Values{}}
	p.key, _ = rsa.GenerateKey(rand.Reader, 2048)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch r.Method + " " + r.URL.Path {
		case "GET /.well-known/openid-configuration":
			_ = json.NewEncoder(w).Encode(map[string]string{
				"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize",
				"token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			})
		case "GET /keys":
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public()}}})
		case "GET /authorize":
			p.authorize(w, r)
		case "POST /token":
			p.token(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	return p
}

// SignIn sets the claims of the next tokens, with one changed.
func (p *IdentityProvider) SignIn(claims map[string]any, changed string, value any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
	claims[changed] = value
}

func (p *IdentityProvider) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	code := rand.Text()
	if query.Get("client_id") != OIDCClientID || query.Get("redirect_uri") != p.RedirectURL || query.Get("response_type") != "code" ||
		query.Get("code_challenge_method") != "S256" || !slices.Contains(strings.Fields(query.Get("scope")), "openid") {
		http.Error(w, `{"error":"invalid_request"}`, http.StatusBadRequest)
		return
	}
	p.authorizations[code] = query
	http.Redirect(w, r, p.RedirectURL+"?"+url.Values{"code": {code}, "state": query["state"]}.Encode(), http.StatusFound)
}

func (p *IdentityProvider) token(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
	id, secret, _ := r.BasicAuth()
	asked := p.authorizations[r.PostFormValue("code")]
	proof := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	delete(p.authorizations, r.PostFormValue("code"))
	if id != OIDCClientID || secret != OIDCClientSecret || r.PostFormValue("redirect_uri") != p.RedirectURL ||
		asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(proof[:]) {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	claims := map[string]any{
		"iss": p.URL, "sub": "1", "aud": OIDCClientID, "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"),
	}
	maps.Copy(claims, p.claims)
	payload, _ := json.Marshal(claims)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.key}, nil)
	signed, _ := signer.Sign(payload)
	compact, _ := signed.CompactSerialize()
	_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "unused", "token_type": "Bearer", "id_token": compact})
}

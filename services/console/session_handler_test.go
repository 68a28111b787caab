package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestSigningInWithAKey(t *testing.T) {
	for name, c := range map[string]struct {
		key    api.Key
		secret string
		status int
	}{
		"root key":            {rootKey, testSecret, http.StatusSeeOther},
		"pasted with spaces":  {tenantKey("approval:decide"), " " + testSecret + "\n", http.StatusSeeOther},
		"agent's key":         {tenantKey("tool:search"), testSecret, http.StatusForbidden},
		"unknown key":         {rootKey, testSecret + "2", http.StatusUnauthorized},
		"not a secret at all": {rootKey, "password", http.StatusUnauthorized},
	} {
		b := newBrowser(t, c.key, nil)
		response := b.post("/console/sign-in?next=/console/keys", url.Values{"key": {c.secret}})
		succeeds := c.status == http.StatusSeeOther
		if response.Code != c.status || succeeds != (b.cookie != nil) || succeeds != (response.Header().Get("Location") == "/console/keys") {
			t.Errorf("%s: the status is %d, want %d, with the headers %v", name, response.Code, c.status, response.Header())
		}
	}
}

func TestTheSessionCookieIsSealedAndHiddenFromScripts(t *testing.T) {
	for origin, secure := range map[string]bool{"http://example.com": false, "https://example.com": true} {
		b := newBrowser(t, rootKey, nil)
		r := formRequest("/console/sign-in", url.Values{"key": {testSecret}})
		r.Header.Set("Origin", origin)
		b.do(r)
		cookie := b.cookie
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != secure || strings.Contains(cookie.Value, testSecret) {
			t.Errorf("from %s, the cookie is %v", origin, cookie)
		}
	}
}

func TestASessionThatHasEndedLeadsToSigningIn(t *testing.T) {
	for name, end := range map[string]func(*browser){
		"no cookie":      func(b *browser) { b.cookie = nil },
		"altered cookie": func(b *browser) { b.cookie.Value = "AAAA" + b.cookie.Value },
		"revoked key":    func(b *browser) { b.setAnswer("GET /v1/me", api.CodeUnauthorized.Problemf("revoked")) },
		"another key":    func(b *browser) { b.setAnswer("GET /v1/me", `{"key_id":"key_next","root":true}`) },
		"signed out":     func(b *browser) { b.submit("/console/sign-out", "") },
	} {
		b := signedIn(t, rootKey, answers{"POST /v1/me/sign-out": "{}"})
		end(b)
		if next := b.get("/console/keys?cursor=2").Header().Get("Location"); next != "/console/sign-in?next=%2Fconsole%2Fkeys%3Fcursor%3D2" {
			t.Errorf("%s: it goes to %q", name, next)
		}
	}
}

func TestAnOutageEndsNoSession(t *testing.T) {
	outage := api.CodeUnavailable.Problemf("the registry is down")
	b := signedIn(t, rootKey, answers{"POST /v1/me/sign-out": outage})
	cookie := b.cookie
	if response := b.submit("/console/sign-out", ""); response.Code != outage.Status || b.cookie != cookie {
		t.Errorf("a sign-out that fails gives %d, and the cookie %v", response.Code, b.cookie)
	}
	b.setAnswer("GET /v1/me", outage)
	if response := b.get("/console/keys"); response.Code != outage.Status || !strings.Contains(response.Body.String(), outage.Detail) {
		t.Errorf("a page gives %d: %s", response.Code, response.Body)
	}
}

func TestAFormFromElsewhereDoesNothing(t *testing.T) {
	b := signedIn(t, rootKey, answers{"GET /v1/freezes": emptyList, "GET /v1/keys": emptyList})
	token := b.csrfToken()
	for name, c := range map[string]struct {
		method, address, token, fetchSite string
		status                            int
	}{
		"no token":                {http.MethodPost, "/console/freezes", "", "", http.StatusForbidden},
		"another session's token": {http.MethodPost, "/console/freezes", signedIn(t, rootKey, nil).csrfToken(), "", http.StatusForbidden},
		"token in the query":      {http.MethodPost, "/console/freezes?token=" + token, "", "", http.StatusForbidden},
		"another site":            {http.MethodPost, "/console/freezes", token, "cross-site", http.StatusForbidden},
		"another method":          {http.MethodPut, "/console/freezes", token, "", http.StatusMethodNotAllowed},
		"page without a form":     {http.MethodPost, "/console/keys", token, "", http.StatusMethodNotAllowed},
		"link":                    {http.MethodGet, "/console/freezes?lift=frz_1&token=" + token, token, "", http.StatusOK},
	} {
		form := url.Values{"lift": {"frz_1"}}
		if c.token != "" {
			form.Set("token", c.token)
		}
		r := formRequest(c.address, form)
		r.Method = c.method
		r.Header.Set("Sec-Fetch-Site", c.fetchSite)
		response := b.do(r)
		if response.Code != c.status || len(b.apiWrites()) > 0 {
			t.Errorf("%s: the status is %d, want %d, and the API got %q", name, response.Code, c.status, b.apiWrites())
		}
		if policy := response.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s: the content security policy is %q", name, policy)
		}
	}
}

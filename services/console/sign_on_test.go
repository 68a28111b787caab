package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// lapsedSignOn returns a browser whose check with the provider is due, though the provider gave no refresh token.
func lapsedSignOn(t *testing.T) (b *browser, csrfToken string) {
	var key [32]byte
	sess, until := newSession(time.Now()), time.Now().Add(time.Hour)
	sess.Person = api.Subject{Issuer: "https://login.example", ID: "ann"}
	stored := consoleapi.Session{Sealed: seal.New[signOn](key, "sign-on").Seal(signOn{SessionID: sess.ID, Secret: testSecret}, until)}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != consoleapi.LoadSession.Path() {
			t.Errorf("a session that has lapsed made the request %s", r.URL)
		}
		_ = json.MarshalWrite(w, stored)
	}))
	t.Cleanup(gateway.Close)
	return &browser{
		t:       t,
		console: testbed.Must(New(Config{API: gateway.URL, Key: key, Memory: fair.NewMemory(1 << 30)})),
		cookie:  &http.Cookie{Name: sessionCookie, Value: seal.New[session](key, "session").Seal(sess, until)},
	}, sess.CSRFToken
}

func TestWithoutARefreshTokenOnlyAPageGoesToTheProvider(t *testing.T) {
	b, _ := lapsedSignOn(t)
	for mode, want := range map[string]string{"navigate": "/console/oidc", "cors": "/console/sign-in"} {
		r := httptest.NewRequest(http.MethodGet, "/console/keys", nil)
		r.Header.Set("Sec-Fetch-Mode", mode)
		if next := b.do(r).Header().Get("Location"); next != want+"?next=%2Fconsole%2Fkeys" {
			t.Errorf("%s goes to %q", mode, next)
		}
	}
}

func TestOnlyASessionsOwnFormIsKept(t *testing.T) {
	b, token := lapsedSignOn(t)
	kept := b.post("/console/freezes", url.Values{"token": {token}, "reason": {markup}, markup: {"name"}}).Body.String()
	if !strings.Contains(kept, `name="reason" value="&lt;script&gt;`) || strings.Contains(kept, markup) {
		t.Errorf("the page is %s", kept)
	}
	if response := b.post("/console/freezes", url.Values{"token": {"other"}}); response.Code != http.StatusSeeOther {
		t.Errorf("another's form gives %d: %s", response.Code, response.Body)
	}
}

func TestASessionFollowsOnlyARulesKeyAndOnlyInItsTenant(t *testing.T) {
	byRule := commands.ConsoleAccess{KeyID: "1", Tenant: "acme"}
	made := commands.ConsoleAccess{KeyID: "2", Tenant: "acme", Email: "ann@example.com"}
	for _, test := range []struct {
		from, to commands.ConsoleAccess
		want     bool
	}{
		{byRule, commands.ConsoleAccess{KeyID: "3", Tenant: "acme"}, true},
		{byRule, commands.ConsoleAccess{KeyID: "3", Tenant: "globex"}, false},
		{byRule, made, false},
		{made, made, true},
		{made, byRule, false},
		{made, commands.ConsoleAccess{KeyID: "3", Tenant: "acme", Email: made.Email}, false},
	} {
		if got := (signOn{ConsoleAccess: test.from}).mayContinueWith(test.to); got != test.want {
			t.Errorf("from %v to %v: got %t", test.from, test.to, got)
		}
	}
}

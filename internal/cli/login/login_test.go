package login

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

// fakeServer rotates refresh tokens, and accepts each only once.
type fakeServer struct {
	issued atomic.Int32
	isDown atomic.Bool
	// metadata has %[1]s for the server's URL.
	metadata string
}

func start(t *testing.T) (*fakeServer, Login) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	fake := &fakeServer{metadata: `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/oauth/authorize"}`}
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return fake, Login{URL: server.URL, HTTP: server.Client()}
}

func (f *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case f.isDown.Load():
		http.Error(w, "a proxy's page with "+r.PostFormValue("refresh_token"), http.StatusServiceUnavailable)
	case r.Method == http.MethodGet:
		fmt.Fprintf(w, f.metadata, "http://"+r.Host)
	case r.URL.Path == "/oauth/revoke":
	case r.PostFormValue("code") == "good" || r.PostFormValue("refresh_token") == fmt.Sprint("refresh-", f.issued.Load()):
		fmt.Fprintf(w, `{"access_token": "secret-%d", "refresh_token": "refresh-%[1]d", "expires_in": 900}`, f.issued.Add(1))
	default:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
	}
}

// store writes a login whose secret is of this age.
func store(t *testing.T, l Login, age time.Duration, refreshToken string) {
	defer testbed.Must(l.lock(0))()
	askedAt := time.Now().Add(-age)
	testbed.Check(t, l.write(credentials{Secret: "old", RefreshToken: refreshToken, AskedAt: askedAt, ExpiresAt: askedAt.Add(15 * time.Minute)}))
}

func TestCommandsThatRaceRotateTheRefreshTokenOnce(t *testing.T) {
	fake, l := start(t)
	store(t, l, time.Hour, "refresh-0")
	var commands sync.WaitGroup
	for range 10 {
		commands.Go(func() {
			if lease, err := l.Renew(t.Context(), ""); lease.Secret != "secret-1" || lease.Lifetime < 14*time.Minute {
				t.Errorf("got %v, %v", lease, err)
			}
		})
	}
	commands.Wait()
	if mode := testbed.Must(os.Stat(l.path(".json"))).Mode(); fake.issued.Load() != 1 || mode != 0o600 {
		t.Errorf("there were %d refreshes, and the file's mode is %v", fake.issued.Load(), mode)
	}
}

func TestRenewal(t *testing.T) {
	for name, c := range map[string]struct {
		age                     time.Duration
		refresh, previous, want string
		isDown                  bool
	}{
		"fresh":                {time.Minute, "refresh-0", "", "old", false},
		"refused by Remit":     {time.Minute, "refresh-0", "old", "secret-1", false},
		"due":                  {11 * time.Minute, "refresh-0", "", "secret-1", false},
		"clock set back":       {-time.Hour, "refresh-0", "", "secret-1", false},
		"due in an outage":     {11 * time.Minute, "refresh-0", "", "old", true},
		"expired in an outage": {time.Hour, "refresh-0", "", "503 Service Unavailable", true},
		"not renewable":        {11 * time.Minute, "", "", "old", false},
		"not renewable, over":  {time.Hour, "", "", "run `remit login`", false},
		"ended at the server":  {11 * time.Minute, "stale", "", "run `remit login`", false},
	} {
		fake, l := start(t)
		fake.isDown.Store(c.isDown)
		store(t, l, c.age, c.refresh)
		lease, err := l.Renew(t.Context(), c.previous)
		if err != nil {
			lease.Secret = err.Error()
		}
		kept := testbed.Must(l.read()).RefreshToken
		if !strings.HasSuffix(lease.Secret, c.want) || !l.Exists() || kept == "stale" || c.isDown && kept != c.refresh {
			t.Errorf("%s: got %s, and the file has %q", name, lease.Secret, kept)
		}
	}
}

func TestALoginIsUsedOnlyAtItsOwnURL(t *testing.T) {
	_, l := start(t)
	store(t, l, 0, "refresh-0")
	other := Login{URL: l.URL + "/other", HTTP: l.HTTP}
	if other.Exists() {
		t.Error("another URL has the login")
	}
	testbed.Check(t, os.Rename(l.path(".json"), other.path(".json")))
	if _, err := other.Renew(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "does not hold a login") {
		t.Errorf("with another URL's file: %v", err)
	}
}

func TestLoggingOutInAnOutageRemovesTheLoginAndSaysSo(t *testing.T) {
	fake, l := start(t)
	store(t, l, 0, "refresh-0")
	fake.isDown.Store(true)
	if err := l.LogOut(t.Context()); err == nil || l.Exists() {
		t.Errorf("got %v, and the login exists: %v", err, l.Exists())
	}
}

func TestLoggingInChecksTheServerAndTheRedirect(t *testing.T) {
	for name, c := range map[string]struct{ metadata, pasted, want string }{
		"after strays":   {"", "hello\nhttp://x/?code=bad&state=other&iss=ISS\n 'http://x/?code=good&state=STATE&iss=ISS'\r\n", "<nil>"},
		"refused":        {"", "http://x/?error=access_denied&state=STATE&iss=ISS", "refused: access_denied"},
		"bad code":       {"", "http://x/?code=bad&state=STATE&iss=ISS", "not completed"},
		"other issuer":   {"", "http://x/?code=good&state=STATE&iss=http://y", "does not come from"},
		"other address":  {`{"issuer": "%s/x"}`, "", "set REMIT_URL"},
		"other endpoint": {`{"issuer": "%[1]s", "authorization_endpoint": "%[1]s0/authorize"}`, "", "another address"},
		"not set up":     {`{"detail": "set public_url to %s"}`, "", "offers no sign-in: set public_url"},
	} {
		fake, l := start(t)
		if c.metadata != "" {
			fake.metadata = c.metadata
		}
		_, err := l.LogIn(t.Context(), Prompt{Misread: func() {}, Show: func(address string) io.Reader {
			state := testbed.Must(url.Parse(address)).Query().Get("state")
			return strings.NewReader(strings.NewReplacer("STATE", state, "ISS", l.URL).Replace(c.pasted))
		}})
		if !strings.Contains(fmt.Sprint(err), c.want) || l.Exists() != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

package connections

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
)

// world is the registry's record of one connection, and a token endpoint whose refresh tokens are valid once.
type world struct {
	mu     sync.Mutex
	stored commands.StoredTokens
	closed bool

	refreshes int
	revoked   []string
	// failWith, if set, is the status of every answer.
	failWith int
	// during, if set, runs in the middle of a refresh.
	during func()
}

func newWorld(t *testing.T, expiresIn, refreshIn time.Duration) *world {
	w := new(world)
	endpoint := httptest.NewServer(w)
	t.Cleanup(endpoint.Close)
	w.stored.Ref = "0"
	w.stored.Tokens = encode(&record{Grant: mcpauth.Grant{
		Client:   mcpauth.Client{ID: "remit", Secret: "old", AuthMethod: "client_secret_post"},
		TokenURL: endpoint.URL, RevocationURL: endpoint.URL + "/revoke", Resource: "https://mail.example",
		AccessToken: "access-0", RefreshToken: "refresh-0", ExpiresAt: time.Now().Add(expiresIn), RefreshAt: time.Now().Add(refreshIn),
	}})
	return w
}

func (w *world) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	writer.Header().Set("Content-Type", "application/json")
	isValid := r.FormValue("refresh_token") == fmt.Sprint("refresh-", w.refreshes) &&
		r.FormValue("resource") == "https://mail.example" && r.FormValue("client_secret") == "rotated"
	switch {
	case r.URL.Path == "/revoke":
		w.revoked = append(w.revoked, r.FormValue("token"))
	case w.failWith == http.StatusUnauthorized:
		writer.WriteHeader(w.failWith)
		fmt.Fprint(writer, `{"error":"invalid_client"}`)
	case w.failWith != 0 || !isValid:
		writer.WriteHeader(max(w.failWith, http.StatusBadRequest))
		fmt.Fprint(writer, `{"error":"invalid_grant"}`)
	default:
		w.refreshes++
		if w.during != nil {
			w.during()
		}
		fmt.Fprintf(writer, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":3600}`, w.refreshes)
	}
}

func (w *world) isOpen() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.closed
}

func (w *world) read(_ context.Context, query commands.TokensQuery) (commands.StoredTokens, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return commands.StoredTokens{}, ErrNotConnected
	}
	if w.stored.ClaimID == "" && query.Ref == w.stored.Ref {
		w.stored.ClaimID = query.ClaimID
	}
	return w.stored, nil
}

func (w *world) endRefresh(outcome commands.RefreshOutcome) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return ErrNotConnected
	}
	w.stored.ClaimID, w.closed = "", outcome.Refused
	if outcome.Tokens != nil {
		w.stored = commands.StoredTokens{Tokens: outcome.Tokens, Ref: w.stored.Ref + "'"}
	}
	return nil
}

func (*world) awaitClaim(context.Context, string) { time.Sleep(time.Millisecond) }

// gateway returns the connection's Tokens in one more gateway.
func (w *world) gateway() *Tokens {
	return &Tokens{store: w, refreshing: new(sync.RWMutex), credential: func() string { return "remit:rotated" }}
}

func TestCallsThatRaceInSeveralGatewaysRefreshOnce(t *testing.T) {
	for rejected, lifetime := range map[string]time.Duration{"": -time.Second, "access-0": time.Hour} {
		w := newWorld(t, lifetime, lifetime)
		var calls sync.WaitGroup
		for range 4 {
			tokens := w.gateway()
			for range 25 {
				calls.Go(func() {
					if token, err := tokens.Token(t.Context(), rejected); token != "access-1" {
						t.Errorf("after %q: got %q and %v", rejected, token, err)
					}
				})
			}
		}
		calls.Wait()
		if w.refreshes != 1 {
			t.Errorf("after %q: %d refreshes", rejected, w.refreshes)
		}
	}
}

func TestATokenThatIsDueIsUsedUntilItsSuccessorIsStored(t *testing.T) {
	tokens := newWorld(t, time.Hour, -time.Second).gateway()
	for range 2 {
		if token := testbed.Must(tokens.Token(t.Context(), "")); token != "access-0" {
			t.Errorf("got %s", token)
		}
	}
	testbed.Eventually(t, "it is refreshed", func() bool { return testbed.Must(tokens.Token(t.Context(), "")) == "access-1" })
	if got := tokens.Secrets(); !slices.Equal(got, []string{"refresh-1", "access-1", "refresh-0", "access-0"}) {
		t.Errorf("these are redacted: %q", got)
	}
}

func TestOnlyARefusalEndsAConnection(t *testing.T) {
	for status, ends := range map[int]bool{400: true, 429: false, 503: false} {
		w := newWorld(t, -time.Second, -time.Second)
		w.failWith = status
		_, err := w.gateway().Token(t.Context(), "")
		if err == nil || errors.Is(err, ErrNotConnected) != ends || w.closed != ends || w.stored.ClaimID != "" {
			t.Errorf("%d: got %v, closed %t and the claim %q", status, err, w.closed, w.stored.ClaimID)
		}
	}
}

func TestAnUnknownClientEndsAConnectionOnlyOnceItIsReplaced(t *testing.T) {
	for credential, ends := range map[string]bool{"remit:mistyped": false, "": false, "successor:secret": true} {
		w := newWorld(t, -time.Second, -time.Second)
		w.failWith = http.StatusUnauthorized
		tokens := w.gateway()
		tokens.credential = func() string { return credential }
		if _, err := tokens.Token(t.Context(), ""); err == nil || w.closed != ends {
			t.Errorf("with %q: got %v, and closed %t", credential, err, w.closed)
		}
	}
}

func TestAServerThatRejectsEveryTokenCausesOneRefresh(t *testing.T) {
	w := newWorld(t, time.Hour, time.Hour)
	second := testbed.Must(w.gateway().Token(t.Context(), "access-0"))
	if _, err := w.gateway().Token(t.Context(), second); !errors.Is(err, errRejected) || w.refreshes != 1 {
		t.Errorf("got %v after %d refreshes", err, w.refreshes)
	}
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	w := newWorld(t, -time.Second, -time.Second)
	ctx, cancel := context.WithCancel(t.Context())
	w.during = cancel
	_, _ = w.gateway().Token(ctx, "")
	if token, err := w.gateway().Token(t.Context(), ""); token != "access-1" {
		t.Errorf("got %q and %v", token, err)
	}
}

func TestTokensThatArriveAfterDisconnectingAreRevoked(t *testing.T) {
	w := newWorld(t, -time.Second, -time.Second)
	w.during = func() { w.closed = true }
	if _, err := w.gateway().Token(t.Context(), ""); !errors.Is(err, ErrNotConnected) || !slices.Contains(w.revoked, "refresh-1") {
		t.Errorf("got %v, and revoked %q", err, w.revoked)
	}
}

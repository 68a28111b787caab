package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

const secretLifetime = 15 * time.Minute

// exchanger is a Remit in memory, for tests with a fake clock. It accepts a secret until it expires or is cleared.
type exchanger struct {
	tokenFile string

	mu      sync.Mutex
	forms   []url.Values
	expiry  map[string]time.Time
	refusal int // the status of every exchange, unless it is 0
	// refusesAll makes it refuse even new secrets.
	refusesAll bool
}

func startExchanger(t *testing.T) (*exchanger, *client.Client) {
	e := &exchanger{tokenFile: filepath.Join(t.TempDir(), "token"), expiry: map[string]time.Time{}}
	testbed.Check(t, os.WriteFile(e.tokenFile, []byte("first-jwt\n"), 0o600))
	remit := client.NewWithToken("http://remit.invalid", client.TokenFile(e.tokenFile))
	remit.HTTP = &http.Client{Transport: e}
	return e, remit
}

func (e *exchanger) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Millisecond) // so that calls overlap
	e.mu.Lock()
	defer e.mu.Unlock()
	w := httptest.NewRecorder()
	var reply any = map[string]any{"key_id": "k", "secret": "child", "decision": "allow", "permit": "p", "replayed": true}
	switch expiry := e.expiry[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; {
	case r.URL.Path == "/oauth/token":
		reply = e.exchange(w, r)
	case e.refusesAll || !time.Now().Before(expiry):
		w.WriteHeader(http.StatusUnauthorized)
		reply = api.CodeUnauthorized.Problemf("the key is unknown")
	}
	_ = json.MarshalWrite(w, reply)
	response := w.Result()
	response.Request = r
	return response, nil
}

func (e *exchanger) exchange(w http.ResponseWriter, r *http.Request) any {
	_ = r.ParseForm()
	e.forms = append(e.forms, r.PostForm)
	if e.refusal != 0 {
		w.WriteHeader(e.refusal)
		return map[string]string{"error": "invalid_request", "error_description": "not " + r.PostForm.Get("subject_token")}
	}
	secret := fmt.Sprint("secret-", len(e.forms))
	e.expiry[secret] = time.Now().Add(secretLifetime)
	return map[string]any{"access_token": secret, "expires_in": secretLifetime.Seconds()}
}

func (e *exchanger) refuse(status int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.refusal = status
}

// expect makes many calls at once, which must succeed, and checks how many exchanges there have been in all.
func (e *exchanger) expect(t *testing.T, remit *client.Client, exchanges int) {
	t.Helper()
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if _, err := remit.CreateKey(t.Context(), api.KeyRequest{}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if len(e.forms) != exchanges {
		t.Fatalf("there were %d exchanges, want %d", len(e.forms), exchanges)
	}
}

func TestASecretIsRenewedOnceAndFromTheFileAsItIsThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, remit := startExchanger(t)
		e.expect(t, remit, 1)
		time.Sleep(9 * time.Minute)
		e.expect(t, remit, 1)
		testbed.Check(t, os.WriteFile(e.tokenFile, []byte("second-jwt"), 0o600))
		time.Sleep(2 * time.Minute)
		e.expect(t, remit, 2)
		if got := e.forms[0].Get("subject_token") + " " + e.forms[1].Get("subject_token"); got != "first-jwt second-jwt" {
			t.Errorf("the tokens were %s", got)
		}
		clear(e.expiry)
		e.expect(t, remit, 3)

		e.refusesAll = true
		if _, err := remit.OwnKey(t.Context()); err == nil || len(e.forms) != 4 {
			t.Errorf("with every secret refused: %v, after %d exchanges", err, len(e.forms))
		}
	})
}

func TestAValidSecretOutlastsFailedRenewalsAndThenCallsFail(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusBadRequest} {
		synctest.Test(t, func(t *testing.T) {
			e, remit := startExchanger(t)
			e.expect(t, remit, 1)
			e.refuse(status)
			time.Sleep(11 * time.Minute)
			e.expect(t, remit, 2)
			e.expect(t, remit, 2)
			time.Sleep(5 * time.Minute)
			err := remit.Guard(t.Context(), api.Intent{}, func(context.Context, *client.Call) error { panic("it ran") })
			if !errors.Is(err, client.ErrNoSecret) || !strings.HasSuffix(err.Error(), "not [token]") {
				t.Errorf("after %d: %v", status, err)
			}
			if isRetried := len(e.forms) > 3; isRetried != (status == http.StatusServiceUnavailable) {
				t.Errorf("after %d there were %d exchanges", status, len(e.forms))
			}
		})
	}
}

func TestARetriedExchangeDoesNotRunACallThatWasAlreadyAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, remit := startExchanger(t)
		e.refuse(http.StatusServiceUnavailable)
		time.AfterFunc(time.Second, func() { e.refuse(0) })
		err := remit.Guard(t.Context(), api.Intent{}, func(context.Context, *client.Call) error { panic("it ran") })
		if !errors.Is(err, client.ErrAlreadyAllowed) {
			t.Error(err)
		}
	})
}

func TestAParentStaysRenewedWhileItsSubAgentWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, remit := startExchanger(t)
		testbed.Check(t, remit.Delegate(t.Context(), api.DelegationRequest{}, func(ctx context.Context, sub *client.SubAgent) error {
			time.Sleep(35 * time.Minute)
			if secret, err := sub.CurrentSecret(ctx); secret != "child" {
				t.Errorf("the sub-agent has %s, %v", secret, err)
			}
			return nil
		}))
		time.Sleep(time.Hour)
		if len(e.forms) != 4 {
			t.Errorf("there were %d exchanges, want one every 10 minutes of the work", len(e.forms))
		}
	})
}

func TestActingForAPersonSendsTheWorkloadAsActor(t *testing.T) {
	e, remit := startExchanger(t)
	person := func(context.Context) (string, error) { return "anns-jwt", nil }
	e.expect(t, testbed.Must(remit.ActingFor(person)), 1)
	e.expect(t, remit, 2)
	if e.forms[0].Get("subject_token") != "anns-jwt" || e.forms[0].Get("actor_token") != "first-jwt" || e.forms[1].Has("actor_token") {
		t.Errorf("the forms were %v", e.forms)
	}
	if _, err := client.New(remitURL, agentSecret).ActingFor(person); err == nil {
		t.Error("a fixed key acts for a person")
	}
}

func TestTheTransportSendsTheSecretOnlyToRemit(t *testing.T) {
	_, remit := startExchanger(t)
	for address, want := range map[string]bool{
		"http://remit.invalid/openai/v1/models": true, "http://other.invalid/": false, "http://remit.invalid:81/": false,
	} {
		response, err := remit.Transport(nil).RoundTrip(testbed.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)))
		if err == nil {
			testbed.Check(t, response.Body.Close())
		}
		if (err == nil) != want || err == nil && response.StatusCode != http.StatusOK {
			t.Errorf("%s: %v, %v", address, response, err)
		}
	}
}

func TestABadTokenFileIsNamedAndNoTokenIsShown(t *testing.T) {
	folder := t.TempDir()
	testbed.Check(t, os.WriteFile(folder+"/empty", []byte("\n"), 0o600), os.WriteFile(folder+"/large", make([]byte, 1<<20), 0o600))
	for path, want := range map[string]string{
		folder + "/missing": "no such file", folder: "is a directory", folder + "/empty": "is empty", folder + "/large": "bytes long",
		"eyJhbGciOi.secret.part": "as a path",
	} {
		if _, err := client.TokenFile(path)(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "eyJ") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheEnvironmentGivesAKeyBeforeAFileBeforeGitHub(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := map[string]any{"access_token": "for-" + r.PostFormValue("subject_token"), "expires_in": 60}
		if r.Header.Get("Authorization") == "Bearer runner" {
			reply = map[string]any{"value": r.URL.RawQuery}
		}
		_ = json.MarshalWrite(w, reply)
	}))
	defer server.Close()
	e, _ := startExchanger(t)
	t.Setenv("REMIT_URL", server.URL)
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.URL+"/job?api-version=2.0")
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner")
	for _, name := range []string{"REMIT_KEY", "REMIT_TOKEN_FILE"} {
		t.Setenv(name, "")
		testbed.Check(t, os.Unsetenv(name))
	}
	for _, step := range [][3]string{
		{"REMIT_GITHUB_AUDIENCE", "a&b", "for-api-version=2.0&audience=a%26b"},
		{"REMIT_TOKEN_FILE", e.tokenFile, "for-first-jwt"},
		{"REMIT_KEY", "fixed", "fixed"},
	} {
		t.Setenv(step[0], "")
		if _, err := client.FromEnvironment(); err == nil || !strings.Contains(err.Error(), step[0]+" is empty") {
			t.Errorf("with an empty %s: %v", step[0], err)
		}
		t.Setenv(step[0], step[1])
		if secret, err := testbed.Must(client.FromEnvironment()).CurrentSecret(t.Context()); secret != step[2] {
			t.Errorf("with %s: %s, %v", step[0], secret, err)
		}
	}
}

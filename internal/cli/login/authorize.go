package login

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

const (
	// signInTimeout is how long the person has to sign in.
	signInTimeout = 10 * time.Minute
	// maxMetadataBytes limits the server's description of itself.
	maxMetadataBytes = 64 << 10
	// callbackTimeout limits the reading of a request from the browser, and the wait for its answer to be sent.
	callbackTimeout = 5 * time.Second
)

// Prompt is how LogIn deals with the person.
type Prompt struct {
	// Show is given the address at which to sign in. It may return the person's input, from which LogIn then reads the
	// address that the browser was sent on to. That is for a browser on another machine, which cannot reach this one.
	Show func(address string) (pasted io.Reader)
	// Misread is called for each line of that input that is not the address.
	Misread func()
}

// LogIn gets a login with the authorization code grant, PKCE and a loopback redirect (RFC 8252), and stores it in place
// of any earlier one. It reports whether the login can be renewed.
func (l Login) LogIn(ctx context.Context, prompt Prompt) (isRenewable bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signInTimeout, fmt.Errorf("nobody signed in within %v", signInTimeout))
	defer cancel()
	config := l.config()
	config.Endpoint.AuthURL, err = l.findAuthorizationEndpoint(ctx)
	if err != nil {
		return false, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false, err
	}
	config.RedirectURL = "http://" + listener.Addr().String() + "/callback"
	redirect := &callback{state: rand.Text(), received: make(chan url.Values, 1)}
	stop := redirect.serve(listener)
	defer stop()

	verifier := oauth2.GenerateVerifier()
	resource := oauth2.SetAuthURLParam("resource", l.URL)
	if pasted := prompt.Show(config.AuthCodeURL(redirect.state, oauth2.S256ChallengeOption(verifier), resource)); pasted != nil {
		go redirect.readPasted(pasted, prompt.Misread)
	}
	code, err := redirect.awaitCode(ctx, l.URL)
	if err != nil {
		return false, err
	}
	obtained, err := l.requestToken(ctx, func(ctx context.Context) (*oauth2.Token, error) {
		return config.Exchange(ctx, code, oauth2.VerifierOption(verifier), resource)
	})
	if err != nil {
		return false, fmt.Errorf("the sign-in was not completed: %w", err)
	}
	return obtained.RefreshToken != "", l.replace(ctx, obtained)
}

// findAuthorizationEndpoint reads the server's metadata (RFC 8414).
func (l Login) findAuthorizationEndpoint(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.URL+"/.well-known/oauth-authorization-server", http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := l.HTTP.Do(request)
	if err != nil {
		return "", fmt.Errorf("cannot reach Remit at %s: %w", l.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()
	var metadata struct {
		Issuer   string `json:"issuer"`
		Endpoint string `json:"authorization_endpoint"`
		// Detail is set in their place if the server offers no sign-in.
		Detail string `json:"detail"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxMetadataBytes), &metadata)
	switch {
	case err != nil || metadata.Issuer == "":
		return "", fmt.Errorf("%s offers no sign-in: %s", l.URL, cmp.Or(metadata.Detail, "it answered "+response.Status))
	case metadata.Issuer != l.URL:
		return "", fmt.Errorf("the server at %s signs people in as %s; if that is your Remit, set REMIT_URL to it", l.URL, metadata.Issuer)
	case !strings.HasPrefix(metadata.Endpoint, l.URL+"/"):
		// Otherwise one server could have the person consent at another, and be sent that one's code.
		return "", fmt.Errorf("%s asks for a sign-in at another address, which Remit never does", l.URL)
	}
	return metadata.Endpoint, nil
}

// replace stores new credentials, and ends those that it replaces.
func (l Login) replace(ctx context.Context, obtained credentials) error {
	unlock, err := l.lock(lockTimeout)
	if err != nil {
		return err
	}
	earlier, _ := l.read()
	err = l.write(obtained)
	unlock()
	if err != nil {
		return err
	}
	_ = l.revoke(ctx, earlier) // This machine no longer has them, so the new login does not depend on this.
	return nil
}

// callback receives the redirect that ends a sign-in.
type callback struct {
	state    string
	received chan url.Values
}

// accept reports whether a query is the answer to this sign-in, and passes the first such one on. Any program or web page
// can reach the listener, so another query must not end the wait.
func (c *callback) accept(query url.Values) bool {
	isAnswer := query.Has("code") || query.Has("error")
	if !isAnswer || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(c.state)) != 1 {
		return false
	}
	select {
	case c.received <- query:
	default:
	}
	return true
}

func (c *callback) serve(listener net.Listener) (stop func()) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		if !c.accept(r.URL.Query()) {
			http.Error(w, "This is not the sign-in that remit login is waiting for.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Connection", "close")
		fmt.Fprintln(w, "You can close this page, and return to the terminal.")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: callbackTimeout}
	go func() { _ = server.Serve(listener) }()
	// The page has been sent by the time the code has been exchanged. Shutdown would wait for the idle connections that
	// browsers open ahead of need, so it gets only a moment.
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), callbackTimeout/10)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

func (c *callback) readPasted(input io.Reader, misread func()) {
	for lines := bufio.NewScanner(input); lines.Scan(); {
		line := strings.Trim(lines.Text(), " \t\r\"'")
		if address, err := url.Parse(line); err == nil && c.accept(address.Query()) {
			return
		}
		if line != "" {
			misread()
		}
	}
}

// awaitCode waits for the redirect, and checks that it comes from the issuer (RFC 9207).
func (c *callback) awaitCode(ctx context.Context, issuer string) (string, error) {
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case query := <-c.received:
		switch {
		case query.Get("iss") != issuer:
			return "", fmt.Errorf("the answer in the browser does not come from %s", issuer)
		case query.Has("error"):
			return "", fmt.Errorf("the sign-in was refused: %s", cmp.Or(query.Get("error_description"), query.Get("error")))
		}
		return query.Get("code"), nil
	}
}

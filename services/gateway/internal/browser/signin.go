// Package browser is the gateway's side of a person's browser. It sends the person to the company's identity provider
// and learns who they are (signin.go), keeps values that only their browser can bring back (bound.go), and writes plain
// pages (page.go). It stores nothing: all state is sealed and held by the browser, so any gateway can serve any step.
package browser

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	// CallbackPath is the gateway's one redirect address at the identity provider.
	CallbackPath = "/oauth/callback"

	// StepLifetime is how long a person has to sign in at the provider, and then to answer a page.
	//remit:limit Identity | duration | The time to sign in at the provider, and the time to consent | The person starts again
	StepLifetime = 10 * time.Minute
	// maxAttempts limits the cookies of unfinished sign-ins, which would otherwise make a browser's requests too large.
	//remit:limit Identity | count | Unfinished sign-ins in one browser | The oldest must start again
	maxAttempts = 4
	// maxCookieBytes is what browsers keep of a cookie's name and value.
	maxCookieBytes = 4096

	attemptCookie = "remit_sign_in_"
)

// errStale does not say which check failed, because the remedy is the same.
var errStale = api.CodeForbidden.Problemf("this step has expired, or was begun in another browser; start again from your application")

// Config says where people sign in.
type Config struct {
	// Provider has the settings of Remit's client at the provider, except for the redirect address.
	Provider signin.Settings
	// PublicURL is the address at which people reach the gateway, with no slash at its end.
	PublicURL string
	// Key seals cookies and forms. All gateways have the same.
	Key [32]byte
}

// SignIn signs people in at the identity provider, for the purposes that NewFlow has added.
type SignIn struct {
	config   Config
	provider *signin.Provider
	attempts seal.Sealer[attempt]
	purposes map[string]func(*router.Exchange, jsontext.Value, signin.Person) error
}

// attempt is a sign-in that has begun. It waits in a cookie, so it can be finished only in the browser that began it.
type attempt struct {
	Attempt signin.Attempt
	Purpose string
	Payload jsontext.Value
}

// New returns a SignIn. It does not contact the provider.
func New(config Config) *SignIn {
	config.Provider.RedirectURL = config.PublicURL + CallbackPath
	return &SignIn{
		config:   config,
		provider: signin.New(config.Provider),
		attempts: seal.New[attempt](config.Key, "gateway sign-in"),
		purposes: map[string]func(*router.Exchange, jsontext.Value, signin.Person) error{},
	}
}

// URL returns the public address of one of the gateway's paths.
func (s *SignIn) URL(path string) string { return s.config.PublicURL + path }

// Issuer returns the provider's issuer.
func (s *SignIn) Issuer() string { return s.config.Provider.Issuer }

// Provider returns the provider, which can be asked again about a person who has signed in.
func (s *SignIn) Provider() *signin.Provider { return s.provider }

// Flow is a purpose for which people sign in. It carries a payload from its start to its end.
type Flow[Payload any] struct {
	signIn  *SignIn
	purpose string
}

// NewFlow adds a purpose, and must be called before the gateway serves. The function done writes the response once the
// provider has said who the person is. It must apply the policy itself: anyone with an account there can get this far.
func NewFlow[Payload any](s *SignIn, purpose string, done func(*router.Exchange, Payload, signin.Person) error) Flow[Payload] {
	s.purposes[purpose] = func(x *router.Exchange, encoded jsontext.Value, person signin.Person) error {
		var payload Payload
		if json.Unmarshal(encoded, &payload) != nil {
			return errStale
		}
		return done(x, payload, person)
	}
	return Flow[Payload]{signIn: s, purpose: purpose}
}

// Begin returns the provider's address to which the browser must be sent, and adds cookies to the response's header.
func (f Flow[Payload]) Begin(ctx context.Context, response, request http.Header, payload Payload) (address string, err error) {
	s := f.signIn
	encoded, err := json.Marshal(payload)
	if err != nil {
		return "", api.CodeInvalid.Problemf("the request has text that is not UTF-8")
	}
	address, begun, err := s.provider.Begin(ctx)
	if err != nil {
		return "", err
	}
	name := s.attemptName(begun.State)
	sealed := s.attempts.Seal(attempt{Attempt: begun, Purpose: f.purpose, Payload: encoded}, time.Now().Add(StepLifetime))
	if len(name)+len(sealed) > maxCookieBytes {
		return "", api.CodeTooLarge.Problemf("the request is too long to keep while you sign in")
	}
	s.dropOldAttempts(response, request)
	s.setCookie(response, name, sealed, StepLifetime)
	return address, nil
}

// dropOldAttempts makes room for one more attempt. Browsers send the oldest cookie first.
func (s *SignIn) dropOldAttempts(response, request http.Header) {
	var names []string
	for _, cookie := range (&http.Request{Header: request}).Cookies() {
		if strings.HasPrefix(cookie.Name, s.cookieName(attemptCookie)) {
			names = append(names, cookie.Name)
		}
	}
	for _, name := range names[:max(0, len(names)-maxAttempts+1)] {
		s.setCookie(response, name, "", -time.Second)
	}
}

// Routes declares the address to which the provider sends people back. The receiver may be nil.
func (s *SignIn) Routes() []router.Route {
	return []router.Route{{
		Pattern:      "GET " + CallbackPath,
		Name:         "oauthCallback",
		Summary:      "Where the identity provider sends a person's browser after they have signed in.",
		Public:       true,
		WriteProblem: WriteProblem,
		Handler:      router.Handler{Media: MediaHTML, Serve: s.serveCallback},
	}}
}

func (s *SignIn) serveCallback(x *router.Exchange) error {
	if s == nil {
		return ErrNotConfigured
	}
	query := x.URL.Query()
	cookie, err := x.Cookie(s.attemptName(query.Get("state")))
	if err != nil {
		return errStale
	}
	s.setCookie(x.Writer.Header(), cookie.Name, "", -time.Second)
	begun, genuine := s.attempts.Open(cookie.Value, time.Now())
	done := s.purposes[begun.Purpose]
	if !genuine || done == nil {
		return errStale
	}
	person, err := s.provider.Finish(x.Context(), begun.Attempt, query)
	if err != nil {
		return err
	}
	return done(x, begun.Payload, person)
}

// ErrNotConfigured is the answer of a route that needs a SignIn, if the gateway has none.
var ErrNotConfigured = api.CodeNotFound.Problemf(
	"signing in is not set up; the gateway needs the settings oidc_issuer, oidc_client_id and public_url")

// attemptName gives each attempt its own cookie, so that several clients can have a person sign in at once.
func (s *SignIn) attemptName(state string) string {
	return s.cookieName(ident.Derive(attemptCookie, state))
}

func (s *SignIn) isSecure() bool { return strings.HasPrefix(s.config.PublicURL, "https:") }

// cookieName adds the prefix with which a browser lets no other host, such as a sibling subdomain, set the cookie.
func (s *SignIn) cookieName(name string) string {
	if s.isSecure() {
		return "__Host-" + name
	}
	return name
}

// setCookie removes the cookie if its lifetime is negative.
func (s *SignIn) setCookie(response http.Header, name, value string, lifetime time.Duration) {
	cookie := http.Cookie{ //nolint:gosec // it is secure unless the address is on loopback
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: s.isSecure(), SameSite: http.SameSiteLaxMode,
	}
	response.Add("Set-Cookie", cookie.String())
}

package console

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/signin"
)

const (
	oidcAttemptCookie = "remit_sign_in"
	// oidcAttemptLifetime limits how long a person may take at the identity provider.
	oidcAttemptLifetime = 10 * time.Minute
	// maxNextBytes limits the address that is kept in an attempt, so that browsers accept its cookie.
	maxNextBytes = 2000
)

// OIDCSettings configure single sign-on through an OpenID Connect provider. The zero value turns it off.
type OIDCSettings struct {
	Issuer, ClientID string
	// ClientSecret returns the current secret, which may come from a file that changes.
	ClientSecret func() string
}

// oidcAttempt is a sign-in that is in progress. It is kept in a sealed cookie.
type oidcAttempt struct {
	signin.Attempt
	// Next is the page to go to afterwards.
	Next string
}

// checkOIDC refuses settings that turn single sign-on on only in part.
func (c Config) checkOIDC() error {
	hasSecret := c.OIDC.ClientSecret != nil && c.OIDC.ClientSecret() != ""
	isOn := c.OIDC.Issuer != "" || c.OIDC.ClientID != "" || hasSecret
	if isOn && (c.OIDC.Issuer == "" || c.OIDC.ClientID == "" || c.PublicURL == "") {
		return errors.New("signing in by OIDC needs all of the settings oidc_issuer, oidc_client_id and public_url")
	}
	return nil
}

func (c Config) newProvider() *signin.Provider {
	return signin.New(signin.Settings{
		Issuer:       c.OIDC.Issuer,
		ClientID:     c.OIDC.ClientID,
		ClientSecret: c.OIDC.ClientSecret,
		RedirectURL:  strings.TrimRight(c.PublicURL, "/") + link("oidc/callback"),
	})
}

// beginOIDC sends the browser to the identity provider.
func (s *server) beginOIDC(w http.ResponseWriter, r *http.Request) {
	address, begun, err := s.provider.Begin(r.Context())
	if err != nil {
		s.showSignIn(w, r, err)
		return
	}
	attempt := oidcAttempt{Attempt: begun}
	if next := r.URL.Query().Get("next"); len(next) <= maxNextBytes {
		attempt.Next = next
	}
	s.setCookie(w, r, oidcAttemptCookie, s.oidcAttempts.Seal(attempt, time.Now().Add(oidcAttemptLifetime)), oidcAttemptLifetime)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// finishOIDC handles the browser's return from the identity provider.
func (s *server) finishOIDC(w http.ResponseWriter, r *http.Request) {
	attempt, ok := s.oidcAttempts.Open(cookieValue(r, oidcAttemptCookie), time.Now())
	if !ok || r.URL.Query().Get("state") != attempt.State {
		s.showSignIn(w, r, api.CodeUnauthorized.Problemf("that sign-in took too long, or began in another browser; try again"))
		return
	}
	s.clearCookie(w, r, oidcAttemptCookie)
	person, err := s.provider.Finish(r.Context(), attempt.Attempt, r.URL.Query())
	if err == nil {
		err = s.beginSignOn(w, r, person, attempt.Next)
	}
	if err != nil {
		s.showSignIn(w, r, err)
	}
}

// beginSignOn begins a session for someone whom the provider has vouched for. After an error it has written nothing.
func (s *server) beginSignOn(w http.ResponseWriter, r *http.Request, person signin.Person, next string) error {
	sess := newSession(time.Now())
	sess.Person = person.Claims.Subject()
	// A form that is still open from the same person's last session can then be sent.
	if last, ok := s.openSession(r); ok && last.Person == sess.Person {
		sess.CSRFToken = last.CSRFToken
	}
	begun, err := s.admit(r.Context(), signOn{SessionID: sess.ID, RefreshToken: person.RefreshToken}, person.Claims)
	if err != nil {
		return err
	}
	if _, err := s.saveSignOn(r.Context(), begun, 0); err != nil {
		return err
	}
	return s.beginSession(w, r, sess, s.clientOf(begun), next)
}

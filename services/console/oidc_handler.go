package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
)

const (
	oidcAttemptCookie = "remit_sign_in"
	// oidcAttemptLifetime limits how long a person may take at the identity provider.
	oidcAttemptLifetime = 10 * time.Minute
)

// OIDCSettings configure single sign-on through an OpenID Connect provider. The zero value turns it off.
type OIDCSettings struct{ Issuer, ClientID, ClientSecret string }

// oidcAttempt is a sign-in that is in progress. It is kept in a sealed cookie, which ties the provider's answer to the
// browser that began the sign-in.
type oidcAttempt struct {
	// State must come back in the callback's address, and Nonce in the ID token. Verifier is the PKCE secret.
	State, Nonce, Verifier string
	// Next is the page to go to afterwards.
	Next string
}

// checkOIDC refuses settings that turn single sign-on on only in part.
func (c Config) checkOIDC() error {
	if c.OIDC != (OIDCSettings{}) && (c.OIDC.Issuer == "" || c.OIDC.ClientID == "" || c.PublicURL == "") {
		return errors.New("signing in by OIDC needs all of the settings oidc_issuer, oidc_client_id and public_url")
	}
	return nil
}

// discoverProvider fetches the provider's configuration. That is done for each sign-in and not at start-up, so that Remit
// starts, and people can sign in with keys, while the provider is down.
func (s *server) discoverProvider(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(ctx, s.OIDC.Issuer)
	if err != nil {
		return nil, nil, api.CodeUnavailable.Problemf("the identity provider does not answer as it should: %v", err)
	}
	return provider, &oauth2.Config{
		ClientID:     s.OIDC.ClientID,
		ClientSecret: s.OIDC.ClientSecret,
		Endpoint:     provider.Endpoint(),
		Scopes:       []string{oidc.ScopeOpenID, "email"},
		RedirectURL:  strings.TrimRight(s.PublicURL, "/") + link("oidc/callback"),
	}, nil
}

// beginOIDC sends the browser to the identity provider.
func (s *server) beginOIDC(w http.ResponseWriter, r *http.Request) {
	_, oauth, err := s.discoverProvider(r.Context())
	if err != nil {
		s.showSignIn(w, r, err)
		return
	}
	attempt := oidcAttempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: r.URL.Query().Get("next")}
	s.setCookie(w, r, oidcAttemptCookie, s.oidcAttempts.Seal(attempt, time.Now().Add(oidcAttemptLifetime)), oidcAttemptLifetime)
	address := oauth.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier))
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// finishOIDC handles the browser's return from the identity provider, and begins a session for the verified email.
func (s *server) finishOIDC(w http.ResponseWriter, r *http.Request) {
	attempt, ok := s.oidcAttempts.Open(cookieValue(r, oidcAttemptCookie), time.Now())
	if !ok || r.URL.Query().Get("state") != attempt.State {
		s.showSignIn(w, r, api.CodeUnauthorized.Problemf("that sign-in took too long, or began in another browser; try again"))
		return
	}
	s.clearCookie(w, r, oidcAttemptCookie)
	email, err := s.verifiedEmail(r, attempt)
	if err != nil {
		s.showSignIn(w, r, err)
		return
	}
	err = s.beginSession(w, r, session{Email: email}, attempt.Next)
	if problemOf(err).Code == api.CodeUnauthorized {
		err = api.CodeForbidden.Problemf("%s has no access yet; an operator gives it with remit key create --sign-in --user", email)
	}
	if err != nil {
		s.showSignIn(w, r, err)
	}
}

// verifiedEmail exchanges the callback's code for an ID token, and returns the email in it if the provider has verified it.
func (s *server) verifiedEmail(r *http.Request, attempt oidcAttempt) (string, error) {
	refused := func(cause any) error {
		return api.CodeUnauthorized.Problemf("the identity provider did not sign you in: %v", cause)
	}
	query := r.URL.Query()
	if cause := query.Get("error"); cause != "" {
		return "", refused(cause)
	}
	provider, oauth, err := s.discoverProvider(r.Context())
	if err != nil {
		return "", err
	}
	tokens, err := oauth.Exchange(r.Context(), query.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return "", refused(err)
	}
	rawIDToken, _ := tokens.Extra("id_token").(string)
	idToken, err := provider.Verifier(&oidc.Config{ClientID: s.OIDC.ClientID}).Verify(r.Context(), rawIDToken)
	if err != nil {
		return "", refused(err)
	}
	if idToken.Nonce != attempt.Nonce {
		return "", refused("its token is for another sign-in")
	}
	var claims struct {
		Email    string `json:"email"`
		Verified bool   `json:"email_verified"`
	}
	if idToken.Claims(&claims) != nil || claims.Email == "" || !claims.Verified {
		return "", refused("its token needs the claims email and email_verified")
	}
	return claims.Email, nil
}

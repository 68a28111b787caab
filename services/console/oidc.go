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
	attemptCookie   = "remit_sign_in"
	attemptLifetime = 10 * time.Minute
)

// OIDCSettings names an identity provider, or none.
type OIDCSettings struct{ Issuer, ClientID, ClientSecret string }

// attempt ties the provider's answer to the browser that asked for it.
type attempt struct{ State, Nonce, Verifier, Next string }

func (c Config) checkOIDC() error {
	if c.OIDC != (OIDCSettings{}) && (c.OIDC.Issuer == "" || c.OIDC.ClientID == "" || c.PublicURL == "") {
		return errors.New("signing in by OIDC needs all of the settings oidc_issuer, oidc_client_id and public_url")
	}
	return nil
}

// provider is looked up for each sign-in, so that Remit starts, and takes keys, while it is down.
func (c *console) provider(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(ctx, c.OIDC.Issuer)
	if err != nil {
		return nil, nil, api.CodeUnavailable.Problemf("the identity provider does not answer as it should: %v", err)
	}
	return provider, &oauth2.Config{
		ClientID: c.OIDC.ClientID, ClientSecret: c.OIDC.ClientSecret, Endpoint: provider.Endpoint(), Scopes: []string{oidc.ScopeOpenID, "email"},
		RedirectURL: strings.TrimRight(c.PublicURL, "/") + link("oidc/callback"),
	}, nil
}

func (c *console) beginOIDC(w http.ResponseWriter, r *http.Request) {
	_, flow, err := c.provider(r.Context())
	if err != nil {
		c.askToSignIn(w, r, err)
		return
	}
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: r.URL.Query().Get("next")}
	c.setCookie(w, r, attemptCookie, c.attempts.Seal(a, time.Now().Add(attemptLifetime)), attemptLifetime)
	http.Redirect(w, r, flow.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), http.StatusSeeOther)
}

func (c *console) finishOIDC(w http.ResponseWriter, r *http.Request) {
	a, begun := c.attempts.Open(cookieValue(r, attemptCookie), time.Now())
	if !begun || r.URL.Query().Get("state") != a.State {
		c.askToSignIn(w, r, api.CodeUnauthorized.Problemf("that sign-in took too long, or began in another browser; try again"))
		return
	}
	c.setCookie(w, r, attemptCookie, "", -time.Second)
	email, err := c.verifiedEmail(r, a)
	if err == nil {
		if err = c.signIn(w, r, session{Email: email}, a.Next); problemOf(err).Code == api.CodeUnauthorized {
			err = api.CodeForbidden.Problemf("%s has no access yet; an operator gives it with remit key create --sign-in --user", email)
		}
	}
	if err != nil {
		c.askToSignIn(w, r, err)
	}
}

func (c *console) verifiedEmail(r *http.Request, a attempt) (string, error) {
	refused := func(cause any) error {
		return api.CodeUnauthorized.Problemf("the identity provider did not sign you in: %v", cause)
	}
	if cause := r.URL.Query().Get("error"); cause != "" {
		return "", refused(cause)
	}
	provider, flow, err := c.provider(r.Context())
	if err != nil {
		return "", err
	}
	tokens, err := flow.Exchange(r.Context(), r.URL.Query().Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return "", refused(err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	identity, err := provider.Verifier(&oidc.Config{ClientID: c.OIDC.ClientID}).Verify(r.Context(), raw)
	if err != nil {
		return "", refused(err)
	} else if identity.Nonce != a.Nonce {
		return "", refused("its token is for another sign-in")
	}
	var claims struct {
		Email    string `json:"email"`
		Verified bool   `json:"email_verified"`
	}
	if identity.Claims(&claims) != nil || claims.Email == "" || !claims.Verified {
		return "", refused("its token needs the claims email and email_verified")
	}
	return claims.Email, nil
}

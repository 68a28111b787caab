// Package signin is the OpenID Connect relying party that the console and the gateway share. It signs a person in at the
// company's identity provider with the authorization code flow, and asks the provider about them again later.
//
// Its errors are *api.Problem. An unauthorized one means that the provider does not vouch for the person. An unavailable
// one means that the provider gave no usable answer, which says nothing about the person.
//
//	signin.go     beginning and finishing a sign-in, and checking it again
//	discovery.go  the provider's configuration, and what to ask of it
//	claims.go     joining the ID token's claims with those of UserInfo
//	http.go       the HTTP client, and what its failures mean
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/identity"
)

const (
	// Timeout limits all the requests of one call together.
	Timeout = 20 * time.Second
	// MaxRefreshTokenBytes limits what callers have to store for a person.
	//remit:limit Identity | bytes | An identity provider's refresh token
	MaxRefreshTokenBytes = 8 << 10
)

// Settings name a provider, and Remit's registration there.
type Settings struct {
	Issuer, ClientID string
	// ClientSecret is called at each use, so the secret can change. It is nil, or returns "", for a public client.
	ClientSecret func() string
	// RedirectURL is where the provider sends the browser back to.
	RedirectURL string
}

// Provider is an identity provider at which people sign in. It is safe for concurrent use.
type Provider struct {
	settings  Settings
	discovery discoveryCache
}

// New does not contact the provider, so that Remit starts while the provider is down.
func New(settings Settings) *Provider { return &Provider{settings: settings} }

// Attempt is a sign-in that is in progress. The caller keeps it in a sealed cookie, which ties the provider's answer to
// the browser that began the sign-in.
type Attempt struct {
	// State must come back in the callback's address, and Nonce in the ID token. Verifier is the PKCE secret.
	State, Nonce, Verifier string
}

// Person is someone for whom the provider has just vouched.
type Person struct {
	Claims identity.Claims
	// RefreshToken is for the next Recheck. It is empty if the provider gave none.
	RefreshToken string
}

// Begin returns the provider's address to which the browser must go.
func (p *Provider) Begin(ctx context.Context) (address string, attempt Attempt, err error) {
	found, err := p.discover(ctx)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	options := append(found.offlineOptions(), oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier))
	return p.client(found).AuthCodeURL(attempt.State, options...), attempt, nil
}

// Finish completes an attempt, given the query with which the browser came back.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, callback url.Values) (Person, error) {
	switch {
	case attempt.State == "" || callback.Get("state") != attempt.State:
		return Person{}, api.CodeUnauthorized.Problemf("that sign-in took too long, or began in another browser; try again")
	case callback.Has("iss") && callback.Get("iss") != p.settings.Issuer:
		return Person{}, refused("the answer is from another issuer")
	case callback.Has("error"):
		return Person{}, refused(describe(callback.Get("error"), callback.Get("error_description")))
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, httpClient), Timeout)
	defer cancel()
	found, err := p.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	tokens, err := p.client(found).Exchange(ctx, callback.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return Person{}, problemOf(err)
	}
	signed, err := p.verifyIDToken(ctx, found, tokens)
	if err != nil {
		return Person{}, refused(err.Error())
	}
	if signed.Text("nonce") != attempt.Nonce {
		return Person{}, refused("its token is for another sign-in")
	}
	return withUserInfo(ctx, found, tokens, signed)
}

// Check finds out whether the provider answers and accepts Remit's client, by redeeming a code that was never issued. A
// provider that looks at the code first does not reveal a wrong secret in this way.
func (p *Provider) Check(ctx context.Context) error {
	ctx = oidc.ClientContext(ctx, httpClient)
	found, err := p.discover(ctx)
	if err != nil {
		return err
	}
	_, err = p.client(found).Exchange(ctx, rand.Text(), oauth2.VerifierOption(oauth2.GenerateVerifier()))
	if err != nil && errors.Is(problemOf(err), ErrClientRefused) {
		return ErrClientRefused
	}
	return nil
}

// Recheck asks the provider whether it still vouches for someone, and returns their claims as they are now. Nothing is
// carried over from the sign-in, so a group that the provider no longer states is gone.
//
// A provider may replace the refresh token, and end the sign-in if the old one is used again. So the caller must not use
// one token twice, and must keep the returned one even if the error is an unavailable one. For the same reason Recheck
// goes on when the context is cancelled.
func (p *Provider) Recheck(ctx context.Context, who api.Subject, refreshToken string) (Person, error) {
	if refreshToken == "" {
		return Person{}, refused("it gave no refresh token, so it cannot be asked again; sign in again")
	}
	if who.Issuer != p.settings.Issuer {
		return Person{}, refused("the sign-in was at another issuer")
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(context.WithoutCancel(ctx), httpClient), Timeout)
	defer cancel()
	found, err := p.discover(ctx)
	if err != nil {
		return Person{RefreshToken: refreshToken}, err
	}
	tokens, err := p.client(found).TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	if err != nil {
		return Person{RefreshToken: refreshToken}, problemOf(err)
	}
	tokens.RefreshToken = cmp.Or(tokens.RefreshToken, refreshToken)

	// The answer to a refresh need not have an ID token.
	signed := identity.Claims{"iss": who.Issuer, "sub": who.ID, "aud": p.settings.ClientID}
	if rawIDToken(tokens) != "" {
		signed, err = p.verifyIDToken(ctx, found, tokens)
	}
	if err != nil {
		// The library does not tell a bad token from keys that could not be fetched.
		return Person{RefreshToken: tokens.RefreshToken}, unavailable(err.Error())
	}
	if signed.Subject() != who {
		return Person{}, refused("its token is for someone else")
	}
	return withUserInfo(ctx, found, tokens, signed)
}

package mcpauth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"golang.org/x/oauth2"
)

// Attempt is what must be kept, in secret, from an authorization request until its response.
type Attempt struct {
	State    string `json:"state"`
	Verifier string `json:"verifier"`
	Issuer   string `json:"issuer"`
	Client   Client `json:"client"`
}

// Begin returns the address at which a person authorizes a client.
func (s *Server) Begin(client Client, own Addresses) (address string, attempt Attempt) {
	attempt = Attempt{State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Issuer: s.Metadata.Issuer, Client: client}
	config := oauth2.Config{
		ClientID: client.ID, RedirectURL: own.Redirect, Scopes: s.Scopes, Endpoint: oauth2.Endpoint{AuthURL: s.Metadata.AuthorizationEndpoint},
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("resource", s.Resource)}
	if slices.Contains(s.Scopes, offlineAccess) { // OpenID Connect ignores that scope otherwise.
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	return config.AuthCodeURL(attempt.State, options...), attempt
}

// Finish checks the response to an attempt, and exchanges its code for tokens.
func (s *Server) Finish(ctx context.Context, attempt *Attempt, own Addresses, response url.Values) (*Grant, error) {
	if err := s.checkResponse(attempt, response); err != nil {
		return nil, err
	}
	empty := &Grant{Client: attempt.Client, TokenURL: s.Metadata.TokenEndpoint, RevocationURL: s.Metadata.RevocationEndpoint, Resource: s.Resource}
	return empty.request(ctx, url.Values{
		"grant_type": {"authorization_code"}, "code": {response.Get("code")}, "code_verifier": {attempt.Verifier}, "redirect_uri": {own.Redirect},
	})
}

// checkResponse checks the state and the issuer (RFC 9207) before it believes anything else in a response.
func (s *Server) checkResponse(attempt *Attempt, response url.Values) error {
	needsIssuer := s.Metadata.AuthorizationResponseIssParameterSupported || response.Has("iss")
	switch {
	case subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(attempt.State)) != 1:
		return errors.New("the answer belongs to another attempt")
	case attempt.Issuer != s.Metadata.Issuer:
		return errors.New("its authorization server has changed meanwhile")
	case needsIssuer && !slices.Equal(response["iss"], []string{attempt.Issuer}):
		return errors.New("the answer does not name the authorization server that was asked")
	case response.Has("error"):
		return fmt.Errorf("its authorization server did not give access (%s)", safeCode(response.Get("error")))
	case response.Get("code") == "":
		return errors.New("the answer has no code")
	default:
		return nil
	}
}

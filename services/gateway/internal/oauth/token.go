package oauth

import (
	"context"
	"net/url"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/tokenexchange"
)

// serveToken gives the grants of a person's client to the library. The exchanger takes the rest, and refuses a grant
// that it does not know.
func (s *Server) serveToken(x *router.Exchange) error {
	form, err := tokenexchange.ReadForm(x)
	if err != nil {
		return err
	}
	grantType := oidc.GrantType(form.Get("grant_type"))
	if s.config.SignIn != nil && (grantType == oidc.GrantTypeCode || grantType == oidc.GrantTypeRefreshToken) {
		s.passToLibrary(x.Writer, x.Request, withOneCredential(x, form))
	} else {
		s.config.Exchanger.ServeForm(x.Writer, x.Request, form)
	}
	return nil
}

// withOneCredential drops a secret from the form if the header has the same. The library refuses a client that
// authenticates in two ways, but some do.
func withOneCredential(x *router.Exchange, form url.Values) url.Values {
	if _, secret, _ := x.BasicAuth(); secret == form.Get("client_secret") {
		form.Del("client_secret")
	}
	return form
}

// CodeExchange implements op.Server. Only a caller who passes every check uses the code up, so someone who has merely
// seen it cannot spoil it.
func (s *Server) CodeExchange(ctx context.Context, r *op.ClientRequest[oidc.AccessTokenRequest]) (*op.Response, error) {
	issued, genuine := s.codes.Open(r.Data.Code, time.Now())
	challenge := &oidc.CodeChallenge{Challenge: issued.Challenge, Method: oidc.CodeChallengeMethodS256}
	switch {
	case !genuine:
		return nil, oidc.ErrInvalidGrant().WithDescription("the code is unknown or has expired")
	case issued.RedirectURI != ident.HashSecret(r.Data.RedirectURI):
		return nil, oidc.ErrInvalidGrant().WithDescription("the code was sent to another redirect_uri")
	case r.Data.CodeVerifier == "" || !oidc.VerifyCodeChallenge(challenge, r.Data.CodeVerifier):
		return nil, oidc.ErrInvalidGrant().WithDescription("the code_verifier does not match the code_challenge")
	}
	if err := s.checkUse(issued.Grant, r.Client, r.Form); err != nil {
		return nil, err
	}
	expiry, err := edge.Send(ctx, s.config.Client, "", commands.ClaimSession, issued.Grant.sessionID())
	if err != nil {
		return nil, grantError(err)
	}
	return s.tokensOf(issued.Grant, expiry), nil
}

// checkUse checks that a grant is the client's own, and that the client asks for no other resource than it was given.
func (s *Server) checkUse(given grant, by op.Client, form url.Values) error {
	if given.Client != digestOf(by.GetID()) {
		return oidc.ErrInvalidGrant().WithDescription("the grant is another client's")
	}
	if form.Get("resource") == "" {
		return nil
	}
	audience, err := audienceOf(s.issuer(), by.GetID(), form["resource"])
	if err == nil && audience != given.Audience {
		return oidc.ErrInvalidTarget().WithDescription("the person consented to another resource")
	}
	return err
}

// tokensOf returns the answer for one generation of a grant. It has a refresh token only if the provider can be asked
// again, so that nothing lengthens the time for which the provider has vouched.
func (s *Server) tokensOf(given grant, expiry time.Time) *op.Response {
	// Clients take an expires_in of 0 to mean that the token never expires.
	lifetime := max(expiry.Sub(s.config.Registry.Now()), time.Second)
	tokens := &oidc.AccessTokenResponse{AccessToken: given.accessToken(), TokenType: oidc.BearerToken, ExpiresIn: uint64(lifetime.Seconds())}
	if given.ProviderToken != "" {
		tokens.RefreshToken = s.sealRefreshToken(given)
	}
	return op.NewResponse(tokens)
}

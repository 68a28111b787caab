package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// tokenTimeout limits all the attempts to get one token.
const tokenTimeout = 30 * time.Second

// clientAuth is a way to send an OAuth client's id and secret.
type clientAuth uint8

const (
	// encodedBasic is HTTP Basic with both parts form-encoded first, as RFC 6749 requires.
	encodedBasic clientAuth = iota
	// inBody sends both as form parameters.
	inBody
	// plainBasic is HTTP Basic without the form encoding, for endpoints that do not decode it.
	plainBasic
)

// tokenRequest is one variant of the request for a token. MCP requires the "resource" parameter, but some endpoints
// reject it.
type tokenRequest struct {
	auth         clientAuth
	omitResource bool
}

// tokenSource gets tokens with the client credentials grant, and tries variants until its endpoint accepts one. It is
// not safe for concurrent use by itself; oauth2.ReuseTokenSource serializes the calls.
type tokenSource struct {
	target   outbound.Target
	client   clientcredentials.Config
	resource string
	// accepted is the variant that last succeeded, or nil.
	accepted *tokenRequest
}

// Token implements oauth2.TokenSource. It omits "resource" only after every way to authenticate has failed with it,
// because that parameter restricts the token to this server.
func (s *tokenSource) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	if s.accepted != nil {
		if token, err := s.request(ctx, *s.accepted); err == nil {
			return token, nil
		}
	}
	variants := []tokenRequest{{auth: encodedBasic}, {auth: inBody}}
	if credentials := s.client.ClientID + s.client.ClientSecret; url.QueryEscape(credentials) != credentials {
		variants = append(variants, tokenRequest{auth: plainBasic})
	}
	var refusals []string
	for len(variants) > 0 {
		variant := variants[0]
		variants = variants[1:]
		token, err := s.request(ctx, variant)
		if err == nil {
			s.accepted = &variant
			return token, nil
		}
		refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
		if !refused {
			return nil, s.target.RedactError(err)
		}
		if !variant.omitResource && mayConcernResource(refusal) {
			variants = append(variants, tokenRequest{auth: variant.auth, omitResource: true})
		}
		refusals = append(refusals, describeRefusal(refusal))
	}
	return nil, fmt.Errorf("its token_url answered %q", slices.Compact(refusals))
}

func (s *tokenSource) request(ctx context.Context, variant tokenRequest) (*oauth2.Token, error) {
	config := s.client
	sender := *outbound.Client
	config.AuthStyle = oauth2.AuthStyleInHeader
	switch variant.auth {
	case inBody:
		config.AuthStyle = oauth2.AuthStyleInParams
	case plainBasic:
		sender.Transport = basicAuth{config.ClientID, config.ClientSecret}
	}
	if !variant.omitResource {
		config.EndpointParams = url.Values{"resource": {s.resource}}
	}
	return config.Token(context.WithValue(ctx, oauth2.HTTPClient, &sender))
}

// mayConcernResource reports whether a refusal could be caused by the "resource" parameter. An outage, a rate limit and
// a rejection of the credentials cannot.
func mayConcernResource(refusal *oauth2.RetrieveError) bool {
	status := refusal.Response.StatusCode
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && refusal.ErrorCode != "invalid_client"
}

var standardErrorCode = regexp.MustCompile(`^(invalid_(request|client|grant|scope|target)|unauthorized_client|unsupported_grant_type|access_denied)$`)

// describeRefusal returns the status and any standard error code. The endpoint's own text can quote the client's
// secret, so none of it is repeated.
func describeRefusal(refusal *oauth2.RetrieveError) string {
	if standardErrorCode.MatchString(refusal.ErrorCode) {
		return fmt.Sprint(refusal.Response.StatusCode, " ", refusal.ErrorCode)
	}
	return fmt.Sprint(refusal.Response.StatusCode)
}

// basicAuth is an http.RoundTripper that replaces the library's form-encoded credentials with plain ones.
type basicAuth struct{ id, secret string }

func (b basicAuth) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(b.id, b.secret)
	return outbound.Client.Transport.RoundTrip(request)
}

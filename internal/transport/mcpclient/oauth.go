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

// tokenTimeout bounds all the requests for one token.
const tokenTimeout = 30 * time.Second

// clientAuth is a way to send a client's id and secret.
type clientAuth uint8

const (
	// encodedBasic is HTTP Basic with both parts form-encoded first, as RFC 6749 says.
	encodedBasic clientAuth = iota
	inBody
	// plainBasic is for endpoints that do not undo that encoding.
	plainBasic
)

// tokenRequest is one way to ask for a token. MCP requires the parameter resource, but some endpoints refuse it.
type tokenRequest struct {
	auth         clientAuth
	omitResource bool
}

// tokenSource finds by trial what its endpoint takes. It is not safe for concurrent use; oauth2.ReuseTokenSource makes it so.
type tokenSource struct {
	client   clientcredentials.Config
	resource string
	// accepted is the way that last gave a token, or nil.
	accepted *tokenRequest
}

// Token leaves out resource only after every way to authenticate has failed with it, since it narrows what the token is good for.
func (s *tokenSource) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	if s.accepted != nil {
		if token, err := s.request(ctx, *s.accepted); err == nil {
			return token, nil
		}
	}
	ways := []tokenRequest{{auth: encodedBasic}, {auth: inBody}}
	if credentials := s.client.ClientID + s.client.ClientSecret; url.QueryEscape(credentials) != credentials {
		ways = append(ways, tokenRequest{auth: plainBasic})
	}
	var answers []string
	for len(ways) > 0 {
		way := ways[0]
		ways = ways[1:]
		token, err := s.request(ctx, way)
		if err == nil {
			s.accepted = &way
			return token, nil
		}
		refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
		if !refused {
			return nil, err
		}
		if !way.omitResource && mayConcernResource(refusal) {
			ways = append(ways, tokenRequest{auth: way.auth, omitResource: true})
		}
		answers = append(answers, describeRefusal(refusal))
	}
	return nil, fmt.Errorf("its token_url answered %q", slices.Compact(answers))
}

func (s *tokenSource) request(ctx context.Context, way tokenRequest) (*oauth2.Token, error) {
	config, sender := s.client, *outbound.Client
	config.AuthStyle = oauth2.AuthStyleInHeader
	switch way.auth {
	case inBody:
		config.AuthStyle = oauth2.AuthStyleInParams
	case plainBasic:
		sender.Transport = basicAuth{config.ClientID, config.ClientSecret}
	}
	if !way.omitResource {
		config.EndpointParams = url.Values{"resource": {s.resource}}
	}
	return config.Token(context.WithValue(ctx, oauth2.HTTPClient, &sender))
}

// mayConcernResource is false for an outage, a rate limit and a refusal of the credentials.
func mayConcernResource(refusal *oauth2.RetrieveError) bool {
	status := refusal.Response.StatusCode
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && refusal.ErrorCode != "invalid_client"
}

var standardErrorCode = regexp.MustCompile(`^(invalid_(request|client|grant|scope|target)|unauthorized_client|unsupported_grant_type|access_denied)$`)

// describeRefusal repeats none of the endpoint's own text, which can quote the client's secret.
func describeRefusal(refusal *oauth2.RetrieveError) string {
	if standardErrorCode.MatchString(refusal.ErrorCode) {
		return fmt.Sprint(refusal.Response.StatusCode, " ", refusal.ErrorCode)
	}
	return fmt.Sprint(refusal.Response.StatusCode)
}

// basicAuth sends credentials as they are, in place of the library's encoded ones.
type basicAuth struct{ id, secret string }

func (b basicAuth) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(b.id, b.secret)
	return outbound.Client.Transport.RoundTrip(request)
}

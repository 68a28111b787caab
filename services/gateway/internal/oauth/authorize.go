package oauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxStateBytes limits the value that a client wants back with its code. It waits in a cookie while the person signs in.
//
//remit:limit Identity | bytes | The `state` of an authorization request
const maxStateBytes = 1500

// s256Challenge is the form of a SHA-256 hash in unpadded base64url.
var s256Challenge = regexp.MustCompile(`^[\w-]{43}$`)

// request is an authorization request that has been checked. It is kept while the person signs in and consents.
type request struct {
	// Client is the digest of the client's id.
	Client string
	// Name is what the client calls itself, and Host the site that published that, if one did.
	Name, Host  string
	RedirectURI string
	State       string
	Challenge   string
	Audience    api.Audience
}

// serveAuthorize sends the person to the provider, or shows what is wrong with the request. It never sends an error to
// the client's address: anyone can register one, so that would make Remit an open redirector (RFC 9700, section 4.11).
func (s *Server) serveAuthorize(x *router.Exchange) error {
	query, err := url.ParseQuery(x.URL.RawQuery)
	if err != nil {
		return api.CodeMalformed.Problemf("the query string is malformed")
	}
	for name, values := range query {
		if len(values) > 1 && name != "resource" {
			return api.CodeMalformed.Problemf("the request repeats a parameter")
		}
	}
	answer := &recordedAnswer{header: http.Header{}}
	s.passToLibrary(answer, x.Request, query)
	if answer.status == http.StatusFound {
		x.Writer.Header()["Set-Cookie"] = answer.header["Set-Cookie"]
		browser.Redirect(x.Writer, answer.header.Get("Location"))
		return nil
	}
	var refusal api.OAuthError
	if err := json.Unmarshal(answer.body.Bytes(), &refusal); err != nil {
		return err
	}
	browser.WritePage(x.Writer, answer.status, browser.Page{
		Title: "This application cannot sign you in",
		Text:  []string{browser.Sentence(refusal.Description)},
		Facts: []browser.Fact{{Name: "Error", Value: refusal.Code}},
	})
	return nil
}

// recordedAnswer keeps the library's response, whose errors are JSON, so that a person can be shown a page instead.
type recordedAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (a *recordedAnswer) Header() http.Header            { return a.header }
func (a *recordedAnswer) WriteHeader(status int)         { a.status = status }
func (a *recordedAnswer) Write(part []byte) (int, error) { return a.body.Write(part) }

// VerifyAuthRequest implements op.Server. The library does not redirect this method's errors, so it makes every check
// whose failure the library would redirect.
func (s *Server) VerifyAuthRequest(ctx context.Context, r *op.Request[oidc.AuthRequest]) (*op.ClientRequest[oidc.AuthRequest], error) {
	asked := r.Data
	if err := checkAuthRequest(asked); err != nil {
		return nil, err
	}
	found, err := s.clients.find(ctx, asked.ClientID)
	if err != nil {
		return nil, err
	}
	// Scopes are ignored, but the library wants one. A prompt changes nothing, since the person is always asked.
	asked.Scopes, asked.Prompt = []string{oidc.ScopeOfflineAccess}, nil
	return &op.ClientRequest[oidc.AuthRequest]{Request: r, Client: found}, nil
}

func checkAuthRequest(asked *oidc.AuthRequest) error {
	err := checkRedirect(asked.RedirectURI)
	switch {
	case err != nil:
	case asked.ResponseType != oidc.ResponseTypeCode:
		err = errors.New("response_type must be code")
	case cmp.Or(asked.ResponseMode, oidc.ResponseModeQuery) != oidc.ResponseModeQuery:
		err = errors.New("response_mode must be query")
	case asked.CodeChallengeMethod != oidc.CodeChallengeMethodS256 || !s256Challenge.MatchString(asked.CodeChallenge):
		err = errors.New("the request needs a PKCE code_challenge, with the code_challenge_method S256")
	case len(asked.State) > maxStateBytes:
		err = errors.New("the state is too long")
	case asked.RequestParam != "":
		return oidc.ErrRequestNotSupported().WithDescription("request objects are not supported")
	case slices.Contains(asked.Prompt, oidc.PromptNone):
		return oidc.ErrInteractionRequired().WithDescription("a person must consent each time")
	default:
		return nil
	}
	return oidc.ErrInvalidRequest().WithDescription("%v", err)
}

// Authorize implements op.Server. The library has matched the redirect address with the client's. Its errors have a
// status, which keeps the library from redirecting them.
func (s *Server) Authorize(ctx context.Context, r *op.ClientRequest[oidc.AuthRequest]) (*op.Redirect, error) {
	asker, _ := r.Client.(*client)
	audience, err := audienceOf(s.issuer(), asker.id, r.Form["resource"])
	if err != nil {
		return nil, op.NewStatusError(err, http.StatusBadRequest)
	}
	checked := request{
		Client: digestOf(asker.id), Name: asker.Name, Host: asker.documentHost(),
		RedirectURI: r.Data.RedirectURI, State: r.Data.State, Challenge: r.Data.CodeChallenge, Audience: audience,
	}
	redirect := op.NewRedirect("")
	redirect.URL, err = s.flow.Begin(ctx, redirect.Header, r.Header, checked)
	if problem := bus.ProblemOf(authorizePath, err); problem != nil {
		return nil, op.NewStatusError(&oidc.Error{ErrorType: "temporarily_unavailable", Description: problem.Detail}, problem.Status)
	}
	return redirect, nil
}

// audienceOf returns the routes that a client's secrets work on, given the resources that it names (RFC 8707). Only
// `remit login` can have the whole API. An MCP client may name the base address, or nothing, and still gets only /mcp.
func audienceOf(issuer, clientID string, resources []string) (api.Audience, error) {
	audience := api.AudienceMCP
	if clientID == cliClientID {
		audience = api.AudienceAPI
	}
	for _, resource := range resources {
		resource = strings.TrimSuffix(resource, "/")
		switch {
		case strings.EqualFold(resource, issuer+mcpPath):
			audience = api.AudienceMCP
		case !strings.EqualFold(resource, issuer):
			return audience, oidc.ErrInvalidTarget().WithDescription("the resource must be %s; give your client that address", issuer+mcpPath)
		}
	}
	return audience, nil
}

package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// maxTokenBytes limits an access token, and a refresh token.
	//remit:limit MCP and hooks | bytes | A person's token for an MCP server
	maxTokenBytes = 32 << 10
	// refreshMargin is how long before its expiry a token is refreshed, or a quarter of its life if that is less.
	refreshMargin = time.Minute
)

// ErrRefused means that an authorization server will never accept a grant again, so its person must connect anew.
var ErrRefused = errors.New("its authorization server has ended the grant")

// ErrUnknownClient means that an authorization server does not accept the id or the secret of an operator's client.
var ErrUnknownClient = errors.New("its token endpoint answered invalid_client; check the server's credential")

// Grant is a person's tokens, with all that is needed to refresh and revoke them after the policy has changed.
type Grant struct {
	Client        Client `json:"client"`
	TokenURL      string `json:"token_url"`
	RevocationURL string `json:"revocation_url,omitempty"`
	Resource      string `json:"resource"`

	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token,omitempty"`
	// RefreshAt is shortly before ExpiresAt. Both are zero if the access token does not expire.
	RefreshAt time.Time `json:"refresh_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// HasExpired reports whether the access token has.
func (g *Grant) HasExpired(now time.Time) bool {
	return !g.ExpiresAt.IsZero() && !now.Before(g.ExpiresAt)
}

// IsDue reports whether it is time to refresh.
func (g *Grant) IsDue(now time.Time) bool { return !g.RefreshAt.IsZero() && !now.Before(g.RefreshAt) }

// Refresh returns the grant with new tokens. It sends the refresh token once, since that may be valid only once. Any
// error but ErrRefused is an outage or a fault of the configuration, after which the grant should be kept.
func (g *Grant) Refresh(ctx context.Context) (*Grant, error) {
	if g.RefreshToken == "" {
		return nil, ErrRefused
	}
	return g.request(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
}

// request asks for tokens. It uses package clientcredentials for every grant type, because oauth2.Config cannot send
// the parameter resource with a refresh token.
func (g *Grant) request(ctx context.Context, params url.Values) (*Grant, error) {
	params.Set("resource", g.Resource)
	config := clientcredentials.Config{
		ClientID: g.Client.ID, ClientSecret: g.Client.Secret, TokenURL: g.TokenURL, EndpointParams: params, AuthStyle: oauth2.AuthStyleInParams,
	}
	if g.Client.AuthMethod == authBasic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, httpClient))
	if err != nil {
		return nil, g.explain(err)
	}
	if max(len(token.AccessToken), len(token.RefreshToken)) > maxTokenBytes {
		return nil, fmt.Errorf("its token endpoint gave a token of more than %d bytes", maxTokenBytes)
	}
	next := *g
	next.AccessToken = token.AccessToken
	next.RefreshToken = cmp.Or(token.RefreshToken, g.RefreshToken)
	next.RefreshAt, next.ExpiresAt = token.Expiry, token.Expiry
	if next.RefreshToken != "" && !token.Expiry.IsZero() {
		next.RefreshAt = token.Expiry.Add(-min(refreshMargin, time.Until(token.Expiry)/4))
	}
	return &next, nil
}

// endingCodes are the errors that end a grant: RFC 6749's, and those of GitHub, Slack and Entra ID.
var endingCodes = []string{"invalid_grant", "bad_refresh_token", "invalid_refresh_token", "interaction_required"}

// explain replaces an error of the library, whose text can quote the endpoint's answer and so a secret.
func (g *Grant) explain(err error) error {
	refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
	if !isRefusal {
		return errors.New("its token endpoint cannot be reached, or gave no token")
	}
	status := refusal.Response.StatusCode
	isUnknown := refusal.ErrorCode == "invalid_client"
	isOutage := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	switch {
	case isOutage:
	case (isUnknown && g.Client.Dynamic) || slices.Contains(endingCodes, refusal.ErrorCode):
		return fmt.Errorf("%w (%s)", ErrRefused, refusal.ErrorCode)
	case isUnknown:
		return ErrUnknownClient
	}
	return fmt.Errorf("its token endpoint answered %d (%s)", status, safeCode(refusal.ErrorCode))
}

var errorCode = regexp.MustCompile(`^[a-z]{1,16}(_[a-z]{1,16}){1,4}$`)

// safeCode returns an OAuth error code, unless it looks like anything else.
func safeCode(code string) string {
	if errorCode.MatchString(code) {
		return code
	}
	return "no error code"
}

// Revoke revokes the refresh token and the access token (RFC 7009), and reports whether the server has confirmed the
// one that lasts longer. Many servers cannot revoke an access token by itself.
func (g *Grant) Revoke(ctx context.Context) bool {
	if g.RevocationURL == "" {
		return false
	}
	if g.RefreshToken == "" {
		return g.revoke(ctx, g.AccessToken, "access_token")
	}
	revoked := g.revoke(ctx, g.RefreshToken, "refresh_token")
	g.revoke(ctx, g.AccessToken, "access_token")
	return revoked
}

func (g *Grant) revoke(ctx context.Context, token, kind string) bool {
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	if g.Client.AuthMethod != authBasic {
		form.Set("client_id", g.Client.ID)
	}
	if g.Client.AuthMethod == authPost {
		form.Set("client_secret", g.Client.Secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if g.Client.AuthMethod == authBasic {
		request.SetBasicAuth(url.QueryEscape(g.Client.ID), url.QueryEscape(g.Client.Secret))
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusMultipleChoices
}

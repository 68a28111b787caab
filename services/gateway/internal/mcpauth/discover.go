// Package mcpauth is the OAuth client of an MCP server with auth: oauth_user, as MCP's authorization specification
// describes it. It keeps no state: package connections keeps people's tokens, and decides when to call it.
//
// A server's metadata is not trusted to say where requests go. Every address that is fetched, or is sent a secret, must
// be at an origin that the policy names, and so that the root key has bound. No redirect is followed.
//
//	discover.go   finds a server's authorization server
//	client.go     chooses how Remit identifies itself there
//	authorize.go  builds the authorization request, and checks its response
//	grant.go      gets, refreshes and revokes tokens
package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// Timeout limits one request to an authorization server, or for a server's metadata.
	Timeout = 20 * time.Second
	// maxMetadataBytes limits a server's protected resource metadata.
	maxMetadataBytes = 64 << 10

	resourceMetadataPath = "/.well-known/oauth-protected-resource"
)

var httpClient = outbound.WithTimeout(Timeout)

// Server is an MCP server's authorization server, with what Remit asks it for.
type Server struct {
	Metadata *oauthex.AuthServerMeta
	// Resource is the MCP server's name in requests for tokens (RFC 8707).
	Resource string
	Scopes   []string
}

// Discover finds the authorization server of a policy's entry. Its error is for an operator, and says what to change.
func Discover(ctx context.Context, entry *policy.MCPServer) (*Server, error) {
	challenge, err := fetchChallenge(ctx, entry.URL)
	if err != nil {
		return nil, err
	}
	resource, err := findResourceMetadata(ctx, entry.URL, challenge["resource_metadata"])
	if err != nil {
		return nil, err
	}
	issuer, err := chooseIssuer(entry, resource.AuthorizationServers)
	if err != nil {
		return nil, err
	}
	metadata, err := auth.GetAuthServerMetadata(ctx, issuer, httpClient)
	if err != nil {
		return nil, fmt.Errorf("the metadata of its authorization server cannot be used: %.300s", err.Error())
	}
	if metadata == nil {
		return nil, fmt.Errorf("%.200q publishes no authorization server metadata; check oauth_issuer", issuer)
	}
	if err := checkEndpoints(entry, metadata); err != nil {
		return nil, err
	}
	scopes := chooseScopes(metadata, entry.OAuthScopes, strings.Fields(challenge["scope"]), resource.ScopesSupported)
	return &Server{Metadata: metadata, Resource: resource.Resource, Scopes: scopes}, nil
}

// fetchChallenge sends a request without a token, and returns the parameters of the server's Bearer challenge, or nil.
func fetchChallenge(ctx context.Context, address string) (map[string]string, error) {
	body := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("it cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // The well-known paths remain.
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params, nil
		}
	}
	return nil, nil
}

// findResourceMetadata returns a server's metadata (RFC 9728), from the address in its challenge or a well-known one. A
// server of revision 2025-03-26 has none, and gets metadata that names no authorization server.
func findResourceMetadata(ctx context.Context, address, announced string) (*oauthex.ProtectedResourceMetadata, error) {
	server, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	root := server.Scheme + "://" + server.Host + resourceMetadataPath
	candidates := slices.Compact([]string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root})
	if policy.SameOrigin(announced, address) {
		candidates = slices.Insert(candidates, 0, announced)
	}
	for _, candidate := range candidates {
		metadata, err := fetchResourceMetadata(ctx, candidate)
		switch {
		case err != nil:
			return nil, err
		case metadata == nil:
			continue
		case !covers(metadata.Resource, server):
			return nil, fmt.Errorf("its metadata describes another server, %.200q", metadata.Resource)
		}
		return metadata, nil
	}
	server.RawQuery, server.Fragment = "", ""
	return &oauthex.ProtectedResourceMetadata{Resource: server.String()}, nil
}

// fetchResourceMetadata returns nil if there is none at an address.
func fetchResourceMetadata(ctx context.Context, address string) (*oauthex.ProtectedResourceMetadata, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("its metadata cannot be fetched: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("it answered %d when asked for its metadata", response.StatusCode)
	}
	metadata := new(oauthex.ProtectedResourceMetadata)
	isMetadata := response.StatusCode == http.StatusOK && json.UnmarshalRead(io.LimitReader(response.Body, maxMetadataBytes), metadata) == nil
	if !isMetadata {
		return nil, nil
	}
	return metadata, nil
}

// covers reports whether a resource is a server's address or a parent of it. Otherwise the server could have a person
// consent to tokens for another server, and then receive them.
func covers(resource string, server *url.URL) bool {
	parsed, err := url.Parse(resource)
	return err == nil && policy.SameOrigin(resource, server.String()) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(parsed.Path, "/")+"/")
}

// chooseIssuer returns the first of a server's authorization servers that its entry allows.
func chooseIssuer(entry *policy.MCPServer, offered []string) (string, error) {
	if len(offered) == 0 {
		return cmp.Or(entry.OAuthIssuer, entry.OAuthOrigins()[0]), nil
	}
	for _, issuer := range offered {
		isNamed := strings.TrimSuffix(issuer, "/") == strings.TrimSuffix(entry.OAuthIssuer, "/")
		if entry.IsAtOAuthOrigin(issuer) && (isNamed || entry.OAuthIssuer == "") {
			return issuer, nil
		}
	}
	return "", fmt.Errorf("its authorization server is %.200q; if you trust that, give it as the server's oauth_issuer", offered[0])
}

// checkEndpoints refuses metadata whose necessary endpoints are at origins that the entry does not name. It removes
// the optional ones that are.
func checkEndpoints(entry *policy.MCPServer, metadata *oauthex.AuthServerMeta) error {
	switch {
	case !entry.IsAtOAuthOrigin(metadata.TokenEndpoint):
		return fmt.Errorf("its token endpoint is %.200q; if you trust that, give it as the server's token_url", metadata.TokenEndpoint)
	case !entry.IsAtOAuthOrigin(metadata.AuthorizationEndpoint) && !policy.SameOrigin(metadata.AuthorizationEndpoint, entry.URL):
		return fmt.Errorf("its authorization endpoint, %.200q, is at the origin of neither url, oauth_issuer nor token_url",
			metadata.AuthorizationEndpoint)
	case !slices.Contains(metadata.CodeChallengeMethodsSupported, "S256"):
		return errors.New("its authorization server does not announce PKCE with S256, which MCP requires")
	}
	for _, endpoint := range []*string{&metadata.RegistrationEndpoint, &metadata.RevocationEndpoint} {
		if !entry.IsAtOAuthOrigin(*endpoint) {
			*endpoint = ""
		}
	}
	return nil
}

// offlineAccess is the scope for which some authorization servers give a refresh token.
const offlineAccess = "offline_access"

// chooseScopes returns the first list of scopes that is not empty, with offlineAccess if the authorization server
// knows it. If all are empty it returns none, so that the authorization server's default applies.
func chooseScopes(metadata *oauthex.AuthServerMeta, lists ...[]string) []string {
	for _, scopes := range lists {
		if len(scopes) == 0 {
			continue
		}
		if slices.Contains(metadata.ScopesSupported, offlineAccess) && !slices.Contains(scopes, offlineAccess) {
			return append(slices.Clone(scopes), offlineAccess)
		}
		return scopes
	}
	return nil
}

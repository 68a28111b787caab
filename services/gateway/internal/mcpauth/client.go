package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// The ways in which a client authenticates at a token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// ErrNeedsCredential means that an authorization server has no way for Remit to identify itself.
var ErrNeedsCredential = errors.New("its authorization server does not let clients register themselves; " +
	"register Remit there, and name client_id:client_secret as the server's credential")

// Client is Remit as one authorization server knows it.
type Client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// AuthMethod is a token_endpoint_auth_method.
	AuthMethod string `json:"auth_method"`
	// Dynamic is set if Remit has registered itself. The authorization server may forget such a client.
	Dynamic bool `json:"dynamic,omitzero"`
}

// Addresses are Remit's own for one MCP server. Each server has its own, so that one authorization server's response
// cannot pass for another's.
type Addresses struct {
	Redirect string
	// Document is where the client metadata document is served.
	Document string
}

// Document is a client metadata document, whose address is the client's id.
type Document struct {
	ClientID                string   `json:"client_id"`
	ClientName              string   `json:"client_name"`
	RedirectURIs            []string `json:"redirect_uris"`
	GrantTypes              []string `json:"grant_types"`
	ResponseTypes           []string `json:"response_types"`
	TokenEndpointAuthMethod string   `json:"token_endpoint_auth_method"`
}

// NewDocument returns what Remit says about itself.
func NewDocument(own Addresses) Document {
	return Document{
		ClientID: own.Document, ClientName: "Remit", RedirectURIs: []string{own.Redirect},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: authNone,
	}
}

// SplitCredential reads client_id:client_secret, or only a client_id.
func SplitCredential(credential string) (id, secret string) {
	id, secret, _ = strings.Cut(credential, ":")
	return id, secret
}

// AcceptsUnregistered reports whether Remit can identify itself without a credential.
func (s *Server) AcceptsUnregistered(own Addresses) bool {
	return s.Metadata.RegistrationEndpoint != "" || s.takesDocument(own)
}

func (s *Server) takesDocument(own Addresses) bool {
	return s.Metadata.ClientIDMetadataDocumentSupported && strings.HasPrefix(own.Document, "https://")
}

// Identify returns the client that a credential names. If that is "", it uses the client metadata document, or else
// registers. It also registers if it can and Remit's address is private, because the document could not be fetched.
func (s *Server) Identify(ctx context.Context, credential string, own Addresses) (Client, error) {
	canRegister := s.Metadata.RegistrationEndpoint != ""
	switch {
	case credential != "":
		id, secret := SplitCredential(credential)
		return Client{ID: id, Secret: secret, AuthMethod: s.authMethodFor(secret)}, nil
	case s.takesDocument(own) && (!canRegister || isPublic(ctx, own.Document)):
		return Client{ID: own.Document, AuthMethod: authNone}, nil
	case canRegister:
		return s.register(ctx, own)
	default:
		return Client{}, ErrNeedsCredential
	}
}

// authMethodFor chooses how to send a secret, which may be "". The default of RFC 8414 is HTTP Basic.
func (s *Server) authMethodFor(secret string) string {
	supported := s.Metadata.TokenEndpointAuthMethodsSupported
	switch {
	case secret == "":
		return authNone
	case slices.Contains(supported, authPost): // Servers disagree on whether HTTP Basic is form-encoded first.
		return authPost
	default:
		return authBasic
	}
}

func isPublic(ctx context.Context, address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", parsed.Hostname()) // A name that does not resolve is not public.
	return slices.ContainsFunc(found, func(ip netip.Addr) bool { return ip.IsGlobalUnicast() && !ip.Unmap().IsPrivate() })
}

// register uses dynamic client registration (RFC 7591). It asks for a client with a secret, unless the server has none.
func (s *Server) register(ctx context.Context, own Addresses) (Client, error) {
	document := NewDocument(own)
	asked := &oauthex.ClientRegistrationMetadata{
		ClientName: document.ClientName, RedirectURIs: document.RedirectURIs, ApplicationType: "web",
		GrantTypes: document.GrantTypes, ResponseTypes: document.ResponseTypes, TokenEndpointAuthMethod: authBasic,
	}
	supported := s.Metadata.TokenEndpointAuthMethodsSupported
	for _, method := range []string{authPost, authBasic, authNone} {
		if slices.Contains(supported, method) {
			asked.TokenEndpointAuthMethod = method
			break
		}
	}
	registered, err := oauthex.RegisterClient(ctx, s.Metadata.RegistrationEndpoint, asked, httpClient)
	if err != nil {
		// The library's error can quote the whole answer, and so a secret.
		code := "no usable answer"
		if refusal, isRefusal := errors.AsType[*oauthex.ClientRegistrationError](err); isRefusal {
			code = safeCode(refusal.ErrorCode)
		}
		return Client{}, fmt.Errorf("its authorization server did not register Remit (%s); "+
			"try again, or register Remit there and give the server a credential", code)
	}
	method := cmp.Or(registered.TokenEndpointAuthMethod, asked.TokenEndpointAuthMethod)
	if registered.ClientSecret == "" || method == authNone {
		return Client{ID: registered.ClientID, AuthMethod: authNone, Dynamic: true}, nil
	}
	return Client{ID: registered.ClientID, Secret: registered.ClientSecret, AuthMethod: method, Dynamic: true}, nil
}

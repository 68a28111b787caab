package oauth

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

var (
	grantTypes    = []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}
	responseTypes = []oidc.ResponseType{oidc.ResponseTypeCode}
	authMethods   = []oidc.AuthMethod{oidc.AuthMethodNone, oidc.AuthMethodBasic, oidc.AuthMethodPost}
)

// describeResource serves the metadata of the resource at a path (RFC 9728). It lists no scopes: the person's role
// says what a client can do.
func (s *Server) describeResource(path string) func(*router.Exchange) error {
	return func(x *router.Exchange) error {
		return x.RespondJSON(map[string]any{
			"resource":                 s.issuer() + path,
			"resource_name":            "Remit",
			"authorization_servers":    []string{s.issuer()},
			"bearer_methods_supported": []string{"header"},
		})
	}
}

// describeServer serves the authorization server's metadata (RFC 8414). The library's type is OpenID Connect's, which
// Remit does not offer.
func (s *Server) describeServer(x *router.Exchange) error {
	return x.RespondJSON(map[string]any{
		"issuer":                                         s.issuer(),
		"authorization_endpoint":                         s.issuer() + authorizePath,
		"token_endpoint":                                 s.issuer() + tokenPath,
		"registration_endpoint":                          s.issuer() + registerPath,
		"revocation_endpoint":                            s.issuer() + revokePath,
		"response_types_supported":                       responseTypes,
		"response_modes_supported":                       []oidc.ResponseMode{oidc.ResponseModeQuery},
		"grant_types_supported":                          append([]oidc.GrantType{oidc.GrantTypeTokenExchange}, grantTypes...),
		"code_challenge_methods_supported":               []oidc.CodeChallengeMethod{oidc.CodeChallengeMethodS256},
		"token_endpoint_auth_methods_supported":          authMethods,
		"revocation_endpoint_auth_methods_supported":     authMethods,
		"client_id_metadata_document_supported":          s.clients.documents != nil,
		"authorization_response_iss_parameter_supported": true,
	})
}

// WriteMCPProblem responds with an error of /mcp. If people can sign in, a 401 tells the client where.
func (s *Server) WriteMCPProblem(w http.ResponseWriter, r *http.Request, problem *api.Problem) {
	if problem.Status != http.StatusUnauthorized || !s.isEnabled() {
		router.WriteProblem(w, problem)
		return
	}
	challenge := `Bearer resource_metadata="` + s.issuer() + resourcePath + mcpPath + `"`
	if r.Header.Get("Authorization") != "" {
		challenge += `, error="invalid_token"` // RFC 6750 wants no error for a request that sent no token
	}
	w.Header().Set("WWW-Authenticate", challenge)
	router.WriteHeader(w, problem.Status, "application/problem+json")
	_ = json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true)) // it fails only if the caller has gone
}

func (s *Server) isEnabled() bool {
	if s.config.SignIn == nil {
		return false
	}
	current, err := s.config.Registry.Current()
	return err == nil && current.Policy.IdentityProvider(s.config.SignIn.Issuer()) != nil
}

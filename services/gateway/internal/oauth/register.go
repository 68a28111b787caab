package oauth

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/zitadel/oidc/v3/pkg/oidc"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// registrationLifetime is as good as forever. Few clients register again when their id is refused.
const registrationLifetime = 100 * 365 * 24 * time.Hour

// registered is the answer to a registration.
type registered struct {
	metadata
	IssuedAt int64  `json:"client_id_issued_at"`
	Secret   string `json:"client_secret,omitempty"`
	// SecretExpiresAt is 0, which means never, if there is a secret.
	SecretExpiresAt *int64              `json:"client_secret_expires_at,omitzero"`
	GrantTypes      []oidc.GrantType    `json:"grant_types"`
	ResponseTypes   []oidc.ResponseType `json:"response_types"`
}

func (s *Server) serveRegister(x *router.Exchange) error {
	const copies = 4
	body, err := x.ReadBody(maxMetadataBytes, func(body []byte) int { return copies * len(body) })
	if err != nil {
		return err
	}
	answer, err := s.clients.register(body, time.Now())
	if err != nil {
		refuseRegistration(x.Writer, err)
		return nil
	}
	return x.RespondJSON(answer)
}

// register seals a client's registration into its id (RFC 7591). Nothing is stored, so anyone may register.
func (c *clients) register(body []byte, now time.Time) (registered, error) {
	var asked metadata
	if json.Unmarshal(body, &asked) != nil {
		return registered{}, errors.New("the body must be a JSON object with a client's metadata")
	}
	kept, err := asked.registration()
	if err != nil {
		return registered{}, err
	}
	answer := registered{
		metadata: metadata{Name: kept.Name, RedirectURIs: kept.Redirects, AuthMethod: cmp.Or(asked.AuthMethod, oidc.AuthMethodBasic)},
		IssuedAt: now.Unix(), GrantTypes: grantTypes, ResponseTypes: responseTypes,
	}
	if !slices.Contains(authMethods, answer.AuthMethod) {
		return registered{}, errors.New("token_endpoint_auth_method must be none, client_secret_basic or client_secret_post")
	}
	if answer.AuthMethod != oidc.AuthMethodNone {
		answer.Secret = ident.New(ident.New("remit_cs_"))
		answer.SecretExpiresAt = new(int64)
		kept.SecretSHA256 = ident.HashSecret(answer.Secret)
	}
	answer.ClientID = registeredPrefix + c.registrations.Seal(kept, now.Add(registrationLifetime))
	return answer, nil
}

// refuseRegistration writes an error with the codes of RFC 7591.
func refuseRegistration(w http.ResponseWriter, err error) {
	code := "invalid_client_metadata"
	if errors.Is(err, errRedirect) {
		code = "invalid_redirect_uri"
	}
	router.WriteHeader(w, http.StatusBadRequest, router.MediaJSON)
	_ = json.MarshalWrite(w, map[string]string{"error": code, "error_description": err.Error()}) // it fails only if the caller has gone
}

package api

// The names that RFC 8693 gives to the grant of a token exchange, and to kinds of token. Whichever type a request
// states, its token must be a signed JWT.
//
//nolint:gosec // these are names, not credentials
const (
	GrantTokenExchange   = "urn:ietf:params:oauth:grant-type:token-exchange"
	TokenTypeJWT         = "urn:ietf:params:oauth:token-type:jwt"
	TokenTypeIDToken     = "urn:ietf:params:oauth:token-type:id_token"
	TokenTypeAccessToken = "urn:ietf:params:oauth:token-type:access_token"
)

// TokenExchange asks for a short-lived key in exchange for an identity provider's token. It is sent as a form.
type TokenExchange struct {
	// GrantType is urn:ietf:params:oauth:grant-type:token-exchange.
	GrantType string `json:"grant_type"`
	// SubjectToken is the JWT of the workload or the person whom the key is for.
	SubjectToken string `json:"subject_token"`
	// SubjectTokenType is urn:ietf:params:oauth:token-type: followed by jwt, id_token or access_token.
	SubjectTokenType string `json:"subject_token_type"`
	// ActorToken is the JWT of a workload that acts for the subject, who must then be a person.
	ActorToken string `json:"actor_token,omitempty"`
	// ActorTokenType is required with ActorToken, and has the same values as SubjectTokenType.
	ActorTokenType string `json:"actor_token_type,omitempty"`
}

// AccessToken is the answer to a TokenExchange.
type AccessToken struct {
	// AccessToken is a key's secret.
	AccessToken string `json:"access_token"`
	// IssuedTokenType is urn:ietf:params:oauth:token-type:access_token.
	IssuedTokenType string `json:"issued_token_type,omitempty"`
	// TokenType is Bearer.
	TokenType string `json:"token_type"`
	// ExpiresIn is how many seconds the secret lasts.
	ExpiresIn int64 `json:"expires_in"`
}

// OAuthError is how the routes under /oauth refuse a request, in the format of RFC 6749.
type OAuthError struct {
	// Code is invalid_request for a token that is refused, and temporarily_unavailable if the request should be retried.
	Code string `json:"error"`
	// Description explains the error to a person.
	Description string `json:"error_description,omitempty"`
}

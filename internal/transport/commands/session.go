package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/identity"
)

// The commands about the session of a person's OAuth client. They are sent without a key, and only once the gateway has
// opened a form, a code or a token that it sealed. A session that has ended gives api.CodeUnauthorized.
var (
	// OpenSession follows a person's consent. Its reply is when the first secret expires.
	OpenSession = define[SessionOpening, time.Time](events.Registry, "open_session", Quick)
	// ClaimSession takes the id of a session whose code is being redeemed. Its reply is when the first secret expires.
	ClaimSession = define[string, time.Time](events.Registry, "claim_session", Quick)
	// BeginRefresh asks for the turn to refresh a session, which one gateway has at a time.
	BeginRefresh = define[SessionToken, RefreshTurn](events.Registry, "begin_refresh", Quick)
	// FinishRefresh ends the turn. Its reply is when the new secret expires. It can be repeated.
	FinishRefresh = define[RefreshResult, time.Time](events.Registry, "finish_refresh", Quick)
	// EndSession ends a session, if it has not ended.
	EndSession = define[SessionEnd, struct{}](events.Registry, "end_session", Quick)
)

const (
	// SessionLifetime is how long a person's client can work before they must sign in again.
	//remit:limit Identity | duration | The life of a client's session | The person signs in again
	SessionLifetime = 30 * 24 * time.Hour
	// CodeLifetime is how long a client has to redeem its authorization code.
	//remit:limit Identity | duration | The time to redeem an authorization code | The person signs in again
	CodeLifetime = 2 * time.Minute
	// RefreshTurnTimeout is how long a gateway keeps the turn. It is longer than the provider is given to answer.
	RefreshTurnTimeout = 30 * time.Second
)

// SessionOpening is what a person has consented to.
type SessionOpening struct {
	SessionID string `json:"session_id"`
	// Client is for events.SessionOpened.
	Client string   `json:"client"`
	Issue  KeyIssue `json:"issue"`
	// SignedInAt is when the provider vouched for the person.
	SignedInAt time.Time `json:"signed_in_at"`
	// Tenant and Role are those that the person was shown.
	Tenant string `json:"tenant"`
	Role   string `json:"role"`
	// CanRefresh is set if the provider can be asked again. Otherwise the session ends with its first secret.
	CanRefresh bool `json:"can_refresh"`
}

// SessionToken names one of a session's refresh tokens.
type SessionToken struct {
	SessionID string `json:"session_id"`
	// Generation is 1 for the token that came with the first secret, and one more for each refresh since.
	Generation int `json:"generation"`
}

// RefreshTurn is the reply to BeginRefresh. If it is neither Granted nor Done, another gateway has the turn.
type RefreshTurn struct {
	// Granted means that the sender is to ask the provider, and then send FinishRefresh.
	Granted bool `json:"granted,omitempty"`
	// Done means that this token was refreshed a moment ago. The sender is to repeat that answer, whose secret lasts
	// until ExpiresAt.
	Done      bool      `json:"done,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// SealedProviderToken is from this token's last RefreshResult, if the registry still has that.
	SealedProviderToken string `json:"sealed_provider_token,omitempty"`
}

// RefreshResult is what the provider answered.
type RefreshResult struct {
	Token SessionToken `json:"token"`
	// Claims is nil if the provider gave no answer. The session then stays as it is.
	Claims       identity.Claims `json:"claims,omitzero"`
	SecretSHA256 string          `json:"secret_sha256"`
	// SealedProviderToken is the provider's newest refresh token, which the registry cannot read and never logs.
	SealedProviderToken string `json:"sealed_provider_token"`
}

// SessionEnd names a session by its id, or by the hash of one of its secrets.
type SessionEnd struct {
	SessionID    string `json:"session_id,omitempty"`
	SecretSHA256 string `json:"secret_sha256,omitempty"`
	// Refused is set if the provider no longer vouches for the person. Otherwise the client has signed out.
	Refused bool `json:"refused,omitempty"`
}

// ErrSessionEnded is the answer about a session that is unknown or has ended.
var ErrSessionEnded = api.CodeUnauthorized.Problemf("the session has ended; sign in again")

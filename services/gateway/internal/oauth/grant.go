package oauth

import (
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// refreshPrefix starts a refresh token, so that secret scanners can find one. The rest is a sealed grant.
const refreshPrefix = "remit_rt_"

// grant is the content of a refresh token. The client cannot read it.
type grant struct {
	// Seed is the session's random secret. Its id and access tokens are derived from it, so every gateway can repeat an
	// answer that none has stored.
	Seed       string `json:"s"`
	Generation int    `json:"g"`
	// Client is the digest of the id of the only client that can use the grant.
	Client   string       `json:"c"`
	Audience api.Audience `json:"a,omitempty"`
	Person   api.Subject  `json:"p"`
	// ProviderToken is the identity provider's refresh token, if it gave one.
	ProviderToken string `json:"t,omitempty"`
}

// code is the content of an authorization code.
type code struct {
	Grant grant `json:"g"`
	// RedirectURI is the hash of the address that the code was sent to.
	RedirectURI string `json:"r"`
	Challenge   string `json:"c"`
}

func (g grant) sessionID() string { return ident.Derive("ses_", g.Seed) }

func (g grant) token() commands.SessionToken {
	return commands.SessionToken{SessionID: g.sessionID(), Generation: g.Generation}
}

// accessToken returns the secret that comes with this generation's refresh token.
func (g grant) accessToken() string { return ident.DeriveSecret(g.Seed, strconv.Itoa(g.Generation)) }

func (g grant) next() grant {
	g.Generation++
	return g
}

// sealRefreshToken returns a token that opens for as long as any session lasts. The registry decides when this one ends.
func (s *Server) sealRefreshToken(given grant) string {
	return refreshPrefix + s.refreshTokens.Seal(given, time.Now().Add(commands.SessionLifetime))
}

func (s *Server) openRefreshToken(token string) (given grant, genuine bool) {
	sealed, hasPrefix := strings.CutPrefix(token, refreshPrefix)
	given, genuine = s.refreshTokens.Open(sealed, time.Now())
	return given, genuine && hasPrefix
}

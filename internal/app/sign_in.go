package app

import (
	"log/slog"
	"net"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway"
)

// configureSignIn lets people sign in through the gateway, if the settings name a provider and a safe address.
func (p *process) configureSignIn(edge *gateway.Config) {
	edge.SealKey = p.consoleKey
	edge.PublicURL = p.publicURL(edge.HTTP.Addr())
	edge.OAuthOffline = p.OAuthOffline
	switch {
	case p.OIDCIssuer == "":
	case !policy.IsSecureURL(edge.PublicURL):
		slog.Warn("MCP clients and remit login cannot sign in: set public_url to the gateway's https address")
	default:
		edge.SignIn = signin.Settings{Issuer: p.OIDCIssuer, ClientID: p.OIDCClientID, ClientSecret: p.secrets.Setting(&p.OIDCClientSecret)}
	}
}

// publicURL returns public_url or, under `remit up` on loopback, the address that it listens on. It never comes from a
// request's Host header, which the sender chooses.
func (p *process) publicURL(listening net.Addr) string {
	address, _ := listening.(*net.TCPAddr)
	if p.PublicURL == "" && !p.isOneService() && address != nil && address.IP.IsLoopback() {
		return p.baseURL(address.String())
	}
	return strings.TrimSuffix(p.PublicURL, "/")
}

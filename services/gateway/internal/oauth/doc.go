// Package oauth is the authorization server through which a person lets an MCP client, or `remit login`, act for them.
// It implements op.Server of github.com/zitadel/oidc, which parses requests, matches redirect addresses, checks PKCE and
// writes errors.
//
// A client finds the server (metadata.go) and is known by a built-in id, a sealed registration or a document at its own
// address (client.go, register.go, document.go). The person signs in at the company's provider (authorize.go) and
// consents (consent.go). The client then redeems its code and refreshes (token.go, refresh.go), until it signs out
// (revoke.go).
//
// The gateway stores nothing. Codes and refresh tokens are sealed (grant.go), and the registry keeps the count that
// makes each of them work once. An access token is a short-lived secret of the person's key.
package oauth

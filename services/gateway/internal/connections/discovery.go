package connections

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
)

const (
	// metadataLifetime is how long a server's metadata is kept.
	metadataLifetime = 5 * time.Minute
	// registrationLifetime is how long new connections share a client that this gateway has registered.
	registrationLifetime = time.Hour
	// maxDiscovered limits each cache. An entry that is dropped is only fetched again.
	maxDiscovered = 1000
)

// discovery caches by policy.Policy.ConnectionTarget, so nothing outlives a change of a server's entry.
type discovery struct {
	servers     *ttlcache.Map[string, *mcpauth.Server]
	clients     *ttlcache.Map[string, mcpauth.Client]
	registering *singleflight.Group
}

func newDiscovery() discovery {
	return discovery{
		servers:     ttlcache.New[string, *mcpauth.Server](metadataLifetime, maxDiscovered),
		clients:     ttlcache.New[string, mcpauth.Client](registrationLifetime, maxDiscovered),
		registering: new(singleflight.Group),
	}
}

func (d discovery) server(ctx context.Context, entry *policy.MCPServer, target string) (*mcpauth.Server, error) {
	if server, kept := d.servers.Get(target); kept {
		return server, nil
	}
	server, err := mcpauth.Discover(ctx, entry)
	if err == nil {
		d.servers.Put(target, server, 1)
	}
	return server, err
}

// client returns the client for a new connection. People who connect together share one registration.
func (d discovery) client(ctx context.Context, server *mcpauth.Server, credential string, own mcpauth.Addresses) (mcpauth.Client, error) {
	if credential != "" {
		return server.Identify(ctx, credential, own)
	}
	key := fmt.Sprintf("%q %q", server.Metadata.Issuer, own.Redirect)
	found, err, _ := d.registering.Do(key, func() (any, error) {
		if client, kept := d.clients.Get(key); kept {
			return client, nil
		}
		client, err := server.Identify(context.WithoutCancel(ctx), "", own)
		if err == nil {
			d.clients.Put(key, client, 1)
		}
		return client, err
	})
	client, _ := found.(mcpauth.Client)
	return client, err
}

func (m *Manager) addressesFor(serverID string) mcpauth.Addresses {
	base := m.SignIn.URL(pathOf(serverID))
	return mcpauth.Addresses{Redirect: base + "/callback", Document: base + "/client.json"}
}

// credentialOf returns the credential of the client that was registered by hand, or "" if the entry names none.
func (m *Manager) credentialOf(entry *policy.MCPServer) (string, error) {
	variable := entry.SecretVariableFor("")
	if variable == "" {
		return "", nil
	}
	credential := m.Getenv(variable)
	if credential == "" {
		return "", fmt.Errorf("%s is not set where Remit runs", variable)
	}
	return credential, nil
}

// Check checks for `remit doctor` that people can connect to a server. It reads metadata, and registers nothing.
func (m *Manager) Check(ctx context.Context, entry *policy.MCPServer) probe.Result {
	if m.SignIn == nil {
		return probe.Failure("Nobody can connect an account: %s.", NoSignIn).WithFix("Set up single sign-on.")
	}
	own := m.addressesFor(entry.ServerID)
	server, err := mcpauth.Discover(ctx, entry)
	if err == nil && entry.Credential == "" && !server.AcceptsUnregistered(own) {
		err = mcpauth.ErrNeedsCredential
	}
	if err != nil {
		return probe.Failure("Nobody can connect an account: %s.", err).
			WithFix("Correct its entry under mcp_servers. A client that you register needs the redirect URI %s.", own.Redirect)
	}
	return probe.OK("People can connect their accounts at %s. Its tools were not listed, which takes an account: remit mcp review %s does that.",
		probe.Host(server.Metadata.Issuer), entry.ServerID)
}

package edge

import (
	"context"

	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// NoTenant is the tenant that a request without a key is counted under. No real tenant can have this name.
const NoTenant = "?"

// Client sends commands to the services on behalf of keys, and keeps callers waiting while their intents are pending.
// It is safe for concurrent use.
type Client struct {
	bus      *bus.Bus
	registry *Registry
	limiter  tenantLimiter
	waiters  *waiters
	stopping <-chan struct{}
}

// NewClient returns a client. Closing stopping ends every wait for a pending intent. Its owner must call
// SubscribeReady and run WatchRegistry, which wake the callers that wait.
func NewClient(b *bus.Bus, registry *Registry, stopping <-chan struct{}) *Client {
	return &Client{bus: b, registry: registry, waiters: newWaiters(), stopping: stopping}
}

// SendRaw sends a command on behalf of a key, and returns the reply as JSON. Every error is an *api.Problem.
// The service that handles the command decides whether the key may do it. The key's id is "" on a public route.
func SendRaw[Input, Reply any](
	ctx context.Context, c *Client, keyID string, command bus.Command[commands.By[Input], Reply], input Input,
) ([]byte, error) {
	tenant := NoTenant
	if key := c.registry.key(keyID); key != nil {
		tenant = key.Tenant
	}
	slots, err := c.limiter.acquire(ctx, tenant, command.Name)
	if err != nil {
		return nil, err
	}
	defer slots.release()
	return command.Call(ctx, c.bus, commands.By[Input]{KeyID: keyID, Input: input})
}

// Send is SendRaw for a caller that needs the reply decoded.
func Send[Input, Reply any](
	ctx context.Context, c *Client, keyID string, command bus.Command[commands.By[Input], Reply], input Input,
) (Reply, error) {
	return command.Decode(SendRaw(ctx, c, keyID, command, input))
}

package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxAsking bounds the commands of one kind that a gateway has at the services for one tenant. So a tenant's flood waits
	// here, behind itself, and never more than this many stand before another tenant's.
	MaxAsking = 512
	// turnPatience is how long a command waits for a place among them.
	turnPatience = time.Second
	// nobody stands for the tenant of a request without a key. No tenant has such a name.
	nobody = "?"
)

var errTenantBusy = api.CodeOverloaded.Problemf("this tenant sends more than can be decided; retry shortly, with the same id if there is one")

// turns holds a channel of MaxAsking places for each tenant and command.
type turns struct{ places sync.Map }

func (t *turns) take(ctx context.Context, tenant, command string) (place <-chan struct{}, err error) {
	key := [2]string{tenant, command}
	known, found := t.places.Load(key)
	if !found {
		known, _ = t.places.LoadOrStore(key, make(chan struct{}, MaxAsking))
	}
	places, _ := known.(chan struct{})
	select {
	case places <- struct{}{}:
		return places, nil
	default:
	}
	select {
	case places <- struct{}{}:
		return places, nil
	case <-time.After(turnPatience):
	case <-ctx.Done():
	}
	return nil, errTenantBusy
}

func (g *gateway) tenantOf(keyID string) string {
	tenant := nobody
	_ = g.Peek(func(registry *catalog.Catalog, _ time.Time) error {
		if key := registry.Key(keyID); key != nil {
			tenant = key.Tenant
		}
		return nil
	})
	return tenant
}

// askRaw sends a command for a key, in its tenant's turn, and returns the reply's JSON.
func askRaw[Input, Reply any](ctx context.Context, g *gateway, keyID string, command bus.Command[commands.By[Input], Reply], input Input) ([]byte, error) {
	place, err := g.turns.take(ctx, g.tenantOf(keyID), command.Name)
	if err != nil {
		return nil, err
	}
	defer func() { <-place }()
	return command.Call(ctx, g.Bus, commands.By[Input]{KeyID: keyID, Input: input})
}

func ask[Input, Reply any](ctx context.Context, g *gateway, keyID string, command bus.Command[commands.By[Input], Reply], input Input) (Reply, error) {
	return command.Decode(askRaw(ctx, g, keyID, command, input))
}

func call[Input, Reply any](g *gateway, x *exchange, command bus.Command[commands.By[Input], Reply], input Input) (Reply, error) {
	return ask(x.Context(), g, x.keyID, command, input)
}

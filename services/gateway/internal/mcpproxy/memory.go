package mcpproxy

import (
	"context"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// messageMemory estimates the memory of handling a message to /mcp. The SDK decodes each message several times.
func messageMemory(body []byte) int {
	const overhead, copies = 16 << 10, 4
	return overhead + copies*len(body) + arguments.Memory(body)
}

// listMemory estimates the memory of a list with so many definitions. Each is parsed, to adapt it to the client.
func listMemory(definitions int) int {
	const definitionMemory = 16 << 10
	return min(definitionMemory*definitions, router.MaxResponseMemory)
}

// responseMemory is the part of a request's claim that covers a tool's response.
type responseMemory struct {
	claim   *fair.Claim
	claimed int
}

// claimMax claims the memory of the largest possible response, once a response turns out to be large. It waits for as
// long as the context allows, because the call has run and giving up would lose its result. It claims everything in one
// step, so that half-read responses do not wait for each other's memory.
func (m *responseMemory) claimMax(ctx context.Context) error {
	const maxMemory = router.ResponseCopies * maxResponseBytes
	if err := m.claim.Await(ctx, fair.Working, maxMemory-m.claimed); err != nil {
		return err
	}
	m.claimed = maxMemory
	return nil
}

// resize sets the claim to what a response of this size takes. That is kept until the request ends.
func (m *responseMemory) resize(size int) {
	needed := router.ResponseCopies * size
	m.claim.Add(needed - m.claimed)
	m.claimed = needed
}

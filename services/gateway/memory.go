package gateway

import (
	"bytes"
	"context"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// This file estimates the memory that each kind of request takes, in the gateway and in the services that it asks.

const (
	// maxArgumentsMemory is above arguments.Memory of any text of edge.MaxBodyBytes.
	maxArgumentsMemory = 100 << 20
	// definitionMemory is that of one item of a list over MCP, which is parsed to be fitted to its client.
	definitionMemory = 16 << 10
)

// signedMemory is for a webhook, which is passed on unparsed until its signature has been checked.
func signedMemory(body []byte) int { return 6 * len(body) }

// hookMemory counts no more values than arguments can have, since the rest of a hook is skipped.
func hookMemory(body []byte) int {
	return 3*len(body) + min(arguments.Memory(body), maxArgumentsMemory)
}

// mcpMemory is for the SDK, which decodes a message several times.
func mcpMemory(body []byte) int {
	const exchangeMemory = 16 << 10
	return exchangeMemory + 4*len(body) + arguments.Memory(body)
}

// policyMemory counts the marks that come with a node of YAML or JSON.
func policyMemory(body []byte) int {
	const copies, nodeMemory = 8, 700
	nodes := 0
	for _, mark := range []string{",", ":", "]", "}", "\n", "- ", "? "} {
		nodes += bytes.Count(body, []byte(mark))
	}
	return copies*len(body) + nodeMemory*nodes
}

// toolAnswer claims the memory of a tool's answer.
type toolAnswer struct {
	claim   *fair.Claim
	claimed int
}

// claimLargest waits for room for the largest answer, since the call has run and refusing would lose its result.
// Claiming all at once keeps half-read answers from waiting for each other.
func (a *toolAnswer) claimLargest(ctx context.Context) error {
	const largest = router.ResponseCopies * MaxToolResponseBytes
	err := a.claim.Await(ctx, fair.Working, largest-a.claimed)
	if err == nil {
		a.claimed = largest
	}
	return err
}

// settle keeps what an answer of this size takes, until the request ends.
func (a *toolAnswer) settle(size int) {
	a.claim.Add(router.ResponseCopies*size - a.claimed)
	a.claimed = router.ResponseCopies * size
}

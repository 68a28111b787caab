package gateway

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// This file estimates the memory that each kind of request takes, in the gateway and in the services that it asks.

const (
	// maxArgumentsMemory is above arguments.Memory of any text of MaxBodyBytes.
	maxArgumentsMemory = 100 << 20
	// rowMemory is that of one item of a list, from its service to its answer.
	rowMemory = 2 << 10
	// definitionMemory is that of one item of a list over MCP, which is parsed to be fitted to its client.
	definitionMemory = 16 << 10
	// largeAnswerMemory is claimed ahead for an answer that has no pages, and can have tens of MiB.
	largeAnswerMemory = 96 << 20
	// answerCopies is how often a tool's answer is in memory at once: as read, redacted, repaired and encoded.
	answerCopies = 5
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

// modelCallMemory counts the body as it came and as it is sent, an index of its values, and the buffers of the provider's connection.
func modelCallMemory(body []byte) int {
	const valueMemory, providerMemory = 128, 64 << 10
	shape := arguments.ShapeOf(body)
	return providerMemory + 2*len(body) + valueMemory*min(shape.Objects+shape.Elements, modelapi.MaxValues)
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

// claimAnswer waits for the memory that the route's answer may take. Once an answer is made, it is too late to refuse the request.
func (x *exchange) claimAnswer() error {
	size := x.route.answerMemory
	if slices.Contains(x.route.Query, "limit") {
		rows, _ := strconv.Atoi(x.query.Get("limit")) // the route refuses a bad one
		size += rowMemory * min(cmp.Or(max(rows, 0), api.DefaultPageSize), cmp.Or(x.route.maxRows, api.MaxPageSize))
	}
	if size == 0 {
		return nil
	}
	return x.claim.Grow(x.Context(), fair.Working, min(size, largeAnswerMemory))
}

// toolAnswer claims the memory of a tool's answer.
type toolAnswer struct {
	claim   *fair.Claim
	claimed int
}

// claimLargest waits for room for the largest answer, since the call has run and refusing would lose its result.
// Claiming all at once keeps half-read answers from waiting for each other.
func (a *toolAnswer) claimLargest(ctx context.Context) error {
	const largest = answerCopies * MaxToolResponseBytes
	err := a.claim.Await(ctx, fair.Working, largest-a.claimed)
	if err == nil {
		a.claimed = largest
	}
	return err
}

// settle keeps what an answer of this size takes, until the request ends.
func (a *toolAnswer) settle(size int) {
	a.claim.Add(answerCopies*size - a.claimed)
	a.claimed = answerCopies * size
}

package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// waitingInterval is how often a waiting client gets a progress notification, which keeps some clients from timing out.
const waitingInterval = 10 * time.Second

// waitingStep is the progress that each such notification adds. It is small so that the tool's own progress exceeds it.
const waitingStep = 0.001

// Caller implements mcpclient.Caller for the client of one call. In the modern revision, a call can span several
// requests.
type Caller struct {
	capabilities map[string]any
	// modernCall is nil for a legacy client, which is sent its questions on its session.
	modernCall *modernCall

	mu sync.Mutex
	// These belong to the request that the client is now waiting on.
	ctx           context.Context
	session       *mcp.ServerSession
	progressToken any
	// waited is the progress that Waiting has reported.
	waited float64
}

//nolint:staticcheck // clients still have sampling and roots
func capabilitiesOf(sent sdkRequest) map[string]any {
	capabilities := map[string]any{}
	if declared := sent.ClientCapabilities(); declared != nil {
		if declared.Elicitation != nil {
			capabilities["elicitation"] = declared.Elicitation
		}
		if declared.Sampling != nil {
			capabilities["sampling"] = declared.Sampling
		}
		if declared.RootsV2 != nil {
			capabilities["roots"] = declared.RootsV2
		}
	}
	return capabilities
}

// attach directs later notifications and questions to the given request.
func (c *Caller) attach(ctx context.Context, sent sdkRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, _ = sent.GetSession().(*mcp.ServerSession)
	c.ctx = ctx
	c.progressToken = sent.GetParams().GetMeta()["progressToken"]
	c.waited = 0
}

// Capabilities implements mcpclient.Caller.
func (c *Caller) Capabilities() map[string]any { return c.capabilities }

// OpensLinks reports whether the client supports elicitation in URL mode.
func (c *Caller) OpensLinks() bool {
	elicitation, _ := c.capabilities["elicitation"].(*mcp.ElicitationCapabilities)
	return elicitation != nil && elicitation.URL != nil
}

// Notify implements mcpclient.Caller. It drops a notification that is malformed, that the client has not asked for, or that
// can no longer be delivered.
func (c *Caller) Notify(method string, params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch method {
	case mcpclient.Log:
		c.forwardLog(params)
	case mcpclient.Progress:
		var progress mcp.ProgressNotificationParams
		err := jsonv2.Unmarshal(params, &progress, sdkJSON)
		if err == nil && (c.waited == 0 || progress.Progress > c.waited) { // MCP requires progress to increase.
			c.sendProgress(&progress)
		}
	}
}

//nolint:staticcheck // servers still log
func (c *Caller) forwardLog(params json.RawMessage) {
	var line struct {
		Level  mcp.LoggingLevel
		Logger string
		Data   json.RawMessage
	}
	if jsonv2.Unmarshal(params, &line, sdkJSON) == nil {
		_ = c.session.Log(c.ctx, &mcp.LoggingMessageParams{Level: line.Level, Logger: line.Logger, Data: line.Data})
	}
}

// sendProgress sends a notification under the client's own token, if it gave one. c.mu must be held.
func (c *Caller) sendProgress(params *mcp.ProgressNotificationParams) {
	if c.progressToken != nil {
		params.ProgressToken = c.progressToken
		_ = c.session.NotifyProgress(c.ctx, params)
	}
}

// Waiting tells the client why its call is pending, at once and then at every waitingInterval, until the context ends.
func (c *Caller) Waiting(ctx context.Context, message string) {
	ticks := time.Tick(waitingInterval)
	for {
		c.mu.Lock()
		if ctx.Err() == nil {
			c.waited += waitingStep
			c.sendProgress(&mcp.ProgressNotificationParams{Progress: c.waited, Message: message})
		}
		c.mu.Unlock()
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// Ask implements mcpclient.Caller.
func (c *Caller) Ask(ctx context.Context, questions map[string]mcpclient.Question) (map[string]json.RawMessage, error) {
	for _, question := range questions {
		if needed := mcpclient.CapabilityFor[question.Method]; c.capabilities[needed] == nil {
			return nil, fmt.Errorf("the client does not support %s", needed)
		}
	}
	if c.modernCall != nil {
		return c.modernCall.ask(ctx, questions)
	}
	askCtx, cancel := context.WithCancel(c.ctx) // The request's context tells the SDK which stream to ask on.
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	answers := map[string]json.RawMessage{}
	for name, question := range questions {
		answer, err := c.askOnSession(askCtx, question)
		if err == nil {
			answers[name], err = jsonv2.Marshal(answer, sdkJSON)
		}
		if err != nil {
			return nil, errors.New(err.Error()) // Unwrapped, the client's JSON-RPC error cannot be mistaken for the server's.
		}
	}
	return answers, nil
}

//nolint:staticcheck // servers still ask for sampling and roots
func (c *Caller) askOnSession(ctx context.Context, question mcpclient.Question) (any, error) {
	switch mcpclient.CapabilityFor[question.Method] {
	case "elicitation":
		return decodeAndAsk(ctx, question.Params, c.session.Elicit)
	case "sampling":
		return decodeAndAsk(ctx, question.Params, c.session.CreateMessageWithTools)
	default:
		return c.session.ListRoots(ctx, nil)
	}
}

func decodeAndAsk[Params, Answer any](
	ctx context.Context, raw json.RawMessage, ask func(context.Context, *Params) (Answer, error),
) (any, error) {
	params := new(Params)
	if err := jsonv2.Unmarshal(raw, params, sdkJSON); err != nil {
		return nil, err
	}
	return ask(ctx, params)
}

package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// waitingInterval is how often a client that waits is told so, which keeps some from giving up.
const waitingInterval = 10 * time.Second

// Caller is the client of one call, as an mcpclient.Caller. In the modern revision that call can span several requests.
type Caller struct {
	capabilities map[string]any
	// flight is nil in the older revisions, where the client is asked on its session.
	flight *flight

	mu sync.Mutex
	// These belong to the request that the client is waiting on.
	ctx     context.Context
	session *mcp.ServerSession
	token   any
	// waited is the progress that has been made up while the call was held.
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

func (c *Caller) attach(ctx context.Context, sent sdkRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, _ = sent.GetSession().(*mcp.ServerSession)
	c.ctx, c.token, c.waited = ctx, sent.GetParams().GetMeta()["progressToken"], 0
}

// Capabilities is as mcpclient.Caller says.
func (c *Caller) Capabilities() map[string]any { return c.capabilities }

// Notify drops what the client has not asked for, or cannot be sent any more.
func (c *Caller) Notify(method string, params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var progress mcp.ProgressNotificationParams
	var line struct {
		Level  mcp.LoggingLevel //nolint:staticcheck // servers still log
		Logger string
		Data   json.RawMessage
	}
	switch {
	case method == mcpclient.Log && json.Unmarshal(params, &line) == nil:
		_ = c.session.Log(c.ctx, &mcp.LoggingMessageParams{Level: line.Level, Logger: line.Logger, Data: line.Data}) //nolint:staticcheck // servers still log
	case method == mcpclient.Progress && json.Unmarshal(params, &progress) == nil && (c.waited == 0 || progress.Progress > c.waited): // it must rise
		c.progress(&progress)
	}
}

func (c *Caller) progress(params *mcp.ProgressNotificationParams) {
	if params.ProgressToken = c.token; c.token != nil {
		_ = c.session.NotifyProgress(c.ctx, params)
	}
}

// Waiting tells the client, again and again until the context ends, why its call is held.
func (c *Caller) Waiting(ctx context.Context, message string) {
	for ticks := time.Tick(waitingInterval); ; {
		c.mu.Lock()
		if ctx.Err() == nil {
			c.waited += 0.001 // so little that the tool's own progress is above it
			c.progress(&mcp.ProgressNotificationParams{Progress: c.waited, Message: message})
		}
		c.mu.Unlock()
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// Ask is as mcpclient.Caller says.
func (c *Caller) Ask(ctx context.Context, questions map[string]mcpclient.Question) (map[string]json.RawMessage, error) {
	for _, question := range questions {
		if needed := mcpclient.CapabilityFor[question.Method]; c.capabilities[needed] == nil {
			return nil, fmt.Errorf("the client does not support %s", needed)
		}
	}
	if c.flight != nil {
		return c.flight.ask(ctx, questions)
	}
	asking, cancel := context.WithCancel(c.ctx) // which tells the SDK whose stream to ask on
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	answers := map[string]json.RawMessage{}
	for name, question := range questions {
		answer, err := c.askOnSession(asking, question)
		if err == nil {
			answers[name], err = json.Marshal(answer)
		}
		if err != nil {
			return nil, errors.New(err.Error()) // the client's error is not the server's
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

func decodeAndAsk[Params, Answer any](ctx context.Context, raw json.RawMessage, ask func(context.Context, *Params) (Answer, error)) (any, error) {
	params := new(Params)
	if err := json.Unmarshal(raw, params); err != nil {
		return nil, err
	}
	return ask(ctx, params)
}

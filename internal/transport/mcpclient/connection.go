package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

const (
	// MaxRounds limits the round trips of one call, and so how often a server can come back with questions.
	//remit:limit MCP and hooks | count | Rounds of an MCP server's questions in one call
	MaxRounds = 20
	// notifyTimeout limits the time to send a message that gets no response.
	notifyTimeout = 5 * time.Second
	// The wait before listening for changes again doubles from minWatchDelay up to maxWatchDelay.
	minWatchDelay = time.Second
	maxWatchDelay = 5 * time.Minute
)

// messageHandler receives a server's requests and notifications.
type messageHandler func(*jsonrpc.Request)

// transport carries messages to and from one server. httpTransport and process implement it.
type transport interface {
	// roundTrip sends a request and returns its result. Meanwhile it passes the server's messages about that request to
	// onMessage. For beforeLarge, see Call.BeforeLarge.
	roundTrip(
		ctx context.Context, request *jsonrpc.Request, header http.Header, onMessage messageHandler, beforeLarge func() error,
	) (json.RawMessage, error)
	// send sends a notification or a response.
	send(ctx context.Context, message jsonrpc.Message, header http.Header) error
	// listen passes the messages that belong to no request to onMessage, until the context or the stream ends.
	listen(ctx context.Context, header http.Header, onMessage messageHandler)
	// isBroken reports whether the transport has failed for good.
	isBroken() bool
	close()
}

// connection is a transport on which a revision of MCP has been agreed. It is safe for concurrent use.
type connection struct {
	transport
	serverInfo
	config *Config
	// lastID is the id of the last request.
	lastID atomic.Int64
	lists  listCache

	// lifetime is cancelled when the connection is closed.
	lifetime context.Context
	cancel   context.CancelFunc
}

func (c *connection) isModern() bool { return c.Revision >= ModernRevision }

// do makes a call. A modern server may return questions in place of a result; do then gets the caller's answers, and
// repeats the request with them.
func (c *connection) do(ctx context.Context, call *Call) (json.RawMessage, error) {
	params := map[string]any{}
	maps.Copy(params, call.Params)
	if !c.isModern() {
		delete(params, "inputResponses") // The legacy revisions have no such parameter.
	}
	for round := range MaxRounds {
		result, err := c.request(ctx, call, params)
		if round > 0 && errors.Is(err, ErrNotRun) { // An earlier round did run, so the error must not wrap ErrNotRun.
			return nil, fmt.Errorf("%w: it broke off after its questions: %s", ErrUnusable, err.Error())
		}
		if err != nil || !c.isModern() {
			return result, err
		}
		members := loosejson.Members(result)
		switch loosejson.Text(members["resultType"]) {
		case "", "complete":
			return result, nil
		case "input_required":
		default:
			return nil, fmt.Errorf("%w: its resultType is not known", ErrUnusable)
		}
		var interim struct {
			InputRequests map[string]Question `json:"inputRequests"`
			RequestState  *string             `json:"requestState"`
		}
		if jsonv2.Unmarshal(result, &interim) != nil {
			return nil, fmt.Errorf("%w: its questions are malformed", ErrUnusable)
		}
		answers, err := c.ask(ctx, call, interim.InputRequests)
		if err != nil {
			return nil, fmt.Errorf("%w: it has questions, and %w", ErrUnusable, err)
		}
		params["inputResponses"] = answers
		params["requestState"] = interim.RequestState
		if interim.RequestState == nil {
			delete(params, "requestState")
		}
	}
	return nil, fmt.Errorf("%w: it still has questions after %d rounds", ErrUnusable, MaxRounds)
}

// ask forwards a server's questions to the caller, if the policy lets this server ask them.
func (c *connection) ask(ctx context.Context, call *Call, questions map[string]Question) (map[string]json.RawMessage, error) {
	redacted := make(map[string]Question, len(questions))
	for name, question := range questions {
		if !slices.Contains(c.config.MayAsk, CapabilityFor[question.Method]) {
			return nil, errors.New("its may_ask in the policy does not allow that")
		}
		if call.Caller == nil {
			return nil, errors.New("this caller cannot be asked")
		}
		params, ok := c.config.redactJSON(question.Params)
		if !ok {
			return nil, errors.New("a secret cannot be removed from the question")
		}
		redacted[name] = Question{question.Method, params}
	}
	if len(questions) == 0 {
		return nil, nil
	}
	return call.Caller.Ask(ctx, redacted)
}

// request makes one round trip. It sets the _meta of params.
func (c *connection) request(ctx context.Context, call *Call, params map[string]any) (json.RawMessage, error) {
	number := c.lastID.Add(1)
	id, _ := jsonrpc.MakeID(float64(number))
	header := c.header()
	meta := c.meta(call)
	maps.Copy(header, call.Header)
	if call.Caller != nil {
		meta["progressToken"] = number // The caller's own token could collide with another caller's.
	}
	if c.isModern() {
		mirrorRequest(header, call.Method, params)
	}
	params["_meta"] = meta
	if len(meta) == 0 {
		delete(params, "_meta")
	}
	request := &jsonrpc.Request{ID: id, Method: call.Method, Params: encode(params)}
	onMessage := func(message *jsonrpc.Request) { c.handleMessage(ctx, call, message) }
	result, err := c.roundTrip(ctx, request, header, onMessage, call.BeforeLarge)
	// A modern HTTP server takes the closing of the stream as a cancellation. Any other has to be notified.
	if err != nil && ctx.Err() != nil && (!c.isModern() || c.config.Command != nil) {
		go c.sendBestEffort(&jsonrpc.Request{Method: "notifications/cancelled", Params: encode(map[string]any{"requestId": number})})
	}
	return result, err
}

func (c *connection) header() http.Header {
	if c.Revision == "" {
		return http.Header{}
	}
	return http.Header{"Mcp-Protocol-Version": {c.Revision}}
}

// meta returns a request's _meta. In the modern revision, it carries what the handshake used to.
func (c *connection) meta(call *Call) map[string]any {
	meta := map[string]any{}
	if call.Traceparent != "" {
		meta["traceparent"] = call.Traceparent
	}
	if !c.isModern() {
		return meta
	}
	capabilities := map[string]any{}
	if call.Caller != nil {
		meta[mcp.MetaKeyLogLevel] = "debug" //nolint:staticcheck // servers still log
		for name, capability := range call.Caller.Capabilities() {
			if slices.Contains(c.config.MayAsk, name) {
				capabilities[name] = capability
			}
		}
	}
	meta[mcp.MetaKeyProtocolVersion] = c.Revision
	meta[mcp.MetaKeyClientInfo] = Self
	meta[mcp.MetaKeyClientCapabilities] = capabilities
	return meta
}

// handleMessage handles a request or a notification that the server sends during a call.
func (c *connection) handleMessage(ctx context.Context, call *Call, message *jsonrpc.Request) {
	switch {
	case message.IsCall():
		go func() { c.sendBestEffort(c.answer(ctx, call, message)) }()
	case strings.HasSuffix(message.Method, "/list_changed"):
		c.lists.invalidate()
		c.config.OnChange()
	case call.Caller != nil && (message.Method == Progress || message.Method == Log):
		if params, ok := c.config.redactJSON(message.Params); ok {
			call.Caller.Notify(message.Method, params)
		}
	}
}

// answer returns the response to a request from the server.
func (c *connection) answer(ctx context.Context, call *Call, request *jsonrpc.Request) *jsonrpc.Response {
	if request.Method == "ping" {
		return &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")}
	}
	const name = "question"
	answers, err := c.ask(ctx, call, map[string]Question{name: {request.Method, request.Params}})
	if err == nil && answers[name] == nil {
		err = errors.New("the caller gave no answer")
	}
	if err != nil {
		failure := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Remit cannot pass this on: " + err.Error()}
		return &jsonrpc.Response{ID: request.ID, Error: failure}
	}
	return &jsonrpc.Response{ID: request.ID, Result: answers[name]}
}

// sendBestEffort sends a message and ignores a failure, which will show in the call that the message is about.
func (c *connection) sendBestEffort(message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(c.lifetime, notifyTimeout)
	defer cancel()
	_ = c.send(ctx, message, c.header())
}

// watch listens for changes to the server's lists until the connection is closed. When the stream ends, the server may
// have restarted with other definitions, so the cached lists are invalidated.
func (c *connection) watch() {
	for delay := minWatchDelay; ; delay = min(2*delay, maxWatchDelay) {
		started := time.Now()
		if c.isModern() {
			wanted := map[string]bool{"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true}
			_, _ = c.do(c.lifetime, &Call{Method: "subscriptions/listen", Params: map[string]any{"notifications": wanted}})
		} else {
			c.listen(c.lifetime, c.header(), func(message *jsonrpc.Request) { c.handleMessage(c.lifetime, new(Call), message) })
		}
		c.lists.invalidate()
		if time.Since(started) > delay {
			delay = minWatchDelay
		}
		select {
		case <-time.After(delay):
		case <-c.lifetime.Done():
			return
		}
	}
}

// resultOf returns a response's result, which must be an object, or its error. An error about the revision or the
// headers means that the server did not process the call, and that a new handshake may help.
func resultOf(response *jsonrpc.Response) (json.RawMessage, error) {
	rpcErr, isRPCErr := errors.AsType[*jsonrpc.Error](response.Error)
	switch {
	case isRPCErr && (rpcErr.Code == mcp.CodeUnsupportedProtocolVersion || rpcErr.Code == mcp.CodeHeaderMismatch):
		return nil, fmt.Errorf("%w: %.200s", errConnectionLost, rpcErr.Message)
	case isRPCErr:
		return nil, rpcErr
	case response.Error != nil:
		return nil, response.Error
	case len(response.Result) == 0 || response.Result[0] != '{':
		return nil, fmt.Errorf("%w: it is not an object", ErrUnusable)
	default:
		return response.Result, nil
	}
}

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
	// MaxRounds bounds how often a server may come back with questions in one call.
	MaxRounds = 20
	// noticePatience bounds the sending of a message that has no answer.
	noticePatience = 5 * time.Second
)

// transport carries messages to one server.
type transport interface {
	// exchange sends a request, and returns its result. It gives hear the server's messages that belong to the request.
	exchange(ctx context.Context, request *jsonrpc.Request, header http.Header, hear func(*jsonrpc.Request), beforeLarge func() error) (json.RawMessage, error)
	send(ctx context.Context, message jsonrpc.Message, header http.Header) error
	// listen gives hear the messages that belong to no request, for as long as it can.
	listen(ctx context.Context, header http.Header, hear func(*jsonrpc.Request))
	// isBroken is true once nothing more can be sent.
	isBroken() bool
	close()
}

// link is a transport on which a revision has been agreed.
type link struct {
	transport
	config *Config
	hello
	lastID atomic.Int64
	lists  lists

	// life ends with the link.
	life context.Context
	end  context.CancelFunc
}

func (l *link) isModern() bool { return l.Revision >= ModernRevision }

// do makes a call, and goes on with it for as long as the server answers with questions.
func (l *link) do(ctx context.Context, call *Call) (json.RawMessage, error) {
	params := map[string]any{}
	maps.Copy(params, call.Params)
	if !l.isModern() {
		delete(params, "inputResponses") // the older revisions have no such parameter
	}
	for round := range MaxRounds {
		result, err := l.request(ctx, call, params)
		if round > 0 && errors.Is(err, ErrNotRun) {
			return nil, fmt.Errorf("%w: it broke off after its questions: %s", ErrUnusable, err.Error())
		} else if err != nil || !l.isModern() {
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
		answers, err := l.ask(ctx, call, interim.InputRequests)
		if err != nil {
			return nil, fmt.Errorf("%w: it has questions, and %w", ErrUnusable, err)
		}
		if params["inputResponses"], params["requestState"] = answers, interim.RequestState; interim.RequestState == nil {
			delete(params, "requestState")
		}
	}
	return nil, fmt.Errorf("%w: it still has questions after %d rounds", ErrUnusable, MaxRounds)
}

func (l *link) ask(ctx context.Context, call *Call, questions map[string]Question) (map[string]json.RawMessage, error) {
	for _, question := range questions {
		if !slices.Contains(l.config.MayAsk, CapabilityFor[question.Method]) {
			return nil, errors.New("its may_ask in the policy does not allow that")
		} else if call.Caller == nil {
			return nil, errors.New("this caller cannot be asked")
		}
	}
	if len(questions) == 0 {
		return nil, nil
	}
	return call.Caller.Ask(ctx, questions)
}

func (l *link) request(ctx context.Context, call *Call, params map[string]any) (json.RawMessage, error) {
	number := l.lastID.Add(1)
	id, _ := jsonrpc.MakeID(float64(number))
	header, meta := l.header(), l.meta(call)
	maps.Copy(header, call.Header)
	if call.Caller != nil {
		meta["progressToken"] = number // the caller's own could be another caller's too
	}
	if l.isModern() {
		mirror(header, call.Method, params)
	}
	if params["_meta"] = meta; len(meta) == 0 {
		delete(params, "_meta")
	}
	result, err := l.exchange(ctx, &jsonrpc.Request{ID: id, Method: call.Method, Params: encode(params)}, header,
		func(message *jsonrpc.Request) { l.hear(ctx, call, message) }, call.BeforeLarge)
	if err != nil && ctx.Err() != nil && (!l.isModern() || l.config.Command != nil) { // otherwise its stream's end says it
		go l.tell(&jsonrpc.Request{Method: "notifications/cancelled", Params: encode(map[string]any{"requestId": number})})
	}
	return result, err
}

func (l *link) header() http.Header {
	if l.Revision == "" {
		return http.Header{}
	}
	return http.Header{"Mcp-Protocol-Version": {l.Revision}}
}

func (l *link) meta(call *Call) map[string]any {
	meta := map[string]any{}
	if call.Traceparent != "" {
		meta["traceparent"] = call.Traceparent
	}
	if !l.isModern() {
		return meta
	}
	capabilities := map[string]any{}
	if call.Caller != nil {
		meta[mcp.MetaKeyLogLevel] = "debug" //nolint:staticcheck // servers still log
		for name, capability := range call.Caller.Capabilities() {
			if slices.Contains(l.config.MayAsk, name) {
				capabilities[name] = capability
			}
		}
	}
	meta[mcp.MetaKeyProtocolVersion], meta[mcp.MetaKeyClientInfo], meta[mcp.MetaKeyClientCapabilities] = l.Revision, Self, capabilities
	return meta
}

// hear takes a server's message during a call.
func (l *link) hear(ctx context.Context, call *Call, message *jsonrpc.Request) {
	switch {
	case message.IsCall():
		go func() { l.tell(l.answer(ctx, call, message)) }()
	case strings.HasSuffix(message.Method, "/list_changed"):
		l.lists.outdate()
		l.config.OnChange()
	case call.Caller != nil && (message.Method == Progress || message.Method == Log):
		call.Caller.Notify(message.Method, message.Params)
	}
}

func (l *link) answer(ctx context.Context, call *Call, request *jsonrpc.Request) *jsonrpc.Response {
	if request.Method == "ping" {
		return &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")}
	}
	const name = "question"
	answers, err := l.ask(ctx, call, map[string]Question{name: {request.Method, request.Params}})
	if err == nil && answers[name] == nil {
		err = errors.New("the caller gave no answer")
	}
	if err != nil {
		return &jsonrpc.Response{ID: request.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Remit cannot pass this on: " + err.Error()}}
	}
	return &jsonrpc.Response{ID: request.ID, Result: answers[name]}
}

// tell does not mind a failure, which the call that it concerns will show.
func (l *link) tell(message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(l.life, noticePatience)
	defer cancel()
	_ = l.send(ctx, message, l.header())
}

// watch hears of changes until the link ends. A stream that ends may mean a restart, so it outdates the lists.
func (l *link) watch() {
	const shortest, longest = time.Second, 5 * time.Minute
	for pause := shortest; ; pause = min(2*pause, longest) {
		started := time.Now()
		if l.isModern() {
			wanted := map[string]bool{"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true}
			_, _ = l.do(l.life, &Call{Method: "subscriptions/listen", Params: map[string]any{"notifications": wanted}})
		} else {
			l.listen(l.life, l.header(), func(message *jsonrpc.Request) { l.hear(l.life, new(Call), message) })
		}
		if l.lists.outdate(); time.Since(started) > pause {
			pause = shortest
		}
		select {
		case <-time.After(pause):
		case <-l.life.Done():
			return
		}
	}
}

// resultOf returns a response's result, which must be an object, or its error.
func resultOf(response *jsonrpc.Response) (json.RawMessage, error) {
	refusal, refused := errors.AsType[*jsonrpc.Error](response.Error)
	switch {
	case refused && (refusal.Code == mcp.CodeUnsupportedProtocolVersion || refusal.Code == mcp.CodeHeaderMismatch):
		return nil, fmt.Errorf("%w: %.200s", errLinkLost, refusal.Message)
	case refused:
		return nil, refusal
	case response.Error != nil:
		return nil, response.Error
	case len(response.Result) == 0 || response.Result[0] != '{':
		return nil, fmt.Errorf("%w: it is no object", ErrUnusable)
	default:
		return response.Result, nil
	}
}

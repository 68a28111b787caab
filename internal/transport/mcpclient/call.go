package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxMessageBytes limits one JSON-RPC message.
//
//remit:limit MCP and hooks | bytes | A tool's answer
const MaxMessageBytes = 16 << 20

// These errors tell the caller whether a failed call ran. If the error is neither of them, and is not a *jsonrpc.Error
// from the server, the call may or may not have run.
var (
	// ErrNotRun marks a call that was never sent, or that the server rejected without processing it.
	ErrNotRun = errors.New("it was not run")
	// ErrUnusable marks a call that the server accepted, but whose response cannot be forwarded.
	ErrUnusable = errors.New("the server's answer cannot be used")

	errTooLarge = fmt.Errorf("%w: it is larger than %d MiB", ErrUnusable, MaxMessageBytes>>20)
	errNotJSON  = fmt.Errorf("%w: it is not JSON", ErrUnusable)
	// errConnectionLost is an ErrNotRun after which a new connection may succeed.
	errConnectionLost = fmt.Errorf("%w on this connection", ErrNotRun)
)

// Call is one request to a server. It takes several round trips if the server has questions for the caller.
type Call struct {
	Method string
	Params map[string]any
	// Traceparent, unless it is empty, is sent in the request's _meta.
	Traceparent string
	// Header has extra headers for an HTTP server. A stdio server gets none.
	Header http.Header
	// Caller is nil if there is no client to notify or to ask.
	Caller Caller
	// BeforeLarge, if set, is called before a large message is read from an HTTP server, so that memory can be claimed
	// for it. It may block, and its error ends the call.
	BeforeLarge func() error
}

// Caller is the MCP client on whose behalf a call is made.
type Caller interface {
	// Capabilities returns the client's capabilities, by name. They say which questions it can be asked.
	Capabilities() map[string]any
	// Notify forwards a progress notification or a log message from the server.
	Notify(method string, params json.RawMessage)
	// Ask forwards the server's questions, and returns each answer under its question's name.
	Ask(ctx context.Context, questions map[string]Question) (map[string]json.RawMessage, error)
}

// Question is a request from a server to a client: an elicitation, a sampling request, or a request for its roots.
type Question struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitzero"`
}

// CapabilityFor gives the capability that a client needs for each method of a Question.
var CapabilityFor = map[string]string{"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

// The methods of the notifications that are forwarded to a Caller.
const (
	Progress = "notifications/progress"
	Log      = "notifications/message"
)

// encode marshals plain values and JSON that has already been parsed, which cannot fail. A duplicate name or invalid
// Unicode in that JSON is left for the receiver to reject.
func encode(value any) json.RawMessage {
	encoded, _ := jsonv2.Marshal(value,
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return encoded
}

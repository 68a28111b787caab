// Package mcpclient calls MCP servers of every revision, over HTTP or stdio.
//
// It uses the official SDK's message types, and not its client, which a gateway cannot: that one rewrites
// definitions and results, and tells neither whether a failed call was sent nor which call a server's request is about.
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

// MaxMessageBytes bounds one message from a server.
const MaxMessageBytes = 16 << 20

// A call that fails with none of these, and with no *jsonrpc.Error from the server, may or may not have run.
var (
	// ErrNotRun marks a call that was not sent, or that the server turned away unread.
	ErrNotRun = errors.New("it was not run")
	// ErrUnusable marks a call that the server has taken, and whose answer cannot be passed on.
	ErrUnusable = errors.New("the server's answer cannot be used")

	errTooLarge = fmt.Errorf("%w: it is larger than %d MiB", ErrUnusable, MaxMessageBytes>>20)
	errNotJSON  = fmt.Errorf("%w: it is not JSON", ErrUnusable)
	// errLinkLost is ErrNotRun where a new link may do better.
	errLinkLost = fmt.Errorf("%w on this connection", ErrNotRun)
)

// Call is one request, with all its rounds.
type Call struct {
	Method string
	Params map[string]any
	// Traceparent is passed on, unless it is empty.
	Traceparent string
	// Header is sent to a server over HTTP.
	Header http.Header
	// Caller is nil if nobody can be told or asked anything.
	Caller Caller
	// BeforeLarge, if set, is called before a large message is read from a server over HTTP. It may wait, and its error ends the call.
	BeforeLarge func() error
}

// Caller is whom a call is made for.
type Caller interface {
	// Capabilities gives what it can be asked, by the capability's name.
	Capabilities() map[string]any
	// Notify passes on the server's progress, or a line of its log.
	Notify(method string, params json.RawMessage)
	// Ask puts the server's questions, and gives each one's answer under the same name.
	Ask(ctx context.Context, questions map[string]Question) (map[string]json.RawMessage, error)
}

// Question is a server's request to a client.
type Question struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitzero"`
}

// CapabilityFor names what a client must have to be asked with each method.
var CapabilityFor = map[string]string{"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

// The notifications that belong to a call.
const (
	Progress = "notifications/progress"
	Log      = "notifications/message"
)

func encode(value any) json.RawMessage {
	// It is made of plain values, and of JSON that has been read. A fault in that is for its receiver to refuse.
	encoded, _ := jsonv2.Marshal(value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return encoded
}

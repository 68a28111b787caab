package modelapi

import (
	"cmp"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/strictjson"
)

// maxCount bounds n, and the uses of a hosted tool.
const maxCount = 10_000

// Request is a request that is well formed. It never changes.
type Request struct {
	*Endpoint
	Model string

	size    int
	members map[string]jsontext.Value
}

// Read parses a request's body. Every error is an *api.Problem.
func (e *Endpoint) Read(body []byte) (*Request, error) {
	r := &Request{Endpoint: e, size: len(body)}
	if err := strictjson.Decode(body, &r.members); err != nil {
		return nil, err
	}
	if r.Model = r.get("model").text(); r.Model == "" {
		return nil, api.CodeInvalid.Problemf("model is required")
	}
	problem := cmp.Or(ident.Check("model", r.Model), r.checkCount("n", maxCount), r.checkCount("max_tool_calls", maxCount))
	for _, name := range e.outputCaps {
		problem = cmp.Or(problem, r.checkCount(name, api.MaxTokens))
	}
	if _, isBool := r.get("stream").value.(bool); r.has("stream") && !isBool {
		problem = api.CodeInvalid.Problemf("stream must be true or false")
	}
	return r, problem
}

func (r *Request) checkCount(name string, most int64) error {
	if count := r.get(name).count(); r.has(name) && (count < 1 || count > most) {
		return api.CodeInvalid.Problemf("%s must be a whole number from 1 to %d", name, most)
	}
	return nil
}

// has is false for null and false too, with which clients say that they do not want something.
func (r *Request) has(name string) bool {
	kind := r.members[name].Kind()
	return kind != 0 && kind != 'n' && kind != 'f'
}

func (r *Request) get(name string) (found node) {
	if raw := r.members[name]; raw != nil && json.Unmarshal(raw, &found.value) != nil {
		found.value = unreadable{}
	}
	return found
}

// unreadable stands for JSON that holds a number too large to decode.
type unreadable struct{}

// node is any JSON value. Asking it for what it is not gives nothing.
type node struct{ value any }

func (n node) at(name string) node {
	object, _ := n.value.(map[string]any)
	return node{object[name]}
}

func (n node) text() string {
	text, _ := n.value.(string)
	return text
}

// count is 0 for anything but a whole number.
func (n node) count() int64 {
	if number, _ := n.value.(float64); number == math.Trunc(number) && math.Abs(number) < 1e15 {
		return int64(number)
	}
	return 0
}

// items takes a single value as a list of one.
func (n node) items() (items []node) {
	list, isList := n.value.([]any)
	if !isList && n.value != nil {
		return []node{n}
	}
	for _, item := range list {
		items = append(items, node{item})
	}
	return items
}

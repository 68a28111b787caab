package modelapi

import (
	"cmp"
	"errors"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

const (
	// MaxRequestBytes limits the body of a request. It is what the official SDKs allow.
	//remit:limit Models | bytes | The body of a model call
	MaxRequestBytes = 32 << 20
	// MaxValues limits the JSON values in a request, not counting those in schemas, arguments and arrays of numbers.
	//remit:limit Models | count | JSON values in a model call
	MaxValues = jsondoc.MaxValues
	// maxCount limits the choices that a request asks for (its field n), and the runs of a hosted tool.
	maxCount = 10_000
)

// Request is a well-formed request to an endpoint. It is not safe for concurrent use.
type Request struct {
	*Endpoint
	// Model is the model's id in the policy.
	Model string
	// ToolURL returns the URL of a hosted tool whose server_url is in a credential. If it is nil, no such tool matches.
	ToolURL func(*policy.Tool) string

	root *jsondoc.Node
}

// Read parses a request's body, which the Request goes on referring to. The deployment, unless it is "", comes from the
// endpoint's DeploymentPath, and names the model in place of the body. Every error is an *api.Problem.
func (e *Endpoint) Read(body []byte, deployment string) (*Request, error) {
	root, err := jsondoc.Parse(body)
	switch {
	case errors.Is(err, jsondoc.ErrTooManyValues):
		return nil, api.CodeTooLarge.Problemf("the body has more than %d values", MaxValues)
	case err != nil:
		return nil, strictjson.Describe(err)
	case root.Kind() != '{':
		return nil, api.CodeInvalid.Problemf("the body must be an object")
	}
	r := &Request{Endpoint: e, Model: cmp.Or(deployment, root.Get("model").Text()), root: root}
	if root.AmbiguousName() != "" {
		return nil, api.CodeMalformed.Problemf("the body has a duplicate key, or one in another letter case: model")
	}
	return r, cmp.Or(ident.Require("model", r.Model), r.checkCount("n"), r.checkCount("max_tool_calls"), r.checkCaps(), r.checkStream())
}

// Root returns the body's top-level object.
func (r *Request) Root() *jsondoc.Node { return r.root }

// Get returns a top-level field, or nil.
func (r *Request) Get(name string) *jsondoc.Node { return r.root.Get(name) }

// Has reports whether a top-level field is present and is neither null nor false.
func (r *Request) Has(name string) bool { return r.Get(name).IsSet() }

func (r *Request) checkCount(name string) error {
	if count := r.Get(name).Int(); r.Has(name) && (count < 1 || count > maxCount) {
		return api.CodeInvalid.Problemf("%s must be a whole number from 1 to %d", name, maxCount)
	}
	return nil
}

func (r *Request) checkCaps() error {
	for _, name := range r.OutputCaps {
		if _, isInteger := r.Get(name).Number(); r.Has(name) && !isInteger {
			return api.CodeInvalid.Problemf("%s must be a whole number", name)
		}
	}
	return nil
}

func (r *Request) checkStream() error {
	if r.Has("stream") && r.Get("stream").Kind() != 't' {
		return api.CodeInvalid.Problemf("stream must be true or false")
	}
	return nil
}

// conversation returns the request's messages or input items, oldest first.
func (r *Request) conversation() *jsondoc.Node { return cmp.Or(r.Get("messages"), r.Get("input")) }

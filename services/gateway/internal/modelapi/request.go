package modelapi

import (
	"cmp"
	"errors"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
)

// maxCount bounds n, and the uses of a hosted tool.
const maxCount = 10_000

// Request is a request that is well formed. It is not safe for concurrent use.
type Request struct {
	*Endpoint
	Model string

	root *node
}

// Read parses a request's body. A deployment, as in Azure's paths, names the model in place of the body.
// Every error is an *api.Problem.
func (e *Endpoint) Read(body []byte, deployment string) (*Request, error) {
	root, err := parse(body)
	switch {
	case errors.Is(err, errTooManyValues):
		return nil, api.CodeTooLarge.Problemf("the body has more than %d values", MaxValues)
	case err != nil:
		return nil, strictjson.Describe(err)
	case root.kind() != '{':
		return nil, api.CodeInvalid.Problemf("the body must be an object")
	}
	r := &Request{Endpoint: e, Model: cmp.Or(deployment, root.at("model").text()), root: root}
	if root.ambiguous != "" {
		return nil, api.CodeMalformed.Problemf("the body has a duplicate key, or one in another letter case: model")
	}
	return r, cmp.Or(ident.Require("model", r.Model), r.checkCount("n"), r.checkCount("max_tool_calls"), r.checkCaps(), r.checkStream())
}

func (r *Request) get(name string) *node { return r.root.at(name) }

func (r *Request) has(name string) bool { return r.get(name).isSet() }

func (r *Request) checkCount(name string) error {
	if count := r.get(name).count(); r.has(name) && (count < 1 || count > maxCount) {
		return api.CodeInvalid.Problemf("%s must be a whole number from 1 to %d", name, maxCount)
	}
	return nil
}

func (r *Request) checkCaps() error {
	for _, name := range r.outputCaps {
		if _, isWhole := r.get(name).number(); r.has(name) && !isWhole {
			return api.CodeInvalid.Problemf("%s must be a whole number", name)
		}
	}
	return nil
}

func (r *Request) checkStream() error {
	if r.has("stream") && r.get("stream").kind() != 't' {
		return api.CodeInvalid.Problemf("stream must be true or false")
	}
	return nil
}

// conversation returns the request's messages or input items, oldest first.
func (r *Request) conversation() *node { return cmp.Or(r.get("messages"), r.get("input")) }

package cloud

import (
	"bytes"
	"cmp"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// UnknownOperation starts the body with which Bedrock answers a path that it does not serve. The status is 200.
const UnknownOperation = `{"Output":{"__type":"com.amazon.coral.service#UnknownOperationException"`

// ErrorBody gives an error of a cloud's own the shape of the provider's, with its message unchanged, because clients
// decide by the message how to recover. It returns any other body as it is.
//
// Bedrock's errors have only a message. Google's and Azure's have it under "error", without a type, and Google's OpenAI
// endpoint puts that in a list.
func ErrorBody(provider modelapi.Provider, status int, body []byte) []byte {
	root, err := jsondoc.Parse(bytes.TrimSpace(body))
	if err != nil {
		return body
	}
	inner := root.Get("error")
	if inner.Get("type").IsSet() || (inner.IsSet() && provider.Conventions().API == policy.OpenAI) {
		return body
	}
	if root.Kind() == '[' && len(root.Items()) > 0 {
		inner = root.Items()[0].Get("error")
	}
	message := cmp.Or(inner.Get("message").Text(), root.Get("message").Text(), root.Get("Message").Text())
	if message == "" {
		return body
	}
	code := cmp.Or(inner.Get("status").Text(), inner.Get("code").Text(), "provider_error")
	return modelapi.ErrorBody(provider, status, code, message, nil)
}

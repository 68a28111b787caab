// Package cloud holds the ways in which Amazon Bedrock, Google Vertex AI and Azure depart from the protocols that they
// serve. Package modelproxy calls it for a model with "cloud" in the policy. It does no I/O.
//
//	cloud.go        the address, headers and body that a cloud takes
//	betas.go        leaving out the beta flags that a cloud rejects
//	errors.go       giving a cloud's own errors the protocol's shape
//	eventstream.go  turning Bedrock's binary streams into server-sent events
package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/anthropic"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// ErrNotServed is returned for an operation that the model's endpoint is known to lack.
var ErrNotServed = errors.New("the model's cloud does not serve this operation at its base_url")

// Call is a request in a protocol's own form.
type Call struct {
	Provider modelapi.Provider
	Model    *policy.Model
	// Path is relative to the protocol's root, as modelapi.Endpoint.Path is.
	Path     string
	Query    url.Values
	Header   http.Header
	Body     []byte
	IsStream bool
}

// Translate returns the address and the body with which a call is made at its model's cloud, and changes its headers to
// suit. A call to a model with no cloud stays as it is.
func Translate(call Call) (address string, body []byte, err error) {
	model := call.Model
	isClaude := model.API == policy.Anthropic
	switch {
	case model.Cloud == policy.Vertex && isClaude:
		return toVertexClaude(call)
	case model.Cloud == policy.Vertex:
		if _, rest := model.VertexLocation(); rest == "" {
			call.Path = "/endpoints/openapi" + call.Path
		}
	case model.Cloud == policy.Bedrock && isClaude:
		if _, isMantle := model.BedrockEndpoint(); !isMantle && call.Path != anthropic.Messages.Path {
			return "", nil, ErrNotServed
		}
		if !strings.Contains(model.Address().Path+"/", "/anthropic/") {
			return toInvokeModel(call)
		}
	}
	address, err = modelapi.URL(call.Provider, model, call.Path, call.Query)
	return address, call.Body, err
}

// toVertexClaude names the model in the path, and the API's version in the body. Beta flags stay in their header.
func toVertexClaude(call Call) (address string, body []byte, err error) {
	const models = "/publishers/anthropic/models/"
	call.Header.Del("Anthropic-Version")
	changes := map[string]string{"anthropic_version": `"vertex-2023-10-16"`}
	path := models + "count-tokens:rawPredict"
	if call.Path == anthropic.Messages.Path {
		changes["model"] = ""
		path = models + escapedName(call.Model) + ":rawPredict"
		if call.IsStream {
			path = models + escapedName(call.Model) + ":streamRawPredict"
		}
	}
	body, err = withMembers(call.Body, changes)
	return addressOf(call.Model, path), body, err
}

// toInvokeModel is for Bedrock's own API, which also serves the models that its Messages endpoint does not. It names
// the model and the kind of answer in the path, and takes the API's version and the beta flags in the body.
func toInvokeModel(call Call) (address string, body []byte, err error) {
	changes := map[string]string{"anthropic_version": `"bedrock-2023-05-31"`, "model": "", "stream": ""}
	if flags := BetaFlags(call.Header); flags != nil {
		encoded, _ := json.Marshal(flags, jsontext.AllowInvalidUTF8(true))
		changes["anthropic_beta"] = string(encoded)
	}
	call.Header.Del("Anthropic-Version")
	call.Header.Del(betaHeader)
	call.Header.Set("Accept", "application/json")
	path := "/model/" + escapedName(call.Model) + "/invoke"
	if call.IsStream {
		path += "-with-response-stream"
	}
	body, err = withMembers(call.Body, changes)
	return addressOf(call.Model, path), body, err
}

// escapedName returns the cloud's name for a model as one segment of a path. An ARN has slashes, and a name must not
// lead away from the address to which the machine's identity is bound.
func escapedName(model *policy.Model) string {
	name := url.PathEscape(cmp.Or(model.UpstreamModel, model.ModelID))
	if strings.Trim(name, ".") == "" {
		return strings.ReplaceAll(name, ".", "%252E")
	}
	return name
}

// addressOf appends a path that is already escaped to a model's base_url.
func addressOf(model *policy.Model, escapedPath string) string {
	address := model.Address()
	address.RawPath = address.EscapedPath() + escapedPath
	address.Path, _ = url.PathUnescape(address.RawPath) // both parts are validly escaped
	return address.String()
}

// withMembers returns a copy of an object with some members set to JSON text, or removed if that text is "". The values
// of the others stay as they were written.
func withMembers(object []byte, changes map[string]string) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	const headroom = 1 << 10
	result := append(make([]byte, 0, len(object)+headroom), '{')
	add := func(name string, value []byte) {
		if len(result) > 1 {
			result = append(result, ',')
		}
		result = append(result, jsondoc.Quote(name)+":"...)
		result = append(result, value...)
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if changes[name] != "" {
			add(name, []byte(changes[name]))
		}
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		if _, isChanged := changes[name]; !isChanged {
			add(name, value)
		}
	}
	return append(result, '}'), nil
}

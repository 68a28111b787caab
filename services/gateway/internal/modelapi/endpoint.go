package modelapi

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Summaries for the endpoints that most protocols have.
const (
	CallSummary  = "Call a model, in the provider's own protocol."
	CountSummary = "Count a request's input tokens. It costs nothing."
)

// Endpoint is one operation of a protocol: a POST whose JSON body names a model.
type Endpoint struct {
	Protocol Protocol
	// Name and Summary are the route's operation id and summary in the OpenAPI document.
	Name, Summary string
	// Path is relative to the provider's base URL. The gateway serves it under /<api>/v1.
	Path string
	// DeploymentPath, if set, is a second path under /<api>, in which {deployment} names the model in place of the body.
	DeploymentPath string

	// Operation selects the scope that a key needs. An embeddings request is a batch of plain inputs: it has no
	// conversation, no context window and no output tokens.
	Operation api.Operation
	// Free is set if the provider runs no model and bills nothing.
	Free bool
	// Counter, if set, is the free endpoint that counts the input tokens of a request to this one.
	Counter *Endpoint

	// KnownFields are the top-level fields whose effect on the cost is understood.
	KnownFields []string
	// OutputCaps are the top-level fields that limit the output tokens. Without any, the model's maximum is held.
	OutputCaps []string
	// AllowsZeroCap is set if an output cap of 0 asks for no output. Elsewhere Remit replaces a 0, because some servers
	// take it to mean no limit.
	AllowsZeroCap bool
	// ToolCallCap, if set, is the top-level field that limits the runs of hosted tools.
	ToolCallCap string

	// EndsWithDone is set if a stream's closing event is [DONE], which makes the usage before it final.
	EndsWithDone bool
	// StoresResponses is set if the provider keeps each response under an id, unless the request has "store": false.
	StoresResponses bool
	// StoredResponseRoutes are the free operations on such a response. They are authorized like a request to Counter.
	StoredResponseRoutes []StoredResponseRoute
}

// StoredResponseRoute is an operation on a stored response, at the endpoint's Path + "/{id}" + Suffix.
type StoredResponseRoute struct {
	Method, Suffix string
	// Name and Summary are the route's operation id and summary in the OpenAPI document.
	Name, Summary string
}

// API returns the name under which the endpoint is served, which is also the "api" of the models that it can call.
func (e *Endpoint) API() policy.ModelAPI { return e.Protocol.Conventions().API }

func (e *Endpoint) isEmbeddings() bool { return e.Operation == api.OperationEmbeddings }

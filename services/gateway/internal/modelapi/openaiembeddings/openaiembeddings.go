// Package openaiembeddings implements modelapi.Protocol for OpenAI Embeddings. It is the smallest protocol: one endpoint,
// with no output and no stream.
package openaiembeddings

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
)

// Embeddings is POST /embeddings.
var Embeddings = &modelapi.Endpoint{
	Protocol:       Protocol{},
	Name:           "openaiEmbeddings",
	Summary:        modelapi.CallSummary,
	Path:           "/embeddings",
	DeploymentPath: openai.DeploymentPrefix + "/embeddings",
	Operation:      api.OperationEmbeddings,
	KnownFields:    []string{"model", "input", "dimensions", "encoding_format", "user"},
}

var endpoints = []*modelapi.Endpoint{Embeddings}

// Protocol implements modelapi.Protocol.
type Protocol struct {
	openai.Provider
	modelapi.Defaults
}

// Endpoints implements modelapi.Protocol.
func (Protocol) Endpoints() []*modelapi.Endpoint { return endpoints }

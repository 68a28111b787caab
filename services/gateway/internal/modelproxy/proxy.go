// Package modelproxy serves the model providers' own HTTP APIs, so that an agent only has to change its base URL and key.
// The gateway mounts its routes. It reads bodies with package modelapi, and asks the services for decisions through
// package edge. It names no protocol: they all come from package protocols.
//
// A call takes these steps, which start in callModel:
//
//  1. Parse the request, and plan it under the current policy (call.go).
//  2. Get a decision and a hold for the model and for each hosted tool (admit.go). If the hold does not fit, lower the
//     bound on the input (tighten.go), or wait for other calls to settle (hold_queue.go).
//  3. Send the request with the provider's key (provider.go, headers.go, idle.go), or the machine's identity (cloud.go).
//  4. Relay the response while metering it, and settle the holds (forward.go, response_writer.go).
//
// Requests that cost nothing are in free_calls.go and model_list.go. errors.go writes Remit's own errors in a provider's
// shape, and clients.go recognises the coding agents that need special handling.
package modelproxy

import (
	"time"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/services/gateway/internal/cloudauth"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// Config holds the proxy's dependencies and settings.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	// Getenv reads the variables that hold the providers' keys.
	Getenv func(variable string) string
	// Clouds has the machine's credentials for the models with a cloud.
	Clouds *cloudauth.Identities
	// Stopping is closed when the gateway is told to stop.
	Stopping <-chan struct{}
	// ModelDrain, ModelIdle and HoldWait are the settings of those names; see gateway.Config.
	ModelDrain, ModelIdle, HoldWait time.Duration
}

// Proxy serves each provider's API under /<api>, such as /openai. It is safe for concurrent use.
type Proxy struct {
	Config
	cache      *cache
	holdQueues holdQueues
}

// New returns a proxy.
func New(config Config) *Proxy {
	return &Proxy{Config: config, cache: newCache(), holdQueues: holdQueues{byRun: map[runKey]*holdQueue{}}}
}

// callModel serves one request to an endpoint.
func (p *Proxy) callModel(x *exchange, endpoint *modelapi.Endpoint) error {
	body, err := x.ReadBody(modelapi.MaxRequestBytes, modelCallMemory)
	if err != nil {
		return err
	}
	request, err := endpoint.Read(body, x.PathValue("deployment"))
	if err != nil {
		return err
	}
	c, err := p.newModelCall(x, request)
	if err != nil {
		return err
	}
	if endpoint.Free {
		return c.run(c.admitFree, c.forwardCount)
	}
	return c.run(c.admit, c.forward)
}

// modelCallMemory estimates the memory that a call takes: its body as received and as sent, the index of its JSON values,
// and the buffers of the connection to the provider.
func modelCallMemory(body []byte) int {
	const (
		bytesPerValue   = 128
		connectionBytes = 64 << 10
	)
	shape := arguments.ShapeOf(body)
	return connectionBytes + 2*len(body) + bytesPerValue*min(shape.Objects+shape.Elements, modelapi.MaxValues)
}

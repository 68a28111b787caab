// Package modelproxy serves the model providers' own protocols. It asks for each call, passes it on to the provider, and
// records what it cost.
package modelproxy

import (
	"net/http"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// Config is what the proxy needs.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	// Getenv reads the variables that hold the providers' keys.
	Getenv func(variable string) string
	// Stopping is closed when the gateway is told to stop.
	Stopping <-chan struct{}
	// ModelDrain, ModelIdle and HoldWait are the settings of those names; see gateway.Config.
	ModelDrain, ModelIdle, HoldWait time.Duration
}

// Proxy serves the routes under /openai and /anthropic.
type Proxy struct {
	Config
	models *modelMemory
}

// New returns a proxy.
func New(config Config) *Proxy { return &Proxy{Config: config, models: newModelMemory()} }

// exchange is a request in one provider's protocol.
type exchange struct {
	*router.Exchange
	protocol policy.ModelAPI
}

// RefuseOtherPaths answers whatever the routes do not serve under a provider's prefix with that provider's 404.
func RefuseOtherPaths(mux *http.ServeMux) {
	for _, protocol := range []policy.ModelAPI{policy.OpenAI, policy.Anthropic} {
		mux.HandleFunc("/"+string(protocol)+"/", func(w http.ResponseWriter, r *http.Request) {
			writeModelProblem(w, r, protocol, api.CodeNotFound.Problemf("only calls that can be metered are passed on; /openapi.json lists them"))
		})
	}
}

// writeModelProblem answers in a model provider's shape.
func writeModelProblem(w http.ResponseWriter, r *http.Request, protocol policy.ModelAPI, problem *api.Problem) {
	router.SetProblemHeaders(w.Header(), problem)
	final := problem.Status < http.StatusTooManyRequests
	modelError{status: problem.Status, code: string(problem.Code), message: problem.Detail, final: final}.write(w, r.Header, protocol)
}

// modelCallMemory counts the body as it came and as it is sent, an index of its values, and the buffers of the provider's connection.
func modelCallMemory(body []byte) int {
	const valueMemory, providerMemory = 128, 64 << 10
	shape := arguments.ShapeOf(body)
	return providerMemory + 2*len(body) + valueMemory*min(shape.Objects+shape.Elements, modelapi.MaxValues)
}

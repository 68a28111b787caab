package modelproxy

import (
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// A free call runs no model and costs nothing: it counts tokens, or is about a stored response. It needs the same
// permissions as a call to its model, but no budget. It counts in no limit, and is logged only if it is denied.

var errNoResponse = api.CodeNotFound.Problemf("this tenant has made no stored response with this id through Remit")

// admitFree judges a free call against the gateway's own view of the registry. Only a denial is sent to authorization,
// which logs it.
func (c *modelCall) admitFree() (api.Decision, error) {
	if err := c.Registry.CatchUp(c.Context()); err != nil {
		return api.Decision{}, err
	}
	return c.underCurrentPolicy(func() (api.Decision, error) {
		decision, err := runner.Read(c.Context(), c.Registry.Runner, c.judgeFree)
		if err != nil || decision.Decision == api.Allow {
			return decision, err
		}
		c.plan.Refuse(decision.Reason, "%s", decision.Message)
		return c.awaitDecision(c.intentForModel())
	})
}

// judgeFree returns the first denial among the call's model and its hosted tools, or else an allow.
func (c *modelCall) judgeFree(registry *catalog.Catalog, now time.Time) (api.Decision, error) {
	key, err := registry.ActiveKey(c.KeyID, now)
	if err != nil {
		return api.Decision{}, err
	}
	if registry.PolicyVersion != c.policyVersion {
		return api.Decision{}, api.CodePolicyChanged.Problemf("the policy has changed since the request was read")
	}
	intents := []commands.TracedIntent{c.intentForModel()}
	for _, tool := range c.plan.Hosted { // To count an MCP server's tools, the provider connects to the server.
		intents = append(intents, c.intentForTool(tool))
	}
	allow := api.Decision{Decision: api.Allow}
	for _, intent := range intents {
		asked := registry.Call(key, &intent.Intent, intent.Proxied.Metering)
		result := judge.CallOrObserve(registry.Snapshot, key, asked, nil, intent.Proxied, now)
		if denial := result.Denial; denial != nil {
			return api.Decision{Decision: api.Deny, Reason: denial.Reason, Message: denial.Message}, nil
		}
		if allow.Would == nil && result.Observation != nil && len(result.Observation.Denials) > 0 {
			allow.Would = &result.Observation.Denials[0]
		}
	}
	return allow, nil
}

func (c *modelCall) forwardCount() {
	c.forwardFree(c.plan.Path, c.forwardedQuery(), c.plan.Body(0))
}

// callStoredResponse forwards a request about one of an endpoint's stored responses to the provider that made it.
func (p *Proxy) callStoredResponse(x *exchange, endpoint *modelapi.Endpoint, suffix string) error {
	id := x.PathValue("id")
	model, err := p.modelOfResponse(x, modelapi.DigestOf(id))
	if err != nil {
		return err
	}
	// The request is authorized as an empty count of tokens for the response's model.
	body, _ := json.Marshal(map[string]string{"model": model})
	request, err := endpoint.Counter.Read(body, "")
	if err != nil {
		return err
	}
	c, err := p.newModelCall(x, request)
	if err != nil {
		return err
	}
	return c.run(c.admitFree, func() {
		c.forwardFree(endpoint.Path+"/"+url.PathEscape(id)+suffix, x.URL.Query(), nil)
	})
}

// modelOfResponse returns the model that made a stored response, if the response is the tenant's own.
func (p *Proxy) modelOfResponse(x *exchange, digest string) (string, error) {
	query := commands.StoredQuery{Tenant: x.Tenant, Digests: []string{digest}}
	owners, err := edge.Send(x.Context(), p.Client, x.KeyID, commands.FindStored, query)
	if err != nil {
		return "", err
	}
	if owners[0].Own && !owners[0].Lasting {
		return owners[0].Model, nil
	}
	if model, known := p.cache.streaming.Get(responseKey{x.Tenant, digest}); known && !owners[0].Foreign {
		return model, nil
	}
	return "", errNoResponse
}

// forwardFree sends a free call, and relays the response as it arrives.
func (c *modelCall) forwardFree(path string, query url.Values, body []byte) {
	ctx, idle, cancel := c.withIdleTimeout(c.Context())
	defer cancel()
	response, _, err := c.send(ctx, c.Method, path, query, body)
	if err != nil {
		c.writeUnreachable(err)
		return
	}
	defer response.Body.Close()
	if isError(response) {
		c.relayError(response)
		return
	}
	out := c.startResponse(response, cancel)
	if _, err := io.Copy(flushWriter{out}, io.TeeReader(response.Body, idle)); err != nil {
		panic(http.ErrAbortHandler) // Breaking the connection shows the caller that the response is incomplete.
	}
	out.end()
}

// flushWriter flushes after each write, because a stored response can be read back as a stream.
type flushWriter struct{ *responseWriter }

func (f flushWriter) Write(data []byte) (int, error) {
	defer f.flush()
	return f.responseWriter.Write(data)
}

package modelproxy

import (
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// A side call runs no model and costs nothing: a token count, or a request about a stored response. It needs all that
// a call of its model would, but for a budget. It counts in no limit, and goes on the record only if it is refused.

var errNoResponse = api.CodeNotFound.Problemf("this tenant has made no stored response with this id through Remit")

// admitFree judges a side call by the registry, and has authorization record a denial.
func (c *modelCall) admitFree() (api.Decision, error) {
	if err := c.Registry.CatchUp(c.Context()); err != nil {
		return api.Decision{}, err
	}
	return c.underCurrentPolicy(func() (api.Decision, error) {
		denial, err := runner.Look(c.Context(), c.Registry.Runner, c.judgeFree)
		if err != nil || denial == nil {
			return api.Decision{Decision: api.Allow}, err
		}
		c.plan.Refuse(denial.Reason, "%s", denial.Message)
		return c.awaitDecision(c.intentForModel())
	})
}

func (c *modelCall) judgeFree(registry *catalog.Catalog, now time.Time) (*judge.Denial, error) {
	key, err := registry.Usable(c.KeyID, now)
	if err != nil {
		return nil, err
	}
	if registry.PolicyVersion != c.policyVersion {
		return nil, api.CodePolicyChanged.Problemf("the policy has changed since the request was read")
	}
	intents := []commands.TracedIntent{c.intentForModel()}
	for _, tool := range c.plan.Hosted { // to count an MCP server's tools, the provider connects to it
		intents = append(intents, c.intentForTool(tool))
	}
	for _, intent := range intents {
		asked := registry.Call(key, &intent.Intent, intent.Proxied.Metering)
		if denial := judge.Call(registry.Snapshot, key, asked, nil, intent.Proxied).Denial; denial != nil {
			return denial, nil
		}
	}
	return nil, nil
}

func (c *modelCall) passCount() {
	c.passFree(c.plan.Path, c.modelQuery(), c.plan.Body(modelapi.Dialect{}))
}

// passResponseCall passes on a request about a response, to the provider of the model that made it.
func (g *Proxy) passResponseCall(x *exchange, suffix string) error {
	id := x.PathValue("id")
	model, err := g.modelOfResponse(x, modelapi.DigestOf(id))
	if err != nil {
		return err
	}
	// It is judged as a count of nothing would be, for that model.
	body, _ := json.Marshal(map[string]string{"model": model})
	request, err := modelapi.InputTokens.Read(body, "")
	if err != nil {
		return err
	}
	c, err := g.newModelCall(x, request)
	if err != nil {
		return err
	}
	decision, err := c.admitFree()
	if err != nil {
		return err
	}
	if mayRun(&decision) {
		c.passFree(modelapi.Responses.Path+"/"+url.PathEscape(id)+suffix, x.URL.Query(), nil)
	} else {
		c.refuse(&decision)
	}
	return nil
}

func (g *Proxy) modelOfResponse(x *exchange, digest string) (string, error) {
	owners, err := edge.Send(x.Context(), g.Client, x.KeyID, commands.FindStored, commands.StoredQuery{Tenant: x.Tenant, Digests: []string{digest}})
	if err != nil {
		return "", err
	}
	if owners[0].Own && !owners[0].Lasting {
		return owners[0].Model, nil
	}
	if model, known := g.models.streaming.Get(responseKey{x.Tenant, digest}); known && !owners[0].Foreign {
		return model, nil
	}
	return "", errNoResponse
}

// passFree sends a side call, and passes the answer on as it comes.
func (c *modelCall) passFree(path string, query url.Values, body []byte) {
	ctx, idle, cancel := c.withIdleLimit(c.Context())
	defer cancel()
	response, _, err := c.send(ctx, c.Method, path, query, body)
	if err != nil {
		c.answerUnreachable()
		return
	}
	defer response.Body.Close()
	if isError(response) {
		c.relayError(response)
		return
	}
	out := c.startAnswer(response, cancel)
	if _, err := io.Copy(flushing{out}, io.TeeReader(response.Body, idle)); err != nil {
		panic(http.ErrAbortHandler) // so that the caller does not take a part for the whole
	}
	out.end()
}

// flushing sends each write at once, since a response that is read again can be a stream.
type flushing struct{ *answerWriter }

func (f flushing) Write(data []byte) (int, error) {
	defer f.flush()
	return f.answerWriter.Write(data)
}

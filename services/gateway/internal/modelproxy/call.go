package modelproxy

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// Each of the things that a gateway has learnt from providers is kept for modelMemoryLifetime, up to modelMemorySize entries.
const modelMemoryLifetime, modelMemorySize = 2 * time.Hour, 100_000

// modelMemory is what this gateway has learnt from earlier model calls. No guarantee rests on it.
type modelMemory struct {
	hasher modelapi.Hasher
	// inputTokens has the input that providers have reported for requests.
	inputTokens *ttlcache.Map[requestKey, int64]
	// dialects has those of the servers that did not take Remit's first guess.
	dialects *ttlcache.Map[serverKey, modelapi.Dialect]
	// streaming gives the model of each response that is streamed here, since the ledger learns of one only at its end.
	streaming *ttlcache.Map[responseKey, string]
	lines     holdLines
}

type requestKey struct {
	tenant string
	server serverKey
	hash   uint64
}

type serverKey struct{ baseURL, model, upstreamModel string }

type responseKey struct{ tenant, digest string }

func serverOf(model *policy.Model) serverKey {
	return serverKey{model.BaseURL, model.ModelID, model.UpstreamModel}
}

func newModelMemory() *modelMemory {
	return &modelMemory{
		hasher:      modelapi.NewHasher(),
		inputTokens: ttlcache.New[requestKey, int64](modelMemoryLifetime, modelMemorySize),
		dialects:    ttlcache.New[serverKey, modelapi.Dialect](modelMemoryLifetime, modelMemorySize),
		streaming:   ttlcache.New[responseKey, string](modelMemoryLifetime, modelMemorySize),
		lines:       holdLines{byRun: map[lineKey]*holdLine{}},
	}
}

// modelCall is a request to a model, from its admission to its settlement.
type modelCall struct {
	*exchange
	*Proxy
	request *modelapi.Request
	// caller is the part of each of its intents that says who asks.
	caller commands.TracedIntent

	plan *modelapi.Plan
	// policyVersion is that of the policy which the plan was made by.
	policyVersion uint64
	// secret is the provider's key.
	secret string
	// The intents that hold something. Each hosted tool has its own, so that its scopes and limits apply.
	modelIntent string
	toolIntents []string
}

func (g *Proxy) newModelCall(x *exchange, request *modelapi.Request) (*modelCall, error) {
	who := g.Registry.Caller(x.Header, x.KeyID, "")
	err := ident.Check("a Remit- header", who.RunID, who.User, who.Customer, who.Workspace, who.Agent.ID, who.Agent.Version, who.PromptVersion)
	if err != nil {
		return nil, err
	}
	who.Model = request.Model
	x.Writer.Header().Set("Remit-Run-Id", who.RunID)
	return &modelCall{exchange: x, Proxy: g, request: request, caller: who}, nil
}

// makePlan reads the request against the policy in force, and learns whose the stored objects in it are.
func (c *modelCall) makePlan() error {
	registry, err := c.Registry.Current()
	if err != nil {
		return err
	}
	plan := c.request.Plan(registry.Policy)
	c.plan, c.policyVersion, c.secret = plan, registry.PolicyVersion, ""
	if plan.Target != nil && plan.Target.Credential != "" {
		variable := plan.Target.SecretVariableFor(c.Tenant)
		if c.secret = c.Getenv(variable); c.secret == "" {
			plan.Refuse(api.ReasonUndecidable, "%s is not set where Remit runs, so it cannot call %s.", variable, plan.Model)
		}
	}
	if plan.Obstacle != nil || plan.References == nil {
		return nil
	}
	query := commands.StoredQuery{Tenant: c.Tenant}
	for _, reference := range plan.References {
		query.Digests = append(query.Digests, reference.Digest)
	}
	owners, err := edge.Send(c.Context(), c.Client, c.KeyID, commands.FindStored, query)
	if err == nil {
		plan.CheckOwners(owners)
	}
	return err
}

// intentForModel is a new intent for the call as it is now planned.
func (c *modelCall) intentForModel() commands.TracedIntent {
	plan, intent := c.plan, c.caller
	intent.IntentID, intent.Operation, intent.WithTools = ident.New("proxy_"), plan.Operation, plan.WithTools
	intent.InputTokens, intent.MaxOutputTokens = new(plan.InputTokens()), plan.OutputTokens

	metering := events.Metering{ByRemit: true, HoldUSD: plan.Hold(), UnknownFields: strings.Join(plan.UnknownFields, " ")}
	metering.MinOutputTokens, metering.MinHoldUSD = plan.Floor()
	if plan.AskedOutputTokens > plan.OutputTokens {
		metering.AskedOutputTokens = plan.AskedOutputTokens
	}
	intent.Proxied = &judge.Proxied{Metering: metering, PolicyVersion: c.policyVersion, Fallbacks: plan.Fallbacks, Obstacle: plan.Obstacle}
	return intent
}

// intentForTool is a new intent for one of the call's hosted tools.
func (c *modelCall) intentForTool(tool *modelapi.HostedTool) commands.TracedIntent {
	intent := c.caller
	intent.IntentID, intent.Tool = ident.New("proxy_"), tool.ToolID
	intent.Proxied = &judge.Proxied{Metering: events.Metering{ByRemit: true, Uses: tool.Uses}, PolicyVersion: c.policyVersion}
	return intent
}

// settle completes whatever the call still holds. A bill without uses says that no tool ran.
func (c *modelCall) settle(report api.Completion, bill modelapi.Bill, upstream *events.Upstream) {
	for i, id := range c.toolIntents {
		uses, outcome := int64(0), api.OutcomeNotRun
		if i < len(bill.Uses) && bill.Uses[i] > 0 {
			uses, outcome = bill.Uses[i], api.OutcomeSuccess
		}
		tool := c.plan.Hosted[i]
		c.Client.Complete(c.Context(), c.KeyID, api.Completion{IntentID: id, Outcome: outcome, CostUSD: new(tool.Hold().Times(uses))},
			commands.Measured{Uses: &uses, Estimated: uses > 0 && (bill.Estimated || tool.CostPerCallUSD == nil)})
	}
	if c.modelIntent != "" {
		report.IntentID, report.CostUSD, report.Usage = c.modelIntent, &bill.Cost, &bill.Usage
		report.Error = strings.ToValidUTF8(report.Error, "\uFFFD")
		c.Client.Complete(c.Context(), c.KeyID, report, commands.Measured{Estimated: bill.Estimated, Upstream: upstream})
		c.models.lines.noteSettled(c.lineKey())
	}
	c.modelIntent, c.toolIntents = "", nil
}

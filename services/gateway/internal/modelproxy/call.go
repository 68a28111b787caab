package modelproxy

import (
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// modelCall is one request to a model, from its admission to its settlement.
type modelCall struct {
	*exchange
	*Proxy
	request *modelapi.Request
	// caller is the template of the call's intents: the part that says who is asking.
	caller commands.TracedIntent

	plan *modelapi.Plan
	// policyVersion is the version of the policy under which the plan was made.
	policyVersion uint64
	// providerKey is the secret that Remit presents to the provider. It must never reach the caller or the log.
	providerKey string
	// target is where the provider is called. Its URL may be a secret too.
	target outbound.Target
	// lacksCloudCredentials is set if that is the plan's Obstacle, which unlike the others may pass by itself.
	lacksCloudCredentials bool
	// modelIntent and toolIntents are the ids of the intents that have been allowed and not yet completed. Each hosted
	// tool has its own intent, so that its scopes and limits apply. toolIntents is in the order of plan.Hosted.
	modelIntent string
	toolIntents []string
}

func (p *Proxy) newModelCall(x *exchange, request *modelapi.Request) (*modelCall, error) {
	caller := p.Registry.Caller(x.Header, x.KeyID, "")
	err := ident.Check("a Remit- header", caller.RunID, caller.User, caller.Customer, caller.Workspace, caller.Agent.ID,
		caller.Agent.Version, caller.PromptVersion)
	if err != nil {
		return nil, err
	}
	caller.Model = request.Model
	x.Writer.Header().Set("Remit-Run-Id", caller.RunID)
	return &modelCall{exchange: x, Proxy: p, request: request, caller: caller}, nil
}

// makePlan checks the request against the current policy, finds the provider's key, and asks the ledger who owns the
// stored objects that the request names.
func (c *modelCall) makePlan() error {
	registry, err := c.Registry.Current()
	if err != nil {
		return err
	}
	c.request.ToolURL = func(tool *policy.Tool) string {
		target, _ := outbound.Resolve(tool.AddressFor(c.Tenant), c.Getenv) // without its credential, a tool matches no URL
		return target.URL
	}
	var plan *modelapi.Plan
	if c.Registry.Observes(registry.Policy, c.KeyID) {
		plan = c.request.PlanObserved(registry.Policy, c.Tenant)
	} else {
		plan = c.request.Plan(registry.Policy)
	}
	c.plan = plan
	c.policyVersion = registry.PolicyVersion
	c.providerKey = ""
	if plan.Target != nil && plan.Target.Credential != "" {
		variable := plan.Target.SecretVariableFor(c.Tenant)
		c.providerKey = c.Getenv(variable)
		if c.providerKey == "" {
			plan.Refuse(api.ReasonUndecidable, "%s is not set where Remit runs, so it cannot call %s.", variable, plan.Model)
		}
	}
	if plan.Target != nil {
		c.target, err = outbound.Resolve(plan.Target.AddressFor(c.Tenant), c.Getenv)
		if err != nil {
			plan.Refuse(api.ReasonUndecidable, "%v, so Remit cannot call %s.", err, plan.Model)
		}
	}
	c.checkCloud()
	if plan.Obstacle != nil || plan.References == nil {
		return nil
	}
	query := commands.StoredQuery{Tenant: c.Tenant}
	for _, reference := range plan.References {
		query.Digests = append(query.Digests, reference.Digest)
	}
	owners, err := edge.Send(c.Context(), c.Client, c.KeyID, commands.FindStored, query)
	if err != nil {
		return err
	}
	plan.CheckOwners(owners)
	return nil
}

// run asks for a decision with admit, and then either calls forward or writes the refusal.
func (c *modelCall) run(admit func() (api.Decision, error), forward func()) error {
	decision, err := admit()
	if err != nil {
		return err
	}
	if mayRun(&decision) {
		edge.SetWould(c.Writer.Header(), decision.Would)
		forward()
		return nil
	}
	refusal := refusalOf(&decision, clientOf(c.Header), time.Now())
	if c.lacksCloudCredentials && decision.Reason == api.ReasonUndecidable {
		refusal.status = http.StatusServiceUnavailable
		refusal.final = false
	}
	refusal.write(c.Writer, c.Header, c.provider)
	return nil
}

// intentForModel returns a new intent for the call as it is now planned.
func (c *modelCall) intentForModel() commands.TracedIntent {
	plan := c.plan
	intent := c.caller
	intent.IntentID = ident.New("proxy_")
	intent.Operation = plan.Operation
	intent.WithTools = plan.WithTools
	intent.InputTokens = new(plan.InputTokens())
	intent.MaxOutputTokens = plan.OutputTokens

	metering := events.Metering{ByRemit: true, HoldUSD: plan.Hold(), UnknownFields: strings.Join(plan.UnknownFields, " ")}
	metering.MinOutputTokens, metering.MinHoldUSD = plan.Floor()
	if plan.AskedOutputTokens > plan.OutputTokens {
		metering.AskedOutputTokens = plan.AskedOutputTokens
	}
	intent.Proxied = &judge.Proxied{
		Metering: metering, PolicyVersion: c.policyVersion, Fallbacks: plan.Fallbacks, Obstacle: plan.Obstacle, UnlistedModel: plan.Unlisted,
	}
	return intent
}

// intentForTool returns a new intent for one of the call's hosted tools.
func (c *modelCall) intentForTool(tool *modelapi.HostedTool) commands.TracedIntent {
	intent := c.caller
	intent.IntentID = ident.New("proxy_")
	intent.Tool = tool.ToolID
	metering := events.Metering{ByRemit: true, Uses: tool.Uses, Beside: c.labelledToolsBeside(tool)}
	intent.Proxied = &judge.Proxied{Metering: metering, PolicyVersion: c.policyVersion}
	return intent
}

// labelledToolsBeside lists the call's other hosted tools that have labels, in the form of events.Metering.Beside.
func (c *modelCall) labelledToolsBeside(tool *modelapi.HostedTool) string {
	var ids []string
	for _, other := range c.plan.Hosted {
		if other != tool && len(other.Gives) > 0 {
			ids = append(ids, other.ToolID)
		}
	}
	return strings.Join(ids, " ")
}

// settle completes every intent that the call still has open, which releases their holds. A second call does nothing.
func (c *modelCall) settle(completion api.Completion, bill modelapi.Bill, upstream *events.Upstream) {
	for i, id := range c.toolIntents {
		var uses int64
		if i < len(bill.Uses) {
			uses = bill.Uses[i]
		}
		toolCompletion, measured := completionOfTool(c.plan.Hosted[i], uses, bill.Estimated)
		toolCompletion.IntentID = id
		c.Client.Complete(c.Context(), c.KeyID, toolCompletion, measured)
	}
	c.toolIntents = nil
	if c.modelIntent == "" {
		return
	}
	completion.IntentID = c.modelIntent
	completion.CostUSD = &bill.Cost
	completion.Usage = &bill.Usage
	completion.Error = strings.ToValidUTF8(completion.Error, "\uFFFD")
	c.Client.Complete(c.Context(), c.KeyID, completion, commands.Measured{Estimated: bill.Estimated, Upstream: upstream})
	c.holdQueues.notifySettled(c.runKey())
	c.modelIntent = ""
}

// completionOfTool charges a hosted tool for its runs. The cost is an estimate if the number of runs is, or if the policy
// gives the tool no fixed price.
func completionOfTool(tool *modelapi.HostedTool, uses int64, usesEstimated bool) (api.Completion, commands.Measured) {
	completion := api.Completion{Outcome: api.OutcomeNotRun, CostUSD: new(tool.Hold().Times(uses))}
	measured := commands.Measured{Uses: &uses}
	if uses > 0 {
		completion.Outcome = api.OutcomeSuccess
		measured.Estimated = usesEstimated || tool.CostPerCallUSD == nil
	}
	return completion, measured
}

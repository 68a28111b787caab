package gateway

import (
	"errors"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/modelapi"
)

// modelCall is a request to a model, from its admission to its settlement.
type modelCall struct {
	*exchange
	*gateway
	plan *modelapi.Plan
	// secret is the provider's key.
	secret string
	// The intents that hold something. Each hosted tool has its own, so that its scopes and limits apply.
	modelIntent string
	toolIntents []string
}

// admit asks for the call. If the answer is no allow, or there is none, nothing stays held.
func (c *modelCall) admit(request *modelapi.Request) (api.Decision, error) {
	who := c.callerOf(c.Header, c.keyID, "")
	if err := ident.Check("a Remit- header", who.RunID, who.User, who.Customer, who.Workspace, who.Agent.ID, who.Agent.Version, who.PromptVersion); err != nil {
		return api.Decision{}, err
	}
	who.Model, who.IntentID = request.Model, ident.New("proxy_")
	c.w.Header().Set("Remit-Run-Id", who.RunID)
	for {
		decision, err := c.ask(request, who)
		if err != nil || decision.Decision != api.Allow || decision.Message != "" {
			c.settle(api.Completion{Outcome: api.OutcomeNotRun}, modelapi.Bill{})
		}
		if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != api.CodePolicyChanged {
			return decision, err
		}
		if err := c.CatchUp(c.Context()); err != nil {
			return decision, err
		}
		who.IntentID = ident.New("proxy_")
	}
}

func (c *modelCall) ask(request *modelapi.Request, who commands.TracedIntent) (decision api.Decision, err error) {
	var registry catalog.Snapshot
	var tenant string
	if err := c.Peek(func(current *catalog.Catalog, _ time.Time) error {
		registry, tenant = current.Snapshot, current.Key(c.keyID).Tenant
		return nil
	}); err != nil {
		return decision, err
	}
	c.plan = request.Plan(registry.Policy)
	plan := c.plan
	if plan.Target != nil && plan.Target.Credential != "" {
		variable := plan.Target.SecretVariableFor(tenant)
		if c.secret = c.Getenv(variable); c.secret == "" {
			plan.Refuse(api.ReasonUndecidable, "%s is not set where Remit runs, so it cannot call %s.", variable, plan.Model)
		}
	}

	// Tools come first, because one that did not run counts for nothing, while a model call always counts.
	for i := 0; i < len(plan.Hosted) && plan.Obstacle == nil; i++ {
		intent := who
		intent.IntentID, intent.Tool = ident.New("proxy_"), plan.Hosted[i].ToolID
		intent.Proxied = &commands.Proxied{Metering: events.Metering{ByRemit: true, Uses: plan.Hosted[i].Uses}, PolicyVersion: registry.PolicyVersion}
		if decision, err = c.awaitDecision(intent); err != nil || decision.Decision != api.Allow {
			return decision, err
		}
		if c.toolIntents = append(c.toolIntents, intent.IntentID); decision.Message != "" {
			return decision, nil
		}
	}
	who.Operation, who.InputTokens, who.MaxOutputTokens, who.WithTools = plan.Operation, &plan.InputTokens, plan.OutputTokens, plan.WithTools
	who.Proxied = &commands.Proxied{
		Metering: events.Metering{ByRemit: true, HoldUSD: plan.Hold}, PolicyVersion: registry.PolicyVersion, Fallbacks: plan.Fallbacks, Obstacle: plan.Obstacle,
	}
	if decision, err = c.awaitDecision(who); err == nil && decision.Decision == api.Allow {
		c.modelIntent = who.IntentID
	}
	c.w.Header().Set("Remit-Intent-Id", who.IntentID)
	return decision, err
}

// awaitDecision keeps the caller waiting while the intent is pending.
func (c *modelCall) awaitDecision(intent commands.TracedIntent) (api.Decision, error) {
	return c.await(c.Context(), events.IntentKey{KeyID: c.keyID, IntentID: intent.IntentID}, api.MaxWait, func() (api.Decision, error) {
		return c.decide(c.Context(), &held{keyID: c.keyID, intent: intent})
	})
}

// settle completes whatever the call still holds. A bill without uses says that no tool ran.
func (c *modelCall) settle(report api.Completion, bill modelapi.Bill) {
	for i, id := range c.toolIntents {
		uses, outcome := int64(0), api.OutcomeNotRun
		if i < len(bill.Uses) && bill.Uses[i] > 0 {
			uses, outcome = bill.Uses[i], api.OutcomeSuccess
		}
		tool := c.plan.Hosted[i]
		c.report(c.Context(), c.keyID, api.Completion{IntentID: id, Outcome: outcome, CostUSD: new(tool.Hold().Times(uses))},
			commands.Measured{Uses: &uses, Estimated: uses > 0 && (bill.Estimated || tool.CostPerCallUSD == nil)})
	}
	if c.modelIntent != "" {
		report.IntentID, report.CostUSD, report.Usage = c.modelIntent, &bill.Cost, &bill.Usage
		report.Error = strings.ToValidUTF8(report.Error, "\uFFFD")
		c.report(c.Context(), c.keyID, report, commands.Measured{Estimated: bill.Estimated})
	}
	c.modelIntent, c.toolIntents = "", nil
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

// A call of the tool "costly" holds 3 dollars of its run's 10, and is charged 1. A task has room for two tokens.
const (
	runBudget, callHold, callCost = 10, 3, 1
	taskBudget, tokenCeiling      = 250, 100

	fleetPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", tool:guarded_requires_approval, spend:request]}]
tools:
  - &free {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, default_timeout_ms: 3600000}
  - {<<: *free, tool_id: guarded, summary: s}
  - {<<: *free, tool_id: logged, logging: encrypted, retention_policy: day}
  - {tool_id: costly, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 3, default_timeout_ms: 3600000}
retention_policies: [{name: day, keep: 1d}]
limits: [{name: cap, per: [run], max_cost_usd: 10}]
approvers: [{user: ann}, {user: bob}]
approval_policies: [{name: default, approvers: [ann, bob]}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, max_token_ttl: 1h, currencies: [{currency: EUR}]}
rails: {direct: {settlement_deadline: 99h}}
`
)

// step is what was asked, of one run, task, token or approval.
type step struct{ object, verb, id string }

// model is Remit as one machine that never fails. Each object's state is one number, and each answer one text.
var model = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byObject := map[string][]porcupine.Operation{}
		for _, operation := range history {
			object := operation.Input.(step).object
			byObject[object] = append(byObject[object], operation)
		}
		for _, part := range byObject {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return 0 },
	Step: func(state, input, output any) (bool, any) {
		next, answer := expect(state.(int), input.(step).verb)
		return answer == output, next
	},
}

func expect(state int, verb string) (next int, answer string) {
	const granted, denied = 1, 2
	either := func(fits bool, next int, yes, no string) (int, string) {
		if fits {
			return next, yes
		}
		return state, no
	}
	switch verb {
	case "call":
		return either(state+callHold <= runBudget, state+callHold, fmt.Sprint("allow ", runBudget-state-callHold), "limit_reached")
	case "complete":
		return state - callHold + callCost, "done"
	case "spend":
		return either(state+tokenCeiling <= taskBudget, state+tokenCeiling, "allow", "task_budget_exceeded")
	case "redeem":
		return either(state == 0, 1, "accepted", "already_used")
	case "freeze":
		return 1, "done"
	case "try":
		return either(state == 0, 0, "allow", "frozen")
	case "approve":
		return either(state != denied, granted, "granted", "denied")
	case "deny":
		return either(state != granted, denied, "denied", "granted")
	default: // the agent asks again
		return state, []string{"approval_required", "allow", "approval_denied"}[state]
	}
}

// load is agents, approvers and merchants, who race each other through both gateways and retry until they are answered.
type load struct {
	*fleet
	// ctx ends only if answers are given up on.
	ctx   context.Context
	keys  map[string]string
	began time.Time

	mu      sync.Mutex
	history []porcupine.Operation
	errs    []string
	// setbacks has when each failure that was retried was last seen.
	setbacks map[string]string
	// rounds counts those that are finished, of each kind.
	rounds [4]atomic.Int64
}

func newLoad(ctx context.Context, f *fleet) *load {
	l := &load{fleet: f, ctx: ctx, keys: map[string]string{"root": f.RootKey}, began: time.Now(), setbacks: map[string]string{}}
	must(f.root().ApplyPolicy(ctx, []byte(fleetPolicy), client.ApplyOptions{}))
	for name, grant := range map[string]api.Grant{
		"agent": {Tenant: "acme", Role: "bot", Agent: "buyer"}, "shop": {Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"shop"}},
		"approve": {Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}, "deny": {Tenant: "acme", User: "bob", Scopes: []string{"approval:decide"}},
	} {
		l.keys[name] = must(f.root().CreateKey(ctx, api.KeyRequest{Grant: grant})).Secret
	}
	return l
}

// persist repeats a request until it is answered or refused. It reports whether it was answered.
func persist[Answer any](l *load, who string, ask func(context.Context, *client.Client) (*Answer, error)) (*Answer, bool) {
	for l.ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(l.ctx, 10*time.Second)
		answer, err := ask(attempt, l.Balanced(l.keys[who]))
		cancel()
		if err == nil {
			return answer, true
		} else if !l.mayRetry(who, err) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return new(Answer), false
}

func (l *load) mayRetry(who string, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if problem, refused := errors.AsType[*api.Problem](err); refused && problem.Status < http.StatusTooManyRequests {
		l.errs = append(l.errs, who+" was refused: "+problem.Detail)
		return false
	}
	l.setbacks[fmt.Sprintf("%s: %.100s", who, err)] = time.Now().Format(time.TimeOnly)
	return true
}

// record puts a request into the history, from its first attempt to its answer.
func record[Answer any](l *load, who string, asked step, ask func(context.Context, *client.Client) (*Answer, error), read func(*Answer) string) *Answer {
	called := time.Since(l.began)
	answer, answered := persist(l, who, ask)
	if answered {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.history = append(l.history, porcupine.Operation{Input: asked, Call: int64(called), Output: read(answer), Return: int64(time.Since(l.began))})
	}
	return answer
}

func done[Answer any](*Answer) string { return "done" }

func atOnce(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// run plays rounds of each kind side by side, and returns once those under way at the end of the context have finished.
func (l *load) run(until context.Context) {
	kinds := []func(name string){l.shareABudget, l.buy, l.askPeople, l.freeze}
	atOnce(len(kinds), func(kind int) {
		for round := 0; until.Err() == nil; round++ {
			kinds[kind](fmt.Sprint("r", kind, "-", round))
			l.rounds[kind].Add(1)
			time.Sleep(time.Duration(1+kind*kind) * 100 * time.Millisecond)
		}
	})
}

func (l *load) ask(asked step, tool string, read func(*api.Decision) string) *api.Decision {
	return record(l, "agent", asked, func(ctx context.Context, remit *client.Client) (*api.Decision, error) {
		return remit.Ask(ctx, intent(asked.id, asked.object, tool))
	}, read)
}

func (l *load) shareABudget(run string) {
	atOnce(5, func(agent int) {
		for call := range 3 {
			id := fmt.Sprint(run, "-", agent, "-", call)
			if l.ask(step{run, "call", id}, "costly", func(decision *api.Decision) string {
				if decision.Decision == api.Allow {
					return "allow " + decision.Limits[0].RemainingUSD.String()
				}
				return verdict(decision)
			}).Decision == api.Allow {
				record(l, "agent", step{run, "complete", id}, func(ctx context.Context, remit *client.Client) (*api.Receipt, error) {
					return remit.Complete(ctx, id, api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(callCost * api.Dollar)})
				}, done)
			}
		}
	})
}

func (l *load) buy(task string) {
	persist(l, "root", func(ctx context.Context, remit *client.Client) (*api.Task, error) {
		return remit.OpenTask(ctx, api.TaskRequest{TaskID: task, Tenant: "acme", Spenders: []string{"agent:buyer"}, Currency: "EUR", BudgetMinor: taskBudget})
	})
	atOnce(4, func(buyer int) {
		id := fmt.Sprint(task, "-", buyer)
		token := record(l, "agent", step{task, "spend", id}, func(ctx context.Context, remit *client.Client) (*api.Decision, error) {
			return remit.RequestToken(ctx, api.SpendRequest{IntentID: id, RunID: task, TaskID: task, MerchantID: "shop", AmountCeilingMinor: tokenCeiling, Currency: "EUR"})
		}, verdict)
		if token.Decision != api.Allow {
			return
		}
		atOnce(3, func(order int) {
			use := fmt.Sprint(id, "-", order)
			record(l, "shop", step{token.Nonce, "redeem", use}, func(ctx context.Context, remit *client.Client) (*api.Redemption, error) {
				return remit.Redeem(ctx, api.RedemptionRequest{Token: token.Token, MerchantID: "shop", AmountMinor: tokenCeiling, Currency: "EUR", UseID: use})
			}, result)
		})
	})
}

func (l *load) askPeople(run string) {
	id := l.ask(step{run, "again", run}, "guarded", verdict).ApprovalID
	if id == "" {
		return
	}
	look := func(ctx context.Context, remit *client.Client) (*api.Approval, error) { return remit.Approval(ctx, id) }
	seen, _ := persist(l, "root", look)
	atOnce(2, func(i int) {
		vote := []string{"approve", "deny"}[i]
		record(l, vote, step{run, vote, ""}, func(ctx context.Context, remit *client.Client) (*api.Approval, error) {
			approval, err := remit.DecideApproval(ctx, id, api.ApprovalDecision{Verdict: api.VoteVerdict(vote), ArgumentsSHA256: seen.ArgumentsSHA256})
			if problem, refused := errors.AsType[*api.Problem](err); refused && problem.Code == api.CodeConflict {
				return look(ctx, remit) // it has ended
			}
			return approval, err
		}, func(approval *api.Approval) string { return string(approval.Status) })
	})
	l.ask(step{run, "again", run}, "guarded", verdict)
}

// freeze is rare after a while, since there can only be so many.
func (l *load) freeze(run string) {
	atOnce(3, func(i int) {
		if i == 0 && l.rounds[3].Load() < 300 {
			record(l, "root", step{run, "freeze", ""}, func(ctx context.Context, remit *client.Client) (*api.Freeze, error) {
				return remit.Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tenant: "acme", RunID: run}, Reason: "r"})
			}, done)
		}
		for call := range 2 {
			l.ask(step{run, "try", fmt.Sprint(run, "-", i, "-", call)}, "free", verdict)
		}
	})
}

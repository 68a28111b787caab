package cluster_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// A call of the tool "costly" holds 3 dollars of its run's 10, and is charged 1. A task has room for two tokens. An order has
// room for three refunds, and a sub-agent's cap for two calls of "costly".
const (
	runBudget, callHold, callCost = 10, 3, 1
	taskBudget, tokenCeiling      = 250, 100
	refundTotal, refundAmount     = 100, 30
	childCap                      = 7

	clusterPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", tool:guarded_requires_approval, spend:request, delegate]}]
tools:
  - &free {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, default_timeout_ms: 3600000}
  - {<<: *free, tool_id: guarded, summary: s}
  - {<<: *free, tool_id: refund}
  - {<<: *free, tool_id: logged, logging: encrypted, retention_policy: day}
  - {tool_id: costly, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 3, default_timeout_ms: 3600000}
retention_policies: [{name: day, keep: 1d}]
limits:
  - {name: cap, per: [run], max_cost_usd: 10}
  - {name: refunds, tools: [refund], per: [arguments.order], window: 24h, sum: arguments.amount, max_sum: 100}
approvers: [{user: ann}, {user: bob}]
approval_policies: [{name: default, approvers: [ann, bob]}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, max_token_ttl: 1h, currencies: [{currency: EUR}]}
rails: {direct: {settlement_deadline: 99h}}
`
)

// maxFreezes limits the freezes that the workload sets, since Remit allows only so many at a time.
const maxFreezes = 300

// step is one request in the history. Its object is the run, order, task, token or approval that it acts on.
type step struct{ object, verb, id string }

// model specifies Remit as a single machine that never fails, for the linearizability check. Each object's state is one
// number, and each response is one string.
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
		next, answer := applyStep(state.(int), input.(step).verb)
		return answer == output, next
	},
}

// applyStep returns the state and the response that the model gives for a verb.
func applyStep(state int, verb string) (next int, answer string) {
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
	case "refund":
		sum := state + refundAmount
		return either(sum <= refundTotal, sum, fmt.Sprint("allow ", refundTotal-sum), "limit_reached")
	case "delegated":
		return either(state+callHold <= childCap, state+callHold, "allow", "limit_reached")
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

// faultWorkload plays agents, approvers and merchants that race each other through both gateways, and retry until they
// get a response.
type faultWorkload struct {
	*testCluster
	// ctx is cancelled only when the test stops waiting for responses.
	ctx   context.Context
	keys  map[string]string
	began time.Time

	mu      sync.Mutex
	history []porcupine.Operation
	errs    []string
	// retriedErrors maps each error that was retried to the time when it was last seen.
	retriedErrors map[string]string
	// rounds counts the finished rounds of each kind.
	rounds [5]atomic.Int64
}

func newFaultWorkload(ctx context.Context, c *testCluster) *faultWorkload {
	w := &faultWorkload{
		testCluster: c, ctx: ctx, keys: map[string]string{"root": c.RootKey}, began: time.Now(), retriedErrors: map[string]string{},
	}
	testbed.Must(c.root().ApplyPolicy(ctx, []byte(clusterPolicy), client.ApplyOptions{}))
	for name, grant := range map[string]api.Grant{
		"agent": {Tenant: "acme", Role: "bot", Agent: "buyer"}, "shop": {Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"shop"}},
		"approve": {Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}},
		"deny":    {Tenant: "acme", User: "bob", Scopes: []string{"approval:decide"}},
	} {
		w.keys[name] = testbed.Must(c.root().CreateKey(ctx, api.KeyRequest{Grant: grant})).Secret
	}
	return w
}

// retry repeats a request until it succeeds or is refused for good. It reports whether the request succeeded.
func retry[Answer any](w *faultWorkload, who string, ask func(context.Context, *client.Client) (*Answer, error)) (*Answer, bool) {
	for w.ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(w.ctx, 10*time.Second)
		answer, err := ask(attempt, w.Balanced(w.keys[who]))
		cancel()
		if err == nil {
			return answer, true
		}
		if !w.mayRetry(who, err) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return new(Answer), false
}

func (w *faultWorkload) mayRetry(who string, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if problem, refused := errors.AsType[*api.Problem](err); refused && problem.Status < http.StatusTooManyRequests {
		w.errs = append(w.errs, who+" was refused: "+problem.Detail)
		return false
	}
	w.retriedErrors[fmt.Sprintf("%s: %.100s", who, err)] = time.Now().Format(time.TimeOnly)
	return true
}

// record makes a request and adds it to the history, as lasting from its first attempt until its response.
func record[Answer any](
	w *faultWorkload, who string, asked step, ask func(context.Context, *client.Client) (*Answer, error), read func(*Answer) string,
) *Answer {
	called := time.Since(w.began)
	answer, answered := retry(w, who, ask)
	if answered {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.history = append(w.history,
			porcupine.Operation{Input: asked, Call: int64(called), Output: read(answer), Return: int64(time.Since(w.began))})
	}
	return answer
}

// done is the model's response for a request whose result does not matter.
func done[Answer any](*Answer) string { return "done" }

// run plays rounds of every kind concurrently until the context ends, and lets the rounds in progress finish.
func (w *faultWorkload) run(until context.Context) {
	kinds := []func(name string){w.raceForBudget, w.raceForTokens, w.raceVotes, w.raceFreeze, w.raceForSumAndCap}
	pauses := []time.Duration{100, 200, 500, 1000, 800}
	testkit.Concurrently(len(kinds), func(kind int) {
		for round := 0; until.Err() == nil; round++ {
			kinds[kind](fmt.Sprint("r", kind, "-", round))
			w.rounds[kind].Add(1)
			time.Sleep(pauses[kind] * time.Millisecond)
		}
	})
}

func (w *faultWorkload) ask(asked step, tool string, read func(*api.Decision) string) *api.Decision {
	return record(w, "agent", asked, func(ctx context.Context, remit *client.Client) (*api.Decision, error) {
		return remit.Ask(ctx, testkit.Intent(asked.id, asked.object, tool))
	}, read)
}

// raceForBudget has five agents compete for one run's budget.
func (w *faultWorkload) raceForBudget(run string) {
	testkit.Concurrently(5, func(agent int) {
		for call := range 3 {
			id := fmt.Sprint(run, "-", agent, "-", call)
			decision := w.ask(step{run, "call", id}, "costly", func(decision *api.Decision) string {
				if decision.Decision == api.Allow {
					return "allow " + decision.Limits[0].RemainingUSD.String()
				}
				return testkit.Verdict(decision)
			})
			if decision.Decision == api.Allow {
				record(w, "agent", step{run, "complete", id}, func(ctx context.Context, remit *client.Client) (*api.Receipt, error) {
					return remit.Complete(ctx, id, api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(callCost * api.Dollar)})
				}, done)
			}
		}
	})
}

// raceForSumAndCap has four refunds compete for one order's sum, while three calls of a new sub-agent compete for its cap.
func (w *faultWorkload) raceForSumAndCap(name string) {
	order := name + "-order"
	child, created := retry(w, "agent", func(ctx context.Context, remit *client.Client) (*api.NewKey, error) {
		return remit.CreateDelegation(ctx,
			api.DelegationRequest{RequestID: name, Agent: "helper", MaxCostUSD: new(childCap * api.Dollar), TTL: "10m", RunID: name})
	})
	if !created {
		return
	}
	const refunds, calls = 4, 3
	testkit.Concurrently(refunds+calls, func(i int) {
		id := fmt.Sprint(name, "-", i)
		if i >= refunds {
			record(w, "agent", step{name, "delegated", id}, func(ctx context.Context, _ *client.Client) (*api.Decision, error) {
				return w.Balanced(child.Secret).Ask(ctx, testkit.Intent(id, name, "costly"))
			}, testkit.Verdict)
			return
		}
		intent := testkit.Intent(id, id, "refund")
		intent.Arguments = fmt.Appendf(nil, `{"order": %q, "amount": %d}`, order, refundAmount)
		record(w, "agent", step{order, "refund", id}, func(ctx context.Context, remit *client.Client) (*api.Decision, error) {
			return remit.Ask(ctx, intent)
		}, func(decision *api.Decision) string {
			for _, limit := range decision.Limits {
				if decision.Decision == api.Allow && limit.RemainingSum != nil {
					return "allow " + limit.RemainingSum.String()
				}
			}
			return testkit.Verdict(decision)
		})
	})
}

// raceForTokens has four buyers compete for one task's budget, and tries to redeem each token three times at once.
func (w *faultWorkload) raceForTokens(task string) {
	retry(w, "root", func(ctx context.Context, remit *client.Client) (*api.Task, error) {
		return remit.OpenTask(ctx,
			api.TaskRequest{TaskID: task, Tenant: "acme", Spenders: []string{"agent:buyer"}, Currency: "EUR", BudgetMinor: taskBudget})
	})
	testkit.Concurrently(4, func(buyer int) {
		id := fmt.Sprint(task, "-", buyer)
		token := record(w, "agent", step{task, "spend", id}, func(ctx context.Context, remit *client.Client) (*api.Decision, error) {
			return remit.RequestToken(ctx, api.SpendRequest{
				IntentID: id, RunID: task, TaskID: task, MerchantID: "shop", AmountCeilingMinor: tokenCeiling, Currency: "EUR",
			})
		}, testkit.Verdict)
		if token.Decision != api.Allow {
			return
		}
		testkit.Concurrently(3, func(order int) {
			use := fmt.Sprint(id, "-", order)
			record(w, "shop", step{token.Nonce, "redeem", use}, func(ctx context.Context, remit *client.Client) (*api.Redemption, error) {
				return remit.Redeem(ctx,
					api.RedemptionRequest{Token: token.Token, MerchantID: "shop", AmountMinor: tokenCeiling, Currency: "EUR", UseID: use})
			}, testkit.Result)
		})
	})
}

// raceVotes races an approval against a denial of the same call.
func (w *faultWorkload) raceVotes(run string) {
	id := w.ask(step{run, "again", run}, "guarded", testkit.Verdict).ApprovalID
	if id == "" {
		return
	}
	fetch := func(ctx context.Context, remit *client.Client) (*api.Approval, error) { return remit.Approval(ctx, id) }
	seen, _ := retry(w, "root", fetch)
	testkit.Concurrently(2, func(i int) {
		vote := []string{"approve", "deny"}[i]
		record(w, vote, step{run, vote, ""}, func(ctx context.Context, remit *client.Client) (*api.Approval, error) {
			approval, err := remit.DecideApproval(ctx, id,
				api.ApprovalDecision{Verdict: api.VoteVerdict(vote), ArgumentsSHA256: seen.ArgumentsSHA256})
			if problem, refused := errors.AsType[*api.Problem](err); refused && problem.Code == api.CodeConflict {
				return fetch(ctx, remit) // the other vote has already ended the approval
			}
			return approval, err
		}, func(approval *api.Approval) string { return string(approval.Status) })
	})
	w.ask(step{run, "again", run}, "guarded", testkit.Verdict)
}

// raceFreeze races calls against a freeze of their run.
func (w *faultWorkload) raceFreeze(run string) {
	testkit.Concurrently(3, func(i int) {
		if i == 0 && w.rounds[3].Load() < maxFreezes {
			record(w, "root", step{run, "freeze", ""}, func(ctx context.Context, remit *client.Client) (*api.Freeze, error) {
				return remit.Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tenant: "acme", RunID: run}, Reason: "r"})
			}, done)
		}
		for call := range 2 {
			w.ask(step{run, "try", fmt.Sprint(run, "-", i, "-", call)}, "free", testkit.Verdict)
		}
	})
}

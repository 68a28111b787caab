package offline

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

// naivePolicy is a policy file as the naive model reads it. It shares no type with the product, which is given its JSON.
type naivePolicy struct {
	Version          int                   `json:"version"`
	Tenants          []map[string]string   `json:"tenants"`
	Roles            []map[string]any      `json:"roles"`
	Approvers        []map[string]string   `json:"approvers"`
	ApprovalPolicies []naiveApprovalPolicy `json:"approval_policies"`
	Tools            []*naiveTool          `json:"tools"`
	Limits           []*naiveLimit         `json:"limits"`
	Flows            []*naiveFlow          `json:"flows"`
	Observe          []map[string]string   `json:"observe,omitempty"`
}

type naiveApprovalPolicy struct {
	Name         string         `json:"name"`
	Approvers    []string       `json:"approvers"`
	Quorum       int            `json:"quorum"`
	ExpiresAfter string         `json:"expires_after"`
	Standing     map[string]any `json:"standing"`
}

type naiveTool struct {
	ID             string             `json:"tool_id"`
	RiskTier       string             `json:"risk_tier"`
	Price          *int64             `json:"cost_per_call_usd,omitzero"`
	MaxPrice       *int64             `json:"max_cost_per_call_usd,omitzero"`
	Classification string             `json:"data_classification,omitempty"`
	Labels         []string           `json:"labels,omitempty"`
	Requires       []naiveRequirement `json:"requires,omitempty"`
	ApprovalPolicy string             `json:"approval_policy"`

	// The model does not read these.
	Team          string   `json:"owner_team"`
	RollbackOwner string   `json:"rollback_owner"`
	Execution     string   `json:"execution_type"`
	Summary       string   `json:"summary"`
	Visible       []string `json:"visible_arguments,omitempty"`
	Editable      []string `json:"editable_arguments,omitempty"`
}

type naiveRequirement struct {
	After  string            `json:"after"`
	Same   map[string]string `json:"same,omitempty"`
	Within string            `json:"within,omitempty"`
}

type naiveLimit struct {
	Name       string   `json:"name"`
	Tools      []string `json:"tools,omitempty"`
	Per        []string `json:"per"`
	Window     string   `json:"window,omitempty"`
	MaxCost    int64    `json:"max_cost_usd,omitzero"`
	MaxCalls   int64    `json:"max_calls,omitzero"`
	MaxRepeats int64    `json:"max_repeats,omitzero"`
	Sum        string   `json:"sum,omitempty"`
	MaxSum     int64    `json:"max_sum,omitzero"`
	Observe    bool     `json:"observe,omitzero"`
}

type naiveFlow struct {
	Name   string              `json:"name"`
	After  []string            `json:"after"`
	Tools  map[string][]string `json:"tools"`
	Action string              `json:"action"`
	Per    []string            `json:"per,omitempty"`
	Window string              `json:"window,omitempty"`
}

// approvalLifetime is how long an approval waits for its votes, and how long a grant then waits for its agent.
const approvalLifetime = 10 * time.Minute

// randomPolicy returns one of a family of policies, which differ in their maximums and in which rules they have. No
// sliding window is longer than 256 seconds, so that a window is exact for a clock that moves by whole seconds.
func randomPolicy(random *rand.Rand, now time.Time) *naivePolicy {
	sometimes := func() bool { return random.IntN(5) == 0 }
	between := func(low, high int64) int64 { return low + random.Int64N(high-low+1) }
	tool := func(id, tier string, dollars int64, editable ...string) *naiveTool {
		return &naiveTool{
			ID: id, RiskTier: tier, Price: &dollars, ApprovalPolicy: "none",
			Team: "t", RollbackOwner: "t", Execution: "local_sdk", Summary: "s", Visible: editable, Editable: editable,
		}
	}

	lookup := tool("lookup", "read_only", 1)
	lookup.Classification = "customer_content"
	fetch := tool("fetch", "read_only", 0)
	fetch.Price, fetch.MaxPrice = nil, new(int64(5))
	fetch.Labels = []string{"untrusted"}
	refund := tool("refund", "reversible_write", 1)
	refund.Requires = []naiveRequirement{{After: "lookup", Same: map[string]string{"order": "id"}, Within: "4m"}}
	payout := tool("payout", "financial", 2, "order", "amount")
	payout.ApprovalPolicy = "default"
	payout.Requires = []naiveRequirement{{After: "lookup"}}
	deploy := tool("deploy", "irreversible_write", 0, "order", "amount")
	deploy.ApprovalPolicy = "pair"
	send := tool("send", "external_communication", 1, "order")
	if random.IntN(3) == 0 {
		refund.Requires = append(refund.Requires, naiveRequirement{After: "fetch"})
	}
	if random.IntN(2) == 0 {
		send.Requires = []naiveRequirement{{After: "lookup", Same: map[string]string{"order": "id", "shop": "shop"}, Within: "2m"}}
	}
	if sometimes() {
		payout.Requires[0].Same = map[string]string{"order": "id"}
	}
	if sometimes() {
		send.ApprovalPolicy = "default"
	}
	if sometimes() {
		deploy.Labels = []string{"untrusted"}
	}
	if random.IntN(2) == 0 {
		payout.Labels = []string{"paid"}
	}

	paying := []string{"refund", "payout"}
	limits := []*naiveLimit{
		{Name: "run-cost", Per: []string{"run"}, MaxCost: between(10, 50)},
		{Name: "key-cost", Per: []string{"key"}, Window: "3m", MaxCost: between(6, 30)},
		{Name: "user-sum", Tools: paying, Per: []string{"user"}, Window: "hour", Sum: "arguments.amount", MaxSum: between(40, 160)},
		{Name: "run-sum", Tools: []string{"refund", "deploy"}, Per: []string{"run"}, Sum: "arguments.amount", MaxSum: between(50, 200)},
		{Name: "order-sum", Tools: paying, Per: []string{"arguments.order"}, Window: "4m", Sum: "arguments.amount", MaxSum: between(40, 120)},
		{Name: "order-calls", Tools: []string{"refund"}, Per: []string{"arguments.order"}, Window: "2m", MaxCalls: between(1, 4)},
		{Name: "run-order-calls", Tools: []string{"send", "deploy"}, Per: []string{"run", "arguments.order"}, MaxCalls: between(2, 6)},
		{Name: "stuck", Per: []string{"run"}, MaxRepeats: between(2, 3)},
	}
	for _, limit := range limits {
		limit.Observe = random.IntN(12) == 0
	}

	both := []string{"untrusted", "customer_content"}
	flows := []*naiveFlow{
		{Name: "leak", After: both, Tools: map[string][]string{"risk_tiers": {"external_communication"}}, Action: "ask_approval"},
		{Name: "key-payout", After: both[:1], Tools: map[string][]string{"ids": {"payout"}}, Action: "deny", Per: []string{"key"}, Window: "20s"},
		{
			Name: "user-deploy", After: both, Tools: map[string][]string{"ids": {"deploy"}}, Action: "ask_approval",
			Per: []string{"user"}, Window: "1m",
		},
	}
	if sometimes() {
		flows[0].Action = "deny"
	}

	standing := map[string]any{"max_calls": maxStandingCalls, "max_for": maxStandingFor.String()}
	rules := &naivePolicy{
		Version:   1,
		Tenants:   []map[string]string{{"tenant_id": "acme"}, {"tenant_id": "globex"}},
		Roles:     []map[string]any{{"name": "bot", "scopes": []string{"tool:*", "delegate"}}},
		Approvers: []map[string]string{{"user": "ann"}, {"user": "bob"}},
		ApprovalPolicies: []naiveApprovalPolicy{
			{Name: "default", Approvers: []string{"ann", "bob"}, Quorum: 1, ExpiresAfter: approvalLifetime.String(), Standing: standing},
			{Name: "pair", Approvers: []string{"ann", "bob"}, Quorum: 2, ExpiresAfter: approvalLifetime.String(), Standing: standing},
		},
		Tools:  []*naiveTool{lookup, fetch, refund, payout, deploy, send},
		Limits: slices.DeleteFunc(limits, func(*naiveLimit) bool { return sometimes() }),
		Flows:  slices.DeleteFunc(flows, func(*naiveFlow) bool { return sometimes() }),
	}
	if sometimes() {
		rules.Observe = []map[string]string{{"tenant": "acme", "until": now.Add(80 * 24 * time.Hour).Format(time.RFC3339)}}
	}
	return rules
}

func (p *naivePolicy) tool(id string) *naiveTool {
	return p.Tools[slices.IndexFunc(p.Tools, func(tool *naiveTool) bool { return tool.ID == id })]
}

// limit returns the limit with this name, or nil.
func (p *naivePolicy) limit(name string) *naiveLimit {
	for _, limit := range p.Limits {
		if limit.Name == name {
			return limit
		}
	}
	return nil
}

// approvalPolicy returns the policy that says who approves a call of the tool.
func (p *naivePolicy) approvalPolicy(tool *naiveTool) naiveApprovalPolicy {
	at := slices.IndexFunc(p.ApprovalPolicies, func(a naiveApprovalPolicy) bool { return a.Name == tool.ApprovalPolicy })
	return p.ApprovalPolicies[max(at, 0)]
}

func (t *naiveTool) allLabels() []string {
	if t.Classification == "" {
		return t.Labels
	}
	return append([]string{t.Classification}, t.Labels...)
}

func (t *naiveTool) gives(label string) bool { return slices.Contains(t.allLabels(), label) }

func (l *naiveLimit) covers(tool string) bool {
	return l.Tools == nil || slices.Contains(l.Tools, tool)
}

func (f *naiveFlow) covers(tool *naiveTool) bool {
	return slices.Contains(f.Tools["ids"], tool.ID) || slices.Contains(f.Tools["risk_tiers"], tool.RiskTier)
}

func length(duration string) time.Duration { return testbed.Must(time.ParseDuration(duration)) }

package audit

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// unnamedAgent stands for the agent of a key that has none.
const unnamedAgent = "(unnamed)"

// printTree prints a run's sub-agents, each indented under its parent. It prints nothing for a run without any.
func printTree(out *cmdutil.Output, tree *api.Tree) {
	if len(tree.Branches) == 0 {
		return
	}
	out.Linef("Sub-agents, each with the calls of those below it:")
	out.Row("AGENT", "KEY", "ALLOWED", "DENIED", "OWN USD", "COST USD", "HELD USD", "CAP USD")
	for _, branch := range tree.Branches {
		name := strings.Repeat("  ", branch.Level-1) + cmp.Or(branch.Agent, unnamedAgent)
		out.Row(name, branch.KeyID, branch.Allowed, branch.Denied, branch.OwnCostUSD, branch.CostUSD, branch.HeldUSD,
			capText(branch.MaxCostUSD))
	}
	if tree.BranchesLeftOut > 0 {
		out.Linef("The %d cheapest branches are not listed. Their calls count in their ancestors' totals.", tree.BranchesLeftOut)
	}
}

func capText(maxCost *api.USD) string {
	if maxCost == nil {
		return ""
	}
	return maxCost.String()
}

// chainText names the agents in the chain of a sub-agent's call, from the top down. For any other call it returns "".
func chainText(call *events.Call) string {
	var names []string
	for _, link := range call.Links() {
		names = append(names, cmp.Or(link.Agent, link.KeyID))
	}
	return strings.Join(names, ">")
}

// provenKey is a key in a chain that a run's evidence proves.
type provenKey struct {
	KeyID string `json:"key_id"`
	api.Delegation
	Agent  string   `json:"agent,omitempty"`
	Role   string   `json:"role,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
}

func describeChainKeys(keys []*events.KeyCreated) []provenKey {
	described := make([]provenKey, len(keys))
	for i, key := range keys {
		described[i] = provenKey{KeyID: key.KeyID, Delegation: key.Delegation, Agent: key.Agent, Role: key.Role, Scopes: key.Scopes}
	}
	return described
}

func printChainKeys(out *cmdutil.Output, keys []provenKey) {
	if len(keys) == 0 {
		return
	}
	out.Linef("The chain of each sub-agent's call agrees with the creation of these keys:")
	out.Row("KEY", "AGENT", "DELEGATED BY", "CAP USD", "ROLE", "SCOPES")
	for _, key := range keys {
		out.Row(key.KeyID, key.Agent, key.ParentKeyID, capText(key.MaxCostUSD), key.Role, key.Scopes)
	}
}

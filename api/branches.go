package api

// MaxBranches limits the branches that a trail lists. The costliest are listed, and their totals include all the others.
//
//remit:limit Reports and the console | count | Branches in a run's tree of sub-agents | The cheapest are only counted
const MaxBranches = 1000

// Branch is one key in a run's tree of sub-agents. Unless a field says otherwise, it covers the key's own calls in the
// run and those of all its descendants. The branches at level 1 therefore add up to the run.
type Branch struct {
	KeyID string `json:"key_id"`
	Delegation
	// Level is 1 for a key that an operator created, 2 for its sub-agents, and so on.
	Level int `json:"level"`
	// Agent is the agent of the calls at level 1. At any other level it is the name that the parent chose.
	Agent   string `json:"agent,omitempty"`
	Allowed uint64 `json:"allowed"`
	Denied  uint64 `json:"denied"`
	// DeniedByCap counts the calls that were denied because this key's MaxCostUSD had no room for them.
	DeniedByCap uint64 `json:"denied_by_cap"`
	// CostUSD is the total charged so far. It does not include HeldUSD, which is reserved for the open calls.
	CostUSD USD `json:"cost_usd"`
	HeldUSD USD `json:"held_usd"`
	// OwnCostUSD is the part of CostUSD that the key's own calls were charged.
	OwnCostUSD USD `json:"own_cost_usd"`
}

// Tree shows who delegated to whom in a run, and what each branch cost. It is empty unless a sub-agent has made a call.
type Tree struct {
	// Branches has the keys that have called in the run, and their ancestors. Each is followed by its descendants, and
	// siblings are in the order of their first calls.
	Branches []Branch `json:"branches,omitempty"`
	// BranchesLeftOut counts the branches beyond [MaxBranches].
	BranchesLeftOut uint64 `json:"branches_left_out,omitzero"`
}

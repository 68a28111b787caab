package api

// MaxRevocationItems limits the length of each list in a Revocation.
//
//remit:limit Keys and freezes | count | Keys, tokens, votes or transfers that a revocation lists, of each | The rest also end, unlisted
const MaxRevocationItems = 1000

// Revocation describes a revoked key and everything that ends with it.
type Revocation struct {
	Key
	// DryRun is true if this is a preview, and nothing was revoked.
	DryRun bool `json:"dry_run"`
	// Descendants are the keys that this key created, directly or indirectly, and that are revoked with it.
	Descendants Affected[Key] `json:"descendants"`
	// Tokens are the spend tokens of all these keys that could still be used.
	Tokens Affected[Payment] `json:"tokens"`
	// Votes are these keys' votes on approvals that are open, or granted and not yet used.
	Votes Affected[CastVote] `json:"votes"`
	// Transfers are these keys' bank transfers that are not yet in a file. They count as spent, so they remain unless
	// an operator cancels them.
	Transfers Affected[Transfer] `json:"transfers"`
}

// UserRevocation describes everything that ends when all of a user's keys are revoked.
type UserRevocation struct {
	User string `json:"user"`
	// Tenant is empty if the user is revoked in every tenant.
	Tenant string `json:"tenant,omitempty"`
	// DryRun is true if this is a preview, and nothing was revoked.
	DryRun bool `json:"dry_run"`
	// Keys are the keys that state the user, and those that descend from them.
	Keys Affected[Key] `json:"keys"`
	// Tokens, Votes and Transfers are as in a Revocation.
	Tokens    Affected[Payment]  `json:"tokens"`
	Votes     Affected[CastVote] `json:"votes"`
	Transfers Affected[Transfer] `json:"transfers"`
}

// Affected counts the items of one kind that a revocation affects, and lists the first MaxRevocationItems of them.
type Affected[Item any] struct {
	Total int    `json:"total"`
	Items []Item `json:"items"`
	// Unknown is true if the service that owns the items did not answer. The revocation still applies to them.
	Unknown bool `json:"unknown,omitzero"`
}

// Add counts an item, and lists it if there is room.
func (a *Affected[Item]) Add(item Item) {
	a.Total++
	if len(a.Items) < MaxRevocationItems {
		a.Items = append(a.Items, item)
	}
}

// CastVote identifies a vote: the approval, the user who voted, and the key that they used.
type CastVote struct {
	ApprovalID string         `json:"approval_id"`
	Status     ApprovalStatus `json:"status"`
	Tenant     string         `json:"tenant"`
	User       string         `json:"user"`
	KeyID      string         `json:"key_id"`
}

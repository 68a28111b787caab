package api

// MaxRevocationItems bounds each list in a Revocation.
const MaxRevocationItems = 1000

// Revocation is a key, and what ends with it.
type Revocation struct {
	Key
	// DryRun is true if nothing has been revoked.
	DryRun bool `json:"dry_run"`
	// Descendants are the keys that came from it, at any depth, and that end with it.
	Descendants Affected[Key] `json:"descendants"`
	// Tokens are the spend tokens of all these keys that could still be used.
	Tokens Affected[Payment] `json:"tokens"`
	// Votes are their votes on approvals that are open, or granted and not yet used.
	Votes Affected[CastVote] `json:"votes"`
	// Transfers are their bank transfers that are in no file yet. These have been spent, and stay unless they are cancelled.
	Transfers Affected[Transfer] `json:"transfers"`
}

// Affected counts what a revocation concerns, and lists the first MaxRevocationItems.
type Affected[Item any] struct {
	Total int    `json:"total"`
	Items []Item `json:"items"`
	// Unknown is true if the service that keeps them did not answer. The revocation binds it all the same.
	Unknown bool `json:"unknown,omitzero"`
}

// Add counts an item, and lists it if there is room.
func (a *Affected[Item]) Add(item Item) {
	a.Total++
	if len(a.Items) < MaxRevocationItems {
		a.Items = append(a.Items, item)
	}
}

// CastVote says who has approved what, and with which key.
type CastVote struct {
	ApprovalID string         `json:"approval_id"`
	Status     ApprovalStatus `json:"status"`
	Tenant     string         `json:"tenant"`
	User       string         `json:"user"`
	KeyID      string         `json:"key_id"`
}

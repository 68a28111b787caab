package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The commands about disputed and corrected costs.
var (
	ListDisputes = define[Page, api.List[api.Dispute]](events.Ledger, "list_disputes", Quick)
	CorrectCost  = define[CostChange, api.CorrectedCost](events.Ledger, "correct_cost", Quick)
	// LocateCall returns the positions of the commits that describe a call and its cost.
	LocateCall = define[string, []uint64](events.Audit, "locate_call", Slow)
)

// CostChange corrects a call's cost or, if Confirms is set, accepts the disputed cost.
type CostChange struct {
	api.CostCorrection
	CallID   string `json:"call_id"`
	Confirms bool   `json:"confirms"`
	// Positions come from LocateCall. Without them, the ledger finds only a call that is disputed or was recently
	// corrected.
	Positions []uint64 `json:"positions"`
}

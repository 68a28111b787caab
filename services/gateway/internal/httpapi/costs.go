package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) costRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/costs/disputed",
			Name:    "listDisputes",
			Summary: "List the disputed costs that wait for an operator, oldest first. " +
				"Needs admin:reconcile, admin:tasks or admin:audit.",
			Query:   paged(),
			Handler: forward(a.Client, commands.ListDisputes, readPage),
		},
		{
			Pattern: "POST /v1/costs/{call_id}/confirm",
			Name:    "confirmCost",
			Summary: "Accept a disputed cost as it was reported. Needs admin:reconcile.",
			Body:    api.CostConfirmation{},
			Handler: forward(a.Client, commands.CorrectCost, readCostConfirmation),
		},
		{
			Pattern: "POST /v1/costs/{call_id}/correct",
			Name:    "correctCost",
			Summary: "Replace the cost of any call that has ended. Needs admin:reconcile.",
			Body:    api.CostCorrection{},
			Handler: router.JSON(a.correctCost),
		},
	}
}

func readCostConfirmation(x *router.Exchange) (commands.CostChange, error) {
	callID, idErr := pathID(x, "call_id")
	confirmation, err := router.ReadJSON[api.CostConfirmation](x)
	change := commands.CostChange{CostCorrection: api.CostCorrection{Reason: confirmation.Reason}, CallID: callID, Confirms: true}
	return change, cmp.Or(idErr, err)
}

// correctCost replaces a call's cost. If the ledger no longer remembers the call, the audit service looks up in
// ClickHouse where its commits are, and the ledger is asked again with those positions. The ledger is asked first so
// that a dispute can be resolved while ClickHouse is down.
func (a *API) correctCost(x *router.Exchange) (api.CorrectedCost, error) {
	callID, idErr := pathID(x, "call_id")
	correction, err := router.ReadJSON[api.CostCorrection](x)
	if err := cmp.Or(idErr, err); err != nil {
		return api.CorrectedCost{}, err
	}
	change := commands.CostChange{CostCorrection: correction, CallID: callID}
	corrected, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.CorrectCost, change)
	if !edge.HasCode(err, api.CodeNotFound) {
		return corrected, err
	}
	change.Positions, err = edge.Send(x.Context(), a.Client, x.KeyID, commands.LocateCall, callID)
	if err != nil {
		return api.CorrectedCost{}, err
	}
	return edge.Send(x.Context(), a.Client, x.KeyID, commands.CorrectCost, change)
}

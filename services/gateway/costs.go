package gateway

import (
	"cmp"
	"errors"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (g *gateway) costRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/costs/disputed", Name: "listDisputes",
			Summary: "List the reported costs that wait for an operator, oldest first. Needs admin:reconcile, admin:tasks or admin:audit.",
			Query:   paged, Handler: forward(g, commands.ListDisputes, readPage),
		},
		{
			Pattern: "POST /v1/costs/{call_id}/confirm", Name: "confirmCost", Summary: "Accept a disputed cost as it was reported. Needs admin:reconcile.",
			Body: api.CostConfirmation{}, Handler: forward(g, commands.CorrectCost, readCostConfirmation),
		},
		{
			Pattern: "POST /v1/costs/{call_id}/correct", Name: "correctCost", Summary: "Replace the cost of any call that has ended. Needs admin:reconcile.",
			Body: api.CostCorrection{}, Handler: router.Handler{Reply: api.CorrectedCost{}, Serve: g.correctCost},
		},
	}
}

func readCostConfirmation(x *router.Exchange) (commands.CostChange, error) {
	callID, idErr := readPathID("call_id")(x)
	confirmation, err := router.ReadJSON[api.CostConfirmation](x)
	return commands.CostChange{CostCorrection: api.CostCorrection{Reason: confirmation.Reason}, CallID: callID, Confirms: true}, cmp.Or(idErr, err)
}

// correctCost asks the ledger first, so that a dispute can be ended while ClickHouse is down.
func (g *gateway) correctCost(x *router.Exchange) error {
	callID, idErr := readPathID("call_id")(x)
	correction, err := router.ReadJSON[api.CostCorrection](x)
	if err := cmp.Or(idErr, err); err != nil {
		return err
	}
	change := commands.CostChange{CostCorrection: correction, CallID: callID}
	corrected, err := call(g, x, commands.CorrectCost, change)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeNotFound {
		if change.Positions, err = call(g, x, commands.LocateCall, callID); err == nil {
			corrected, err = call(g, x, commands.CorrectCost, change)
		}
	}
	if err != nil {
		return err
	}
	return x.RespondJSON(corrected)
}

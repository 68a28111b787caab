package console

import (
	"strings"

	"github.com/remit-gateway/remit/api"
)

// costChange is an operator's ruling on the cost of a call.
type costChange struct {
	callID, reason string
	// confirm is true if the reported cost stands. Otherwise cost replaces it.
	confirm bool
	cost    api.USD
}

// readCostChange reads either of the forms on the page of costs.
func readCostChange(form input) (costChange, error) {
	change := costChange{
		callID:  strings.TrimSpace(form.Posted("call_id")),
		reason:  form.Posted("reason"),
		confirm: form.Posted("confirm") != "",
	}
	if change.callID == "" {
		return costChange{}, api.CodeInvalid.Problemf("name the call whose cost is wrong")
	}
	if change.confirm {
		return change, nil
	}
	cost, err := api.ParseUSD(strings.TrimSpace(form.Posted("cost_usd")))
	if err != nil {
		return costChange{}, api.CodeInvalid.Problemf("the cost %v", err)
	}
	change.cost = cost
	return change, nil
}

package console

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func changeCost(v *visit) (string, error) {
	callID, reason := strings.TrimSpace(v.typed("call_id")), v.typed("reason")
	if callID == "" {
		return "", api.CodeInvalid.Problemf("name the call whose cost is wrong")
	}
	if v.typed("confirm") != "" {
		_, err := v.remit.ConfirmCost(v.Context(), callID, reason)
		return link("costs", "done", "confirmed"), err
	}
	cost, err := money.Parse(strings.TrimSpace(v.typed("cost_usd")))
	if err != nil {
		return "", api.CodeInvalid.Problemf("the cost %v", err)
	}
	_, err = v.remit.CorrectCost(v.Context(), callID, cost, reason)
	return link("costs", "done", "corrected"), err
}

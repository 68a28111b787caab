package console

func loadDisputes(r *request) (any, error) { return r.api.Disputes(r.ctx, r.listPage()) }

// submitCost confirms or corrects the cost of a call.
func submitCost(r *request) (next string, err error) {
	change, err := readCostChange(r.input)
	if err != nil {
		return "", err
	}
	if change.confirm {
		_, err = r.api.ConfirmCost(r.ctx, change.callID, change.reason)
		return link("costs", "done", "confirmed"), err
	}
	_, err = r.api.CorrectCost(r.ctx, change.callID, change.cost, change.reason)
	return link("costs", "done", "corrected"), err
}

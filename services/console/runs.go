package console

import "github.com/remit-gateway/remit/api"

type runPage struct {
	Trail *api.Trail
	// Payments is keyed by the id of the call that asked for the payment.
	Payments map[string]*api.Payment
	// Rollbacks are the calls on this page that may have to be undone, newest first.
	Rollbacks []api.Call
	// Partial is true if the run has calls on other pages too, which Rollbacks leaves out.
	Partial bool
	Budgets section[api.List[api.Budget]]
}

// newRunPage returns the page for a part of a run's trail. The cursor is the one that the part was fetched with.
func newRunPage(trail *api.Trail, cursor string, budgets section[api.List[api.Budget]]) *runPage {
	page := &runPage{
		Trail:     trail,
		Payments:  map[string]*api.Payment{},
		Rollbacks: trail.Rollbacks(),
		Partial:   cursor != "" || trail.NextCursor != nil,
		Budgets:   budgets,
	}
	for _, payment := range trail.Payments {
		page.Payments[payment.CallID] = &payment
	}
	return page
}

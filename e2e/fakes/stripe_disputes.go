package fakes

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// MoveDisputeFunds credits the account for a dispute of the latest capture or, if the amount is negative, takes a credit
// back.
func (s *Stripe) MoveDisputeFunds(amount int64) {
	var shown object
	s.locked(func() {
		disputed := s.transactions[len(s.transactions)-1]
		if len(s.disputes) == 0 || s.disputes[len(s.disputes)-1]["transaction"] != disputed["id"] {
			s.disputes = append(s.disputes, object{"id": s.newID("idp"), "object": "issuing.dispute", "created": unixNow(), "transaction": disputed["id"]})
		}
		dispute := s.disputes[len(s.disputes)-1]
		funds, _ := dispute["balance_transactions"].([]object)
		dispute["balance_transactions"] = append(funds, object{
			"id": s.newID("txn"), "object": "balance_transaction", "type": "issuing_dispute",
			"amount": amount, "fee": 0, "net": amount, "currency": disputed["currency"], "created": unixNow(),
		})
		shown = s.showDispute(dispute, nil, "")
	})
	kind := "issuing_dispute.funds_reinstated"
	if amount < 0 {
		kind = "issuing_dispute.funds_rescinded"
	}
	s.send(kind, shown)
	s.send("issuing_dispute.closed", shown)
}

// showDispute includes a dispute's transaction and its funds only if the request expands them.
func (s *Stripe) showDispute(dispute object, form url.Values, prefix string) object {
	expanded := slices.Concat(slices.Collect(maps.Values(form))...)
	shown := maps.Clone(dispute)
	if id, _ := dispute["transaction"].(string); slices.Contains(expanded, prefix+"transaction") {
		shown["transaction"] = s.transactions[withID(s.transactions, id)]
	}
	if !slices.Contains(expanded, prefix+"balance_transactions") {
		delete(shown, "balance_transactions")
	}
	return shown
}

func (s *Stripe) getDispute(r *http.Request, form url.Values) (int, any) {
	if at := withID(s.disputes, r.PathValue("id")); at >= 0 {
		return http.StatusOK, s.showDispute(s.disputes[at], form, "")
	}
	return stripeError(http.StatusNotFound, "invalid_request_error", "no such dispute")
}

func (s *Stripe) listDisputes(_ *http.Request, form url.Values) (int, any) {
	var shown []object
	for _, dispute := range s.disputes {
		shown = append(shown, s.showDispute(dispute, form, "data."))
	}
	return s.list(shown, form)
}

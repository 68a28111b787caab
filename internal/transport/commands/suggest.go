package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// SuggestPolicy asks audit for the policy that the calls of a period need.
var SuggestPolicy = define[SuggestionRequest, api.Suggestion](events.Audit, "suggest_policy", Slow)

// SuggestionRequest is a policy as it was sent, or none for the policy in force, and the calls to provide for.
type SuggestionRequest struct {
	PolicyText
	Span
	Tenant   string `json:"tenant"`
	Approver string `json:"approver"`
}

package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// SuggestOptions says which calls a suggestion provides for.
type SuggestOptions struct {
	// Span is api.DefaultSuggestionSpan up to now, if it is empty.
	Span
	// Tenant is the only tenant to provide for, and to stop observing. If it is empty, all are.
	Tenant string
	// Approver is the user who approves the calls of new tools, if the policy has no default approval policy.
	Approver string
}

// SuggestPolicy returns a policy file's policy together with the least that past calls need. If file is empty, it adds
// to the policy in force. It changes nothing.
func (c *Client) SuggestPolicy(ctx context.Context, file []byte, options SuggestOptions) (*api.Suggestion, error) {
	ask := Page{Tenant: options.Tenant}.get("/v1/policy/suggestions",
		"since", options.Since, "until", options.Until, "approver", options.Approver)
	ask.method = http.MethodPost
	ask.body = file
	return fetch[api.Suggestion](ctx, c, ask)
}

package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) approvalRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/approvals",
			Name:    "listApprovals",
			Summary: "List approvals, oldest first. " +
				"A key with approval:decide sees its user's, and one with admin:audit or approval:emergency sees all.",
			Query:   paged("status"),
			Handler: forward(a.Client, commands.ListApprovals, readApprovalFilter),
		},
		{
			Pattern: "GET /v1/approvals/{id}",
			Name:    "getApproval",
			Summary: "Get an approval. Needs the same access as listing it.",
			Handler: forward(a.Client, commands.GetApproval, readPathID("id")),
		},
		{
			Pattern:        "GET /v1/approvals/{id}/arguments",
			Name:           "getApprovalArguments",
			Summary:        "Get a pending call's unredacted arguments. Only its approvers may, and the read is recorded.",
			ResponseMemory: router.ResponseCopies * edge.MaxBodyBytes,
			Handler:        forward(a.Client, commands.GetApprovalArguments, readPathID("id")),
		},
		{
			Pattern: "POST /v1/approvals/{id}/decision",
			Name:    "decideApproval",
			Summary: "Approve, edit or deny a call, or ask its agent a question. " +
				"Needs approval:decide, or approval:emergency to bypass.",
			Body:    api.ApprovalDecision{},
			Handler: forward(a.Client, commands.DecideApproval, readApprovalDecision),
		},
		{
			Pattern: "GET /v1/standing-approvals",
			Name:    "listStandingApprovals",
			Summary: "List standing approvals with the calls that each has left, oldest first. " +
				"A key with approval:decide sees its user's, and an auditor or an operator sees all.",
			Query:   paged("status"),
			Handler: forward(a.Client, commands.ListStanding, readStandingFilter),
		},
		{
			Pattern: "DELETE /v1/standing-approvals/{id}",
			Name:    "withdrawStandingApproval",
			Summary: "Withdraw a standing approval. " +
				"Needs an approver's key, or admin:freeze, admin:keys, admin:policy or approval:emergency.",
			Handler: forward(a.Client, commands.WithdrawStanding, readPathID("id")),
		},
		{
			Pattern: "POST /slack/interactions",
			Name:    "slackInteraction",
			Summary: "Receive a button click or a form from Slack. Needs Slack's signature.",
			Public:  true,
			Handler: router.Handler{Media: router.MediaJSON, Serve: a.slackInteraction},
		},
	}
}

func readApprovalFilter(x *router.Exchange) (commands.ApprovalFilter, error) {
	page, err := readPage(x)
	status := x.Query.Get("status")
	return commands.ApprovalFilter{Page: page, Status: api.ApprovalStatus(status)}, cmp.Or(err, ident.Check("status", status))
}

func readStandingFilter(x *router.Exchange) (commands.StandingFilter, error) {
	filter, err := readApprovalFilter(x)
	return commands.StandingFilter{Page: filter.Page, Status: api.StandingStatus(filter.Status)}, err
}

func readApprovalDecision(x *router.Exchange) (commands.ApprovalDecision, error) {
	id, idErr := pathID(x, "id")
	decision, err := router.ReadJSON[api.ApprovalDecision](x)
	return commands.ApprovalDecision{ApprovalDecision: decision, ApprovalID: id}, cmp.Or(idErr, err)
}

// slackInteraction passes a click or a form to the approval service, which checks Slack's signature.
func (a *API) slackInteraction(x *router.Exchange) error {
	body, err := readSignedBody(x)
	if err != nil {
		return err
	}
	ack, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.SlackInteraction, commands.SlackRequest{
		Timestamp: validUTF8(x.Header.Get("X-Slack-Request-Timestamp")),
		Signature: validUTF8(x.Header.Get("X-Slack-Signature")),
		Body:      body,
	})
	if err != nil {
		return err
	}
	if len(ack) == 0 {
		x.Respond(router.MediaText, nil)
	} else {
		x.Respond(router.MediaJSON, ack)
	}
	return nil
}

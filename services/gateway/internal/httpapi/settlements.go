package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/statement"
)

func (a *API) settlementRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/settlements",
			Name:    "reconcile",
			Summary: "Reconcile settlement records against spend tokens. Needs admin:reconcile.",
			Query:   []string{"tenant"},
			Body:    api.Settlements{},
			Handler: forward(a.Client, commands.Reconcile, readSettlements),
		},
		{
			Pattern: "POST /v1/settlements/import",
			Name:    "importSettlements",
			Summary: "Reconcile the statement in the body: camt, MT940, CSV, xlsx, or a ZIP of them. mapping is JSON. " +
				"The body may also be a pain.002 report, or a provider's cost export, which needs admin:audit too. " +
				"Accept application/jsonl to get progress. Needs admin:reconcile.",
			Query:   []string{"rail", "tenant", "account", "decimal", "dates", "encoding", "mapping", "dry_run"},
			Handler: router.Handler{Reply: api.Reconciled{}, Serve: a.importStatement},
		},
		{
			Pattern: "POST /v1/settlements/withdraw",
			Name:    "withdrawSettlement",
			Summary: "Take a wrong record out of the books. Needs admin:reconcile.",
			Body:    api.Withdrawal{},
			Handler: forward(a.Client, commands.WithdrawRecord, router.ReadJSON[api.Withdrawal]),
		},
		{
			Pattern: "GET /v1/exceptions",
			Name:    "listExceptions",
			Summary: "List reconciliation exceptions, oldest first." + needsSpendingScope,
			Query:   paged("status", "task_id"),
			Handler: forward(a.Client, commands.ListExceptions, readTaskPage),
		},
		{
			Pattern: "POST /v1/exceptions/{id}/resolve",
			Name:    "resolveException",
			Summary: "Resolve an exception, with a note. Needs admin:reconcile.",
			Body:    api.Resolution{},
			Handler: router.Handler{Reply: api.Exception{}, Serve: a.resolveException},
		},
		{
			Pattern: "POST /v1/exceptions/resolve",
			Name:    "resolveExceptions",
			Summary: "Resolve several exceptions, with one note. Needs admin:reconcile.",
			Body:    api.Resolutions{},
			Handler: forward(a.Client, commands.ResolveExceptions, router.ReadJSON[api.Resolutions]),
		},
		{
			Pattern: "POST /v1/exceptions/{id}/match",
			Name:    "matchException",
			Summary: "Book a charge that has no token to the token that it belongs to. Needs admin:reconcile.",
			Body:    api.ExceptionMatch{},
			Handler: forward(a.Client, commands.MatchException, readMatch),
		},
	}
}

// readSettlements reads and normalizes records. It refuses the whole request if one record is bad, or if two have the
// same id and differ.
func readSettlements(x *router.Exchange) (commands.Records, error) {
	body, err := router.ReadJSON[api.Settlements](x)
	if err != nil {
		return commands.Records{}, err
	}
	tenant, err := parseTenant(x.Query, "")
	if err != nil {
		return commands.Records{}, err
	}
	request := commands.Records{Rail: body.Rail, Tenant: tenant}
	var ids statement.Identities
	for i, record := range body.Records {
		if err := payment.CleanSettlement(&record); err != nil {
			return commands.Records{}, api.CodeInvalid.Problemf("records[%d]: %v", i, err)
		}
		if err := ids.Check(&record); err != nil {
			return commands.Records{}, err
		}
		request.Records = append(request.Records, events.Record{Settlement: record})
	}
	return request, nil
}

// resolveException resolves a list of one exception.
func (a *API) resolveException(x *router.Exchange) error {
	id, idErr := pathID(x, "id")
	resolution, err := router.ReadJSON[api.Resolution](x)
	if err := cmp.Or(idErr, err); err != nil {
		return err
	}
	request := api.Resolutions{ExceptionIDs: []string{id}, Resolution: resolution}
	resolved, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.ResolveExceptions, request)
	if err != nil {
		return err
	}
	return x.RespondJSON(resolved.Items[0])
}

func readMatch(x *router.Exchange) (commands.ExceptionMatch, error) {
	id, idErr := pathID(x, "id")
	match, err := router.ReadJSON[api.ExceptionMatch](x)
	return commands.ExceptionMatch{ExceptionMatch: match, ExceptionID: id}, cmp.Or(idErr, err)
}

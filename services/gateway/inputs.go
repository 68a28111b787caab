package gateway

import (
	"cmp"
	"strconv"
	"unicode/utf8"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func readNothing(*router.Exchange) (commands.None, error) { return commands.None{}, nil }

func readPathID(name string) func(*router.Exchange) (string, error) {
	return func(x *router.Exchange) (string, error) {
		return x.PathValue(name), ident.Check(name, x.PathValue(name))
	}
}

func readIntent(x *router.Exchange) (commands.TracedIntent, error) {
	intent, err := router.ReadJSON[api.Intent](x)
	return commands.TracedIntent{Intent: intent, TraceID: edge.TraceID(x.Header.Get("Traceparent"))}, err
}

func readCompletion(x *router.Exchange) (commands.Report, error) {
	report, err := router.ReadJSON[api.Completion](x)
	err = cmp.Or(err, takeIntentID(x, &report.IntentID))
	return commands.Report{Completion: report}, err
}

func readAnswer(x *router.Exchange) (api.Answer, error) {
	answer, err := router.ReadJSON[api.Answer](x)
	err = cmp.Or(err, takeIntentID(x, &answer.IntentID))
	return answer, err
}

// takeIntentID fills a body's intent_id from the path.
func takeIntentID(x *router.Exchange, field *string) error {
	id, err := readPathID("intent_id")(x)
	if *field = cmp.Or(*field, id); err == nil && *field != id {
		err = api.CodeInvalid.Problemf("intent_id in the body is not the one in the path")
	}
	return err
}

func readApprovalFilter(x *router.Exchange) (commands.ApprovalFilter, error) {
	page, err := readPage(x)
	status := x.Query.Get("status")
	return commands.ApprovalFilter{Page: page, Status: api.ApprovalStatus(status)}, cmp.Or(err, ident.Check("status", status))
}

func readApprovalDecision(x *router.Exchange) (commands.ApprovalDecision, error) {
	id, idErr := readPathID("id")(x)
	decision, err := router.ReadJSON[api.ApprovalDecision](x)
	return commands.ApprovalDecision{ApprovalDecision: decision, ApprovalID: id}, cmp.Or(idErr, err)
}

func readFreeze(x *router.Exchange) (api.FreezeRequest, error) {
	request, err := router.ReadJSON[api.FreezeRequest](x)
	err = cmp.Or(err, takeTenant(x, &request.Tenant))
	return request, err
}

// takeTenant fills a body's tenant from the query.
func takeTenant(x *router.Exchange, field *string) error {
	tenant := x.Query.Get("tenant")
	if *field = cmp.Or(*field, tenant); tenant != "" && *field != tenant {
		return api.CodeInvalid.Problemf("tenant in the body is not the one in the query")
	}
	return ident.Check("tenant", tenant)
}

func readPage(x *router.Exchange) (commands.Page, error) {
	page := commands.Page{Limit: api.DefaultPageSize, Cursor: x.Query.Get("cursor"), Tenant: x.Query.Get("tenant")}
	if x.Query.Has("limit") {
		var err error
		if page.Limit, err = strconv.Atoi(x.Query.Get("limit")); err != nil || page.Limit < 1 || page.Limit > api.MaxPageSize {
			return page, api.CodeInvalid.Problemf("limit must be from 1 to %d", api.MaxPageSize)
		}
	}
	if !utf8.ValidString(page.Cursor) {
		return page, commands.ErrBadCursor
	}
	return page, ident.Check("tenant", page.Tenant)
}

func readRunPage(x *router.Exchange) (commands.RunPage, error) {
	page, err := readPage(x)
	runID := cmp.Or(x.PathValue("run_id"), x.Query.Get("run_id"))
	return commands.RunPage{Page: page, RunID: runID}, cmp.Or(err, ident.Check("run_id", runID))
}

func readRunFilter(x *router.Exchange) (commands.RunFilter, error) {
	page, pageErr := readPage(x)
	active, err := flag(x, "active")
	return commands.RunFilter{Page: page, Active: active}, cmp.Or(pageErr, err)
}

// flag reads a query parameter that is true or false. Its name alone means true.
func flag(x *router.Exchange, name string) (bool, error) {
	if !x.Query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(cmp.Or(x.Query.Get(name), "true"))
	if err != nil {
		return false, api.CodeInvalid.Problemf("%s must be true or false", name)
	}
	return value, nil
}

// parseVersion reads a registry version, or gives nil for "".
func parseVersion(name, text string) (version *uint64, err error) {
	if text != "" {
		version = new(uint64)
		if *version, err = strconv.ParseUint(text, 10, 64); err != nil {
			err = api.CodeInvalid.Problemf("%s must be a registry version, such as 7", name)
		}
	}
	return version, err
}

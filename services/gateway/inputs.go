package gateway

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func readBody[Input any](x *exchange) (input Input, err error) {
	body, err := x.body(MaxBodyBytes, arguments.Memory)
	if err == nil {
		err = strictjson.Decode(body, &input)
	}
	return input, err
}

func readNothing(*exchange) (commands.None, error) { return commands.None{}, nil }

func readPathID(name string) func(*exchange) (string, error) {
	return func(x *exchange) (string, error) { return x.PathValue(name), ident.Check(name, x.PathValue(name)) }
}

func readIntent(x *exchange) (commands.TracedIntent, error) {
	intent, err := readBody[api.Intent](x)
	return commands.TracedIntent{Intent: intent, TraceID: traceID(x.Header.Get("Traceparent"))}, err
}

var traceparent = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-|$)`)

// traceID returns the trace that a traceparent names. As W3C Trace Context asks, a malformed one is ignored.
func traceID(header string) string {
	parts := traceparent.FindStringSubmatch(header)
	if parts == nil {
		return ""
	}
	version, trace, parent, goesOn := parts[1], parts[2], parts[3], parts[4] != ""
	if version == "ff" || (version == "00" && goesOn) || strings.Trim(trace, "0") == "" || strings.Trim(parent, "0") == "" {
		return ""
	}
	return trace
}

func readCompletion(x *exchange) (commands.Report, error) {
	report, err := readBody[api.Completion](x)
	err = cmp.Or(err, x.takeIntentID(&report.IntentID))
	return commands.Report{Completion: report}, err
}

func readAnswer(x *exchange) (api.Answer, error) {
	answer, err := readBody[api.Answer](x)
	err = cmp.Or(err, x.takeIntentID(&answer.IntentID))
	return answer, err
}

// takeIntentID fills a body's intent_id from the path.
func (x *exchange) takeIntentID(field *string) error {
	id, err := readPathID("intent_id")(x)
	if *field = cmp.Or(*field, id); err == nil && *field != id {
		err = api.CodeInvalid.Problemf("intent_id in the body is not the one in the path")
	}
	return err
}

func readApprovalFilter(x *exchange) (commands.ApprovalFilter, error) {
	page, err := readPage(x)
	status := x.query.Get("status")
	return commands.ApprovalFilter{Page: page, Status: api.ApprovalStatus(status)}, cmp.Or(err, ident.Check("status", status))
}

func readApprovalDecision(x *exchange) (commands.ApprovalDecision, error) {
	id, idErr := readPathID("id")(x)
	decision, err := readBody[api.ApprovalDecision](x)
	return commands.ApprovalDecision{ApprovalDecision: decision, ApprovalID: id}, cmp.Or(idErr, err)
}

func readFreeze(x *exchange) (api.FreezeRequest, error) {
	request, err := readBody[api.FreezeRequest](x)
	err = cmp.Or(err, x.takeTenant(&request.Tenant))
	return request, err
}

// takeTenant fills a body's tenant from the query.
func (x *exchange) takeTenant(field *string) error {
	tenant := x.query.Get("tenant")
	if *field = cmp.Or(*field, tenant); tenant != "" && *field != tenant {
		return api.CodeInvalid.Problemf("tenant in the body is not the one in the query")
	}
	return ident.Check("tenant", tenant)
}

func readPage(x *exchange) (commands.Page, error) {
	page := commands.Page{Limit: api.DefaultPageSize, Cursor: x.query.Get("cursor"), Tenant: x.query.Get("tenant")}
	if x.query.Has("limit") {
		var err error
		if page.Limit, err = strconv.Atoi(x.query.Get("limit")); err != nil || page.Limit < 1 || page.Limit > api.MaxPageSize {
			return page, api.CodeInvalid.Problemf("limit must be from 1 to %d", api.MaxPageSize)
		}
	}
	if !utf8.ValidString(page.Cursor) {
		return page, commands.ErrBadCursor
	}
	return page, ident.Check("tenant", page.Tenant)
}

func readRunPage(x *exchange) (commands.RunPage, error) {
	page, err := readPage(x)
	runID := cmp.Or(x.PathValue("run_id"), x.query.Get("run_id"))
	return commands.RunPage{Page: page, RunID: runID}, cmp.Or(err, ident.Check("run_id", runID))
}

func readRunFilter(x *exchange) (commands.RunFilter, error) {
	page, pageErr := readPage(x)
	active, err := x.flag("active")
	return commands.RunFilter{Page: page, Active: active}, cmp.Or(pageErr, err)
}

// flag reads a query parameter that is true or false. Its name alone means true.
func (x *exchange) flag(name string) (bool, error) {
	if !x.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(cmp.Or(x.query.Get(name), "true"))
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

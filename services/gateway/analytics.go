package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (g *gateway) analyticsRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/reports/{name}", Name: "getReport", Summary: "Answer a ready-made question, by default of the last 30 days. Needs admin:audit.",
			Query: []string{"since", "until", "tenant", "limit"}, MaxRows: api.MaxReportRows, Handler: forward(g, commands.GetReport, readReport),
		},
		{
			Pattern: "GET /v1/runs/{run_id}/evidence", Name: "getEvidence", Summary: "Get a run's events, with proofs that can be checked offline. Needs admin:audit.",
			Query: []string{"tenant"}, ResponseMemory: router.MaxResponseMemory, Handler: forward(g, commands.GetEvidence, readRunPage),
		},
		{
			Pattern: "GET /v1/log/checkpoint", Name: "getCheckpoint", Summary: "Get a signed checkpoint of the log, to keep elsewhere. Needs admin:audit and no tenant.",
			Handler: forward(g, commands.Checkpoint, readNothing),
		},
		{
			Pattern: "GET /v1/projection", Name: "getProjection", Summary: "Say how far ClickHouse has come. Needs admin:audit and no tenant.",
			Handler: forward(g, commands.GetProjection, readNothing),
		},
		{
			Pattern: "POST /v1/projection/rebuild", Name: "rebuildProjection", Summary: "Empty ClickHouse, and fill it from the log. Needs admin:audit and no tenant.",
			Status: http.StatusAccepted, Handler: forward(g, commands.Rebuild, readNothing),
		},
		{
			Pattern: "POST /v1/replays", Name: "startReplay", Summary: "Try a policy, as YAML or JSON, on past calls. Needs admin:policy and no tenant.",
			Query: []string{"since", "until"}, Body: policy.Document{}, Status: http.StatusAccepted, Handler: router.Handler{Reply: api.Replay{}, Serve: g.startReplay},
		},
		{
			Pattern: "GET /v1/replays/{id}", Name: "getReplay", Summary: "Get a replay's progress, or its result.",
			Handler: forward(g, commands.GetReplay, readPathID("id")),
		},
		{
			Pattern: "GET /v1/tools", Name: "listTools", Summary: "List the tools that the key's tenant may use, with their owners. Needs admin:audit, admin:freeze or admin:policy.",
			Handler: router.Handler{Reply: api.List[api.Tool]{}, Serve: g.listTools},
		},
		{
			Pattern: "GET /v1/me", Name: "getOwnKey", Summary: "Describe the key that asks, with its role's scopes among its own. With a session_id that has signed out, it is a 401.",
			Query: []string{"session_id"}, Handler: router.Handler{Reply: api.Key{}, Serve: g.getOwnKey},
		},
		{
			Pattern: "POST /v1/me/sign-out", Name: "signOut", Summary: "End one of the sessions that the key has in the console.",
			Body: api.SignOut{}, Handler: forward(g, commands.SignOut, router.ReadJSON[api.SignOut]),
		},
	}
}

// readSpan takes a time, a day in UTC, or how long ago. A day is inside the span at either end.
func readSpan(x *router.Exchange) (span commands.Span, err error) {
	read := func(name string, dayEnd time.Duration) (time.Time, error) {
		var day policy.Date
		text := x.Query.Get(name)
		if moment, err := time.Parse(time.RFC3339, text); err == nil || text == "" {
			return moment, nil
		} else if ago, err := policy.ParseDuration(text); err == nil {
			return time.Now().Add(-ago), nil
		} else if day.UnmarshalText([]byte(text)) != nil {
			return time.Time{}, api.CodeInvalid.Problemf("%s must be a day with the year first (2026-12-01), a time with its zone (2026-12-01T09:30:00Z), or how long ago (7d)", name)
		}
		start, err := time.Parse(time.DateOnly, string(day))
		return start.Add(dayEnd), err
	}
	var untilErr error
	span.Since, err = read("since", 0)
	if span.Until, untilErr = read("until", 24*time.Hour); !span.Until.IsZero() && !span.Since.Before(span.Until) {
		untilErr = api.CodeInvalid.Problemf("since must be before until")
	}
	return span, cmp.Or(err, untilErr)
}

func readReport(x *router.Exchange) (request commands.ReportRequest, err error) {
	request.Name, request.Tenant = x.PathValue("name"), x.Query.Get("tenant")
	if request.Limit, err = strconv.Atoi(cmp.Or(x.Query.Get("limit"), strconv.Itoa(api.MaxPageSize))); err != nil || request.Limit < 1 || request.Limit > api.MaxReportRows {
		return request, api.CodeInvalid.Problemf("limit must be from 1 to %d", api.MaxReportRows)
	}
	request.Span, err = readSpan(x)
	return request, cmp.Or(err, ident.Check("name", request.Name), ident.Check("tenant", request.Tenant))
}

func (g *gateway) startReplay(x *router.Exchange) error {
	source, bodyErr := g.readPolicy(x)
	span, err := readSpan(x)
	if err := cmp.Or(bodyErr, err); err != nil {
		return err
	}
	started, err := call(g, x, commands.StartReplay, commands.ReplayRequest{Source: source, Span: span})
	if err != nil {
		return err
	}
	return x.RespondJSON(started)
}

func (g *gateway) getOwnKey(x *router.Exchange) error {
	described, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (described api.Key, err error) {
		key, err := registry.Usable(x.KeyID, now)
		if err != nil {
			return described, err
		}
		if x.Query.Has("session_id") && registry.HasEnded(key, x.Query.Get("session_id")) {
			return described, api.CodeUnauthorized.Problemf("this session has ended")
		}
		described = key.Describe(now)
		described.Scopes, described.ClockCorrections = registry.Scopes(key), len(g.Corrections())
		return described, nil
	})
	if err != nil {
		return err
	}
	return x.RespondJSON(described)
}

func (g *gateway) listTools(x *router.Exchange) error {
	v, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (*view, error) {
		key, err := registry.Usable(x.KeyID, now)
		if err == nil && !slices.ContainsFunc([]string{scope.AdminAudit, scope.AdminFreeze, scope.AdminPolicy}, func(s string) bool { return registry.Allows(key, s) }) {
			err = api.CodeForbidden.Problemf("this needs a key with the scope %s, %s or %s", scope.AdminAudit, scope.AdminFreeze, scope.AdminPolicy)
		}
		return &view{Snapshot: registry.Snapshot, key: key}, err
	})
	if err != nil {
		return err
	}
	var list api.List[api.Tool]
	for i := range v.Policy.Document.Tools {
		if tool := v.Policy.Tools[v.Policy.Document.Tools[i].ToolID]; v.key.Tenant == "" || tool.AllowedTenants.Allows(v.key.Tenant) {
			list.Items = append(list.Items, api.Tool{
				ToolID: tool.ToolID, DisplayName: tool.DisplayName, Description: tool.Description, Enabled: *cmp.Or(tool.Enabled, new(true)),
				RiskTier: string(tool.RiskTier), ExecutionType: string(tool.ExecutionType), MCPServer: tool.MCPServer, OwnerTeam: tool.OwnerTeam, OnCall: tool.OnCall,
				ApprovalPolicy: cmp.Or(tool.Approval, new(policy.ApprovalPolicy)).Name, HoldUSD: tool.Hold(), FixedPrice: tool.CostPerCallUSD != nil,
			})
		}
	}
	return x.RespondJSON(list)
}

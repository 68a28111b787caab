package httpapi

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) policyRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "PUT /v1/policy",
			Name:    "applyPolicy",
			Summary: "Apply a policy, as YAML or JSON. Honours If-Match. Needs admin:policy and a key with no tenant.",
			Query:   []string{"dry_run"},
			Body:    policy.Document{},
			Handler: router.JSON(a.applyPolicy),
		},
		{
			Pattern:        "GET /v1/policy",
			Name:           "getPolicy",
			Summary:        "Get the current policy, or the one at a registry version. Needs admin:policy and a key with no tenant.",
			Query:          []string{"version"},
			ResponseMemory: router.MaxResponseMemory,
			Handler:        router.JSON(a.getPolicy),
		},
		a.suggestionRoute(),
		{
			Pattern: "POST /v1/replays",
			Name:    "startReplay",
			Summary: "Start a replay of past calls against a candidate policy, in YAML or JSON. " +
				"Needs admin:policy and a key with no tenant.",
			Query:   []string{"since", "until"},
			Body:    policy.Document{},
			Status:  http.StatusAccepted,
			Handler: router.JSON(a.startReplay),
		},
		{
			Pattern: "GET /v1/replays/{id}",
			Name:    "getReplay",
			Summary: "Get a replay's progress, or its result.",
			Handler: forward(a.Client, commands.GetReplay, readPathID("id")),
		},
		{
			Pattern: "GET /v1/tools",
			Name:    "listTools",
			Summary: "List the tools that the key's tenant may use, with their owners. Needs admin:audit, admin:freeze or admin:policy.",
			Handler: router.JSON(a.listTools),
		},
	}
}

func (a *API) applyPolicy(x *router.Exchange) (api.Applied, error) {
	source, bodyErr := a.readPolicy(x)
	dryRun, flagErr := parseFlag(x.Query, "dry_run")
	ifVersion, versionErr := parseIfMatch(x.Header.Get("If-Match"))
	if err := cmp.Or(bodyErr, flagErr, versionErr); err != nil {
		return api.Applied{}, err
	}
	change := commands.PolicyChange{PolicyText: source, DryRun: dryRun, IfVersion: ifVersion}
	applied, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.ApplyPolicy, change)
	if err != nil {
		return api.Applied{}, err
	}
	setETag(x, applied.RegistryVersion)
	return applied, nil
}

func (a *API) getPolicy(x *router.Exchange) (api.Policy, error) {
	version, err := parseVersion("version", x.Query.Get("version"))
	if err != nil {
		return api.Policy{}, err
	}
	found, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.GetPolicy, commands.PolicyVersion{Version: version})
	if err != nil {
		return api.Policy{}, err
	}
	setETag(x, found.RegistryVersion)
	return found, nil
}

func (a *API) startReplay(x *router.Exchange) (api.Replay, error) {
	source, bodyErr := a.readPolicy(x)
	span, spanErr := parseSpan(x.Query, time.Now)
	if err := cmp.Or(bodyErr, spanErr); err != nil {
		return api.Replay{}, err
	}
	return edge.Send(x.Context(), a.Client, x.KeyID, commands.StartReplay, commands.ReplayRequest{PolicyText: source, Span: span})
}

// readPolicy reads a policy from the body. It first checks the key's scope, as the service will again, so that
// only an operator can make the gateway read a body this large.
func (a *API) readPolicy(x *router.Exchange) (commands.PolicyText, error) {
	if _, err := a.Registry.Authorize(x.Context(), x.KeyID, catalog.Need{Scope: scope.AdminPolicy, Global: true}); err != nil {
		return commands.PolicyText{}, err
	}
	body, err := x.ReadBody(policyfile.MaxBytes, policyMemory)
	if err != nil {
		return commands.PolicyText{}, err
	}
	return splitPolicy(x.Header.Get("Content-Type"), body)
}

// policyMemory estimates the memory that parsing a policy takes. Most of it is the parser's nodes, so it counts the
// punctuation that comes with a node in YAML or JSON.
func policyMemory(body []byte) int {
	const copies, nodeMemory = 8, 700
	nodes := 0
	for _, punctuation := range []string{",", ":", "]", "}", "\n", "- ", "? "} {
		nodes += bytes.Count(body, []byte(punctuation))
	}
	return copies*len(body) + nodeMemory*nodes
}

// setETag sends a registry version as the entity tag, which a later apply can name in If-Match.
func setETag(x *router.Exchange, registryVersion uint64) {
	x.Writer.Header().Set("ETag", fmt.Sprintf(`"%d"`, registryVersion))
}

// parseIfMatch reads the registry version in an If-Match header. It returns nil for none, and for *.
func parseIfMatch(header string) (*uint64, error) {
	return parseVersion("If-Match", strings.Trim(strings.TrimPrefix(header, "W/"), `"*`))
}

// parseVersion reads a registry version. It returns nil for an empty text.
func parseVersion(name, text string) (*uint64, error) {
	if text == "" {
		return nil, nil
	}
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, api.CodeInvalid.Problemf("%s must be a registry version, such as 7", name)
	}
	return &version, nil
}

func (a *API) listTools(x *router.Exchange) (api.List[api.Tool], error) {
	var key *catalog.Key
	rules, err := runner.Read(x.Context(), a.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (_ *policy.Policy, err error) {
		key, err = registry.ActiveKey(x.KeyID, now)
		if err != nil {
			return nil, err
		}
		if !registry.Allows(key, scope.AdminAudit) && !registry.Allows(key, scope.AdminFreeze) && !registry.Allows(key, scope.AdminPolicy) {
			return nil, api.CodeForbidden.Problemf("this needs a key with the scope %s, %s or %s",
				scope.AdminAudit, scope.AdminFreeze, scope.AdminPolicy)
		}
		return registry.Policy, nil
	})
	if err != nil {
		return api.List[api.Tool]{}, err
	}
	return api.List[api.Tool]{Items: describeTools(rules, key.Tenant)}, nil
}

// describeTools returns the tools that a tenant may use, in the policy's order. For "" it returns them all.
func describeTools(rules *policy.Policy, tenant string) (tools []api.Tool) {
	for i := range rules.Document.Tools {
		tool := rules.Tools[rules.Document.Tools[i].ToolID]
		if tenant != "" && !tool.AllowedTenants.Allows(tenant) {
			continue
		}
		described := api.Tool{
			ToolID:        tool.ToolID,
			DisplayName:   tool.DisplayName,
			Description:   tool.Description,
			Enabled:       tool.Enabled == nil || *tool.Enabled,
			RiskTier:      string(tool.RiskTier),
			ExecutionType: string(tool.ExecutionType),
			MCPServer:     tool.MCPServer,
			OwnerTeam:     tool.OwnerTeam,
			OnCall:        tool.OnCall,
			HoldUSD:       tool.Hold(),
			FixedPrice:    tool.CostPerCallUSD != nil,
		}
		if tool.Approval != nil {
			described.ApprovalPolicy = tool.Approval.Name
		}
		tools = append(tools, described)
	}
	return tools
}

package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

func (g *gateway) review(x *router.Exchange) error {
	rules, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (*policy.Policy, error) {
		_, err := registry.Authorize(x.KeyID, catalog.Need{Scope: scope.AdminPolicy, Global: true}, now)
		return registry.Policy, err
	})
	if err != nil {
		return err
	}
	server, tenant := rules.MCPServers[x.PathValue("id")], x.Query.Get("tenant")
	switch {
	case server == nil:
		return api.CodeNotFound.Problemf("there is no such MCP server; add it under mcp_servers in the policy, and apply that")
	case tenant != "" && !rules.Tenants[tenant]:
		return catalog.ErrNoSuchTenant
	case tenant == "" && server.CredentialPerTenant && server.Credential != "":
		hasCredential := func(t policy.Tenant) bool { return g.Getenv(server.SecretVariableFor(t.TenantID)) != "" }
		if tenants := rules.Document.Tenants; len(tenants) > 0 {
			tenant = tenants[max(slices.IndexFunc(tenants, hasCredential), 0)].TenantID
		}
	}
	u, obstacle := g.upstreamOf(server, owner{tenant: tenant})
	if obstacle != nil {
		return api.CodeInvalid.Problemf("%s", obstacle.Message)
	}
	defer u.use()()
	review, err := g.reviewOf(x.Context(), rules, u)
	if err != nil {
		return api.CodeUnavailable.Problemf("the MCP server %s does not answer as it should: %s", server.ServerID, edge.Truncate(outbound.Redact(err.Error(), u.secret)))
	}
	return x.RespondJSON(review)
}

func (g *gateway) reviewOf(ctx context.Context, rules *policy.Policy, u *upstream) (*api.MCPReview, error) {
	tools, err := u.list(ctx, mcpclient.Tools, 0)
	if err != nil {
		return nil, err
	}
	server := u.entry
	review := &api.MCPReview{ServerID: server.ServerID, OwnerTeam: server.OwnerTeam, Version: tools.Version}
	if stale := server.StaleReview(g.Now()); stale != "" {
		review.Warnings = append(review.Warnings, stale)
	}
	if !policy.IsUnsetOr(server.Version, tools.Version) {
		review.Warnings = append(review.Warnings, fmt.Sprintf("it reports version %q and the policy has %q, so all its tools are blocked", tools.Version, server.Version))
	}
	review.Warnings = append(review.Warnings, unfitArguments(tools)...)
	review.Items = g.compare(ctx, rules, policy.OffersTool, tools, review)
	prompts, err := u.list(ctx, mcpclient.Prompts, 0)
	if err == nil {
		review.Prompts, err = g.compare(ctx, rules, policy.OffersPrompt, prompts, review), prompts.Fault
	}
	if fault := cmp.Or(tools.Fault, err); fault != nil {
		review.Warnings = append(review.Warnings, "a list may lack something: "+edge.Truncate(outbound.Redact(fault.Error(), u.secret)))
	}
	return review, nil
}

// argumentName is Anthropic's rule for the top-level properties of a tool's schema.
var argumentName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// unfitArguments warns of what Remit cannot make acceptable when it lists a tool, since arguments are never renamed.
func unfitArguments(tools *mcpclient.Listing) (warnings []string) {
	for _, tool := range tools.Items {
		schema := loosejson.Members(loosejson.Members(tool.JSON)["inputSchema"])
		names := slices.Sorted(maps.Keys(loosejson.Members(schema["properties"])))
		if at := slices.IndexFunc(names, func(name string) bool { return !argumentName.MatchString(name) }); at >= 0 {
			warnings = append(warnings, fmt.Sprintf("%.100q has the argument %.100q, a name that Anthropic's API refuses: "+
				"Claude Code leaves the tool out, and other clients of that API fail while they are shown it", tool.Name, names[at]))
		}
	}
	return warnings
}

// compare sets a listing against the policy, and notes in the review what it lacks. An item with several entries is shown for each.
func (g *gateway) compare(ctx context.Context, rules *policy.Policy, offer policy.Offer, listing *mcpclient.Listing, review *api.MCPReview) (compared []api.MCPDefinition) {
	entries := map[string][]*policy.Tool{}
	for i := range rules.Document.Tools {
		if tool := &rules.Document.Tools[i]; tool.MCPServer == review.ServerID && tool.ExecutionType == policy.MCP && tool.Offer() == offer {
			if entries[tool.UpstreamName()] = append(entries[tool.UpstreamName()], tool); listing.Find(tool.UpstreamName()) == nil {
				review.Missing = append(review.Missing, tool.ToolID)
			}
		}
	}
	for _, item := range listing.Items {
		g.Definitions.Keep(ctx, item) // it may be pinned next, and have changed before anyone has called it
		shown := api.MCPDefinition{Name: item.Name, SchemaHash: item.Hash, Status: api.PinUnreviewed, Definition: item.JSON}
		if entries[item.Name] == nil {
			compared = append(compared, shown)
		}
		for _, tool := range entries[item.Name] {
			if shown.ToolID, shown.Status, shown.Pinned = tool.ToolID, api.PinPinned, nil; tool.SchemaHash != item.Hash {
				shown.Status, shown.Pinned = api.PinChanged, g.Definitions.Find(ctx, tool.SchemaHash)
			}
			compared = append(compared, shown)
		}
	}
	return compared
}

package mcpproxy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// serveReview shows an operator what an MCP server offers, and how that differs from what the policy has pinned.
func (p *Proxy) serveReview(x *router.Exchange) (api.MCPReview, error) {
	registry, err := p.Registry.Authorize(x.Context(), x.KeyID, catalog.Need{Scope: scope.AdminPolicy, Global: true})
	if err != nil {
		return api.MCPReview{}, err
	}
	rules := registry.Policy
	server := rules.MCPServers[x.PathValue("id")]
	if server == nil {
		return api.MCPReview{}, api.CodeNotFound.Problemf("there is no such MCP server; add it under mcp_servers in the policy, and apply that")
	}
	tenant := x.Query.Get("tenant")
	if tenant == "" {
		tenant = defaultReviewTenant(rules, server, p.Getenv)
	} else if !rules.Tenants[tenant] {
		return api.MCPReview{}, catalog.ErrNoSuchTenant
	}

	if p.upstreams.reload() { // The operator may have just saved the settings.
		p.server.Changed()
	}
	u, err := p.upstreamToReview(x, rules, server, tenant)
	if err != nil {
		return api.MCPReview{}, err
	}
	release := u.acquire()
	defer release()
	review, err := p.review(x.Context(), rules, u)
	if err != nil {
		return api.MCPReview{}, api.CodeUnavailable.Problemf("the MCP server %s does not answer as it should: %s",
			server.ServerID, edge.Truncate(outbound.Redact(err.Error(), u.secret)))
	}
	return review, nil
}

func (p *Proxy) upstreamToReview(x *router.Exchange, rules *policy.Policy, server *policy.MCPServer, tenant string) (*upstream, error) {
	if server.IsPerUser() {
		return p.reviewersUpstream(x.Context(), x.KeyID, server)
	}
	u, obstacle := p.upstreams.get(rules, server, owner{tenant: tenant})
	if obstacle != nil {
		return nil, api.CodeInvalid.Problemf("%s", obstacle.Message)
	}
	return u, nil
}

// defaultReviewTenant chooses whose credential a review uses if the operator names no tenant. For a server with one
// credential for each tenant, that is the first tenant whose credential is set, or else the first of all. For any other
// server it is empty.
func defaultReviewTenant(rules *policy.Policy, server *policy.MCPServer, getenv func(string) string) string {
	tenants := rules.Document.Tenants
	if !server.CredentialPerTenant || server.SecretVariablesFor("") == nil || len(tenants) == 0 {
		return ""
	}
	for _, tenant := range tenants {
		if getenv(server.SecretVariablesFor(tenant.TenantID)[0]) != "" {
			return tenant.TenantID
		}
	}
	return tenants[0].TenantID
}

// review fetches a server's tools and prompts again, and compares them with the policy. It fails only if the tools
// cannot be listed.
func (p *Proxy) review(ctx context.Context, rules *policy.Policy, u *upstream) (api.MCPReview, error) {
	tools, err := u.list(ctx, mcpclient.Tools, 0)
	if err != nil {
		return api.MCPReview{}, err
	}
	server := u.entry
	review := api.MCPReview{ServerID: server.ServerID, OwnerTeam: server.OwnerTeam, Version: tools.Version}
	if stale := server.StaleReview(p.Registry.Now()); stale != "" {
		review.Warnings = append(review.Warnings, stale)
	}
	if !policy.IsUnsetOr(server.Version, tools.Version) {
		review.Warnings = append(review.Warnings,
			fmt.Sprintf("it reports version %q and the policy has %q, so all its tools are blocked", tools.Version, server.Version))
	}
	review.Warnings = append(review.Warnings, argumentNameWarnings(tools.Items)...)
	review.Items, review.Missing = compare(ctx, p.Definitions, entriesOf(rules, server, policy.OffersTool), tools)

	prompts, promptsErr := u.list(ctx, mcpclient.Prompts, 0)
	if promptsErr == nil {
		var missing []string
		review.Prompts, missing = compare(ctx, p.Definitions, entriesOf(rules, server, policy.OffersPrompt), prompts)
		review.Missing = append(review.Missing, missing...)
		promptsErr = prompts.Incomplete
	}
	if err := cmp.Or(tools.Incomplete, promptsErr); err != nil {
		review.Warnings = append(review.Warnings, "a list may lack something: "+edge.Truncate(outbound.Redact(err.Error(), u.secret)))
	}
	return review, nil
}

// entriesOf returns the policy's entries for a server's tools, or for its prompts.
func entriesOf(rules *policy.Policy, server *policy.MCPServer, offer policy.Offer) (entries []*policy.Tool) {
	for i := range rules.Document.Tools {
		entry := &rules.Document.Tools[i]
		if entry.MCPServer == server.ServerID && entry.ExecutionType == policy.MCP && entry.Offer() == offer {
			entries = append(entries, entry)
		}
	}
	return entries
}

// compare returns each item of a listing with the status of its pin, and the ids of the entries that the listing lacks.
// An item that several entries name is returned once for each.
func compare(
	ctx context.Context, store DefinitionStore, entries []*policy.Tool, listing *mcpclient.Listing,
) (items []api.MCPDefinition, missing []string) {
	entriesByName := map[string][]*policy.Tool{}
	for _, entry := range entries {
		name := entry.UpstreamName()
		entriesByName[name] = append(entriesByName[name], entry)
		if listing.Find(name) == nil {
			missing = append(missing, entry.ToolID)
		}
	}
	for _, definition := range listing.Items {
		// The operator may pin this definition next. Storing it now lets a later review show the difference, even if it
		// changes before anyone has called it.
		store.Keep(ctx, definition)

		unreviewed := api.MCPDefinition{
			Name: definition.Name, SchemaHash: definition.Hash, Status: api.PinUnreviewed, Definition: definition.JSON,
		}
		if entriesByName[definition.Name] == nil {
			items = append(items, unreviewed)
		}
		for _, entry := range entriesByName[definition.Name] {
			item := unreviewed
			item.ToolID = entry.ToolID
			item.Status = api.PinPinned
			if entry.SchemaHash != definition.Hash {
				item.Status = api.PinChanged
				item.Pinned = store.Find(ctx, entry.SchemaHash)
			}
			items = append(items, item)
		}
	}
	return items, missing
}

// validArgumentName is the rule of Anthropic's API for the top-level properties of a tool's schema.
var validArgumentName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// argumentNameWarnings returns a warning for each tool that has an argument whose name Anthropic's API refuses. Remit
// cannot repair that when it lists the tool, because it never renames arguments.
func argumentNameWarnings(tools []*mcpclient.Definition) (warnings []string) {
	for _, tool := range tools {
		schema := loosejson.Members(loosejson.Members(tool.JSON)["inputSchema"])
		properties := loosejson.Members(schema["properties"])
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			if !validArgumentName.MatchString(name) {
				warnings = append(warnings, fmt.Sprintf("%.100q has the argument %.100q, a name that Anthropic's API refuses: "+
					"Claude Code leaves the tool out, and other clients of that API fail while they are shown it", tool.Name, name))
				break
			}
		}
	}
	return warnings
}

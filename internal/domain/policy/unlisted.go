package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// unlistedToolTimeout is the timeout of a tool that has no entry. It is generous, because nothing is known of the tool.
const unlistedToolTimeout = 10 * time.Minute

// unlisted has the rules for the tools that an observed call may name although the policy has no entry for them.
type unlisted struct {
	// byPrefix has the rules for each MCP server's unreviewed tools, by ToolPrefix, and other those for any other tool.
	byPrefix map[string]*ToolRules
	other    *ToolRules
	// spellings maps the folded forms of each listed tool's names to its id. See FoldName.
	spellings map[string]string
	// prefixes maps the folded form of each key of byPrefix, with a dot after it, to that key.
	prefixes map[string]string
}

// unlistedHosted has the rules for those tools that a provider runs whose list price depends only on the number of uses.
// Observing lets no other hosted tool through without an entry, because its cost would escape the limits. All
// of these read the web.
var unlistedHosted = map[string]*ToolRules{
	"anthropic.web_search": hostedAt(api.Dollar / 100),
	"anthropic.web_fetch":  hostedAt(0),
	"openai.web_search":    hostedAt(api.Dollar / 100),
}

func hostedAt(price api.USD) *ToolRules {
	tool := &Tool{ExecutionType: Hosted, RiskTier: IrreversibleWrite, CostPerCallUSD: &price, Labels: []string{Untrusted}}
	return &ToolRules{Tool: tool, Gives: tool.Labels, Unlisted: true}
}

var invalidInToolID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// ToolIDPart returns a name with "_" in place of whatever a part of a tool's id cannot have.
func ToolIDPart(name string) string { return invalidInToolID.ReplaceAllString(name, "_") }

// ToolPrefix returns the first part of the ids of the server's tools, unless their entries choose other ids.
func (s *MCPServer) ToolPrefix() string { return ToolIDPart(s.ServerID) }

// UnreviewedID returns the id under which one of the server's tools is called while it has no entry.
func (s *MCPServer) UnreviewedID(name string) string { return s.ToolPrefix() + "." + ToolIDPart(name) }

var nameSeparators = strings.NewReplacer("__", ".", "-", "_")

// FoldName maps the spellings that a tool or a client may take for the same name to one: it ignores letter case,
// surrounding spaces, and the differences between "." and "__" and between "-" and "_".
func FoldName(name string) string {
	return nameSeparators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// newUnlisted needs the policy's tools to be indexed.
func (p *Policy) newUnlisted() unlisted {
	u := unlisted{byPrefix: map[string]*ToolRules{}, other: p.unlistedRules(new(MCPServer), nil), spellings: map[string]string{}}
	u.prefixes = map[string]string{}
	toolsOf := map[string][]*Tool{}
	for i := range p.Document.Tools {
		tool := &p.Document.Tools[i]
		u.spellings[FoldName(tool.ToolID)] = tool.ToolID
		if server := p.MCPServers[tool.MCPServer]; server != nil {
			toolsOf[server.ServerID] = append(toolsOf[server.ServerID], tool)
			if tool.Offer() == OffersTool {
				u.spellings[FoldName(server.UnreviewedID(tool.UpstreamName()))] = tool.ToolID
			}
		}
	}
	for i := range p.Document.MCPServers {
		server := &p.Document.MCPServers[i]
		if u.byPrefix[server.ToolPrefix()] == nil {
			u.byPrefix[server.ToolPrefix()] = p.unlistedRules(server, toolsOf[server.ServerID])
			u.prefixes[FoldName(server.ToolPrefix()+".")] = server.ToolPrefix()
		}
	}
	return u
}

// unlistedRules returns the rules for a server's tools that have no entry, given the entries of its other tools. They
// come from the server's defaults. The tier is irreversible_write unless the defaults have one that is never observed,
// and the cost is whatever is reported unless they have a price.
func (p *Policy) unlistedRules(server *MCPServer, listed []*Tool) *ToolRules {
	defaults := cmp.Or(server.Defaults, new(ToolDefaults))
	tool := &Tool{
		OwnerTeam: server.OwnerTeam, MCPServer: server.ServerID, RiskTier: IrreversibleWrite,
		DefaultTimeoutMS: cmp.Or(defaults.DefaultTimeoutMS, unlistedToolTimeout.Milliseconds()),
		AllowedTenants:   defaults.AllowedTenants, DataClassification: defaults.DataClassification, Labels: defaults.Labels,
		CostPerCallUSD: defaults.CostPerCallUSD, MaxCostPerCallUSD: defaults.MaxCostPerCallUSD,
		Logging: defaults.Logging, SampleRate: defaults.SampleRate, RetentionPolicy: defaults.RetentionPolicy,
	}
	if server.ServerID != "" {
		tool.ExecutionType = MCP
	}
	if !defaults.RiskTier.IsObservable() {
		tool.RiskTier = defaults.RiskTier
	}
	if tool.AllowedTenants == nil {
		tool.AllowedTenants = tenantsOfAny(listed)
	}
	rules := &ToolRules{Tool: tool, Gives: tool.AllLabels(), Unlisted: true}
	if tool.CostPerCallUSD == nil && tool.MaxCostPerCallUSD == nil {
		tool.MaxCostPerCallUSD = new(api.USD)
		rules.Unpriced = true
	}
	for _, retention := range p.Document.RetentionPolicies {
		if retention.Name == tool.RetentionPolicy {
			rules.Retention = time.Duration(retention.Keep)
		}
	}
	return rules
}

// tenantsOfAny returns the tenants that may call at least one of the tools. So a server whose tools all belong to some
// tenants stays out of the others' reach. With no tools, it allows every tenant.
func tenantsOfAny(tools []*Tool) AllowList {
	if len(tools) == 0 || slices.ContainsFunc(tools, func(tool *Tool) bool { return tool.AllowedTenants == nil }) {
		return nil
	}
	tenants := AllowList{}
	for _, tool := range tools {
		tenants = append(tenants, tool.AllowedTenants...)
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// RulesFor returns a tool's rules, or nil for the id "". For a tool that has no entry, it returns the rules under which
// an observed call of it is made. Those have Unlisted set, and are shared between tools, so their ToolID is empty.
func (p *Policy) RulesFor(toolID string) *ToolRules {
	if tool := p.Tools[toolID]; tool != nil || toolID == "" {
		return tool
	}
	prefix, _, _ := strings.Cut(toolID, ".")
	return cmp.Or(p.unlisted.byPrefix[prefix], unlistedHosted[toolID], p.unlisted.other)
}

// UnlistedAs returns a copy of the rules that RulesFor gives for an unlisted tool, with the tool's id in it.
func (p *Policy) UnlistedAs(toolID string) *ToolRules {
	shared := p.RulesFor(toolID)
	tool := *shared.Tool
	tool.ToolID = toolID
	return &ToolRules{Tool: &tool, Gives: shared.Gives, Retention: shared.Retention, Unlisted: true, Unpriced: shared.Unpriced}
}

// ReviewedNames returns the server's own names for those of its tools that have an entry, whatever the entries' ids.
// That includes the entries of any other server with the same url.
func (p *Policy) ReviewedNames(server *MCPServer) map[string]bool {
	names := map[string]bool{}
	for i := range p.Document.Tools {
		tool := &p.Document.Tools[i]
		other := p.MCPServers[tool.MCPServer]
		if other == nil || tool.Offer() != OffersTool {
			continue
		}
		if other.ServerID == server.ServerID || (server.URL != "" && other.URL == server.URL) {
			names[tool.UpstreamName()] = true
		}
	}
	return names
}

// SpelledAlike returns the id of the listed tool that an unlisted id could be another spelling of, or "". That includes
// the id that a listed MCP tool would have if it had no entry.
func (p *Policy) SpelledAlike(toolID string) string { return p.unlisted.spellings[FoldName(toolID)] }

// LimitSpelledAlike returns an enforced limit that does not count a call of an unlisted tool, but would count it under
// another spelling of the tool's id. It also returns the pattern that would match. The limit is nil if there is none.
func (p *Policy) LimitSpelledAlike(call *events.Call) (limit *Limit, pattern string) {
	folded := FoldName(call.Tool)
	for _, counter := range p.limits {
		if counter.Observe || counter.CountsTool(call.Tool) || !counter.coversCaller(call) {
			continue
		}
		for _, pattern := range counter.Tools {
			if scope.Matches(FoldName(pattern), folded) {
				return counter.Limit, pattern
			}
		}
	}
	return nil, ""
}

// OnServerSpelledAlike returns the id that an unlisted tool would have on the MCP server whose prefix its own id spells
// in another way, such as bank.pay for Bank__pay. It returns "" if there is no such server.
func (p *Policy) OnServerSpelledAlike(toolID string) string {
	if p.RulesFor(toolID).MCPServer != "" {
		return ""
	}
	folded := FoldName(toolID)
	for at, letter := range folded {
		if letter != '.' {
			continue
		}
		if prefix := p.unlisted.prefixes[folded[:at+1]]; prefix != "" {
			return prefix + folded[at:]
		}
	}
	return ""
}

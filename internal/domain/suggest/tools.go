package suggest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// maxNewToolsOfRole keeps an agent that invents names from crowding out the tools of other roles.
	//remit:limit Policies | count | New tools that a suggestion adds for one role of a tenant | The least called are left out
	maxNewToolsOfRole = 500
	// maxNewTools limits the size of a suggestion.
	//remit:limit Policies | count | New tools that a suggestion adds | The least called are left out
	maxNewTools = 2000

	// ownCode is the execution type of a new tool that the agent runs itself.
	ownCode policy.ExecutionType = "local_sdk"
	// unknownOwner is the owner of a new tool of which no team is known.
	unknownOwner = "unassigned"
	// unknownApprover approves the calls of new tools if the policy has no default approval policy, and nobody is
	// named.
	unknownApprover = "on-call"
	// alwaysAsk names the approval policy of new tools, if the default one lets some calls pass.
	alwaysAsk = "always-ask"
)

var schemaHash = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// addTools adds the unlisted tools that were called.
func (d *Draft) addTools() {
	unlisted := where(d.calls, func(g *Group) bool { return g.Call.Tool != "" && g.failed(api.ReasonUnknownTool) })
	byID := indexBy(unlisted, (*Group).name)
	required := map[string]bool{}
	for _, tool := range d.Base.Document.Tools {
		for _, needed := range tool.RequiredScopes {
			required[needed] = true
		}
	}
	d.document.Tools = slices.Clip(d.document.Tools)
	for _, id := range d.chooseTools(where(unlisted, d.isOwn)) {
		switch alike := d.Base.SpelledAlike(id); {
		case d.Base.Tools[id] != nil:
			// It has been added since it was called.
		case alike != "":
			d.obstacles[id] = "It is another spelling of " + alike + ". Have the agent use that id."
		case required[scope.ToolPrefix+id]:
			d.obstacles[id] = "Its scope is among the required_scopes of other tools, and would grant them. Give it another id."
		default:
			d.addTool(id, byID[id])
		}
	}
}

// chooseTools returns the valid ids that fit within the limits on new tools, sorted. The ids that Base already has
// count too, so that a second suggestion from the same calls adds no more.
func (d *Draft) chooseTools(groups []*Group) (ids []string) {
	type caller struct{ tenant, role string }
	chosen := map[string]bool{}
	counts := map[caller]int{}
	for _, group := range groups {
		id, by := group.Call.Tool, caller{group.Call.Tenant, group.Call.Role}
		switch err := scope.CheckToolID(id); {
		case chosen[id]:
		case err != nil:
			d.obstacles[id] = "Rename it in the agent, because an id " + err.Error() + "."
		case counts[by] >= maxNewToolsOfRole || len(ids) >= maxNewTools:
			d.obstacles[id] = fmt.Sprintf("A suggestion adds at most %d tools, and %d for one role.", maxNewTools, maxNewToolsOfRole)
		default:
			delete(d.obstacles, id)
			chosen[id] = true
			counts[by]++
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (d *Draft) addTool(id string, groups []*Group) {
	tool := policy.Tool{ToolID: id, ExecutionType: ownCode, RiskTier: policy.IrreversibleWrite, Summary: "Call the tool " + id}
	// observed has the rules that the calls ran under, which come from the defaults of the server that the id names.
	observed := d.Base.RulesFor(id)
	server := cmp.Or(d.Base.MCPServers[observed.MCPServer], new(policy.MCPServer))
	if last := latest(where(groups, isUnreviewed)); last != nil {
		seen := last.Observation.Unreviewed
		server = d.Base.MCPServers[seen.Server]
		if server == nil || !schemaHash.MatchString(seen.SchemaHash) {
			d.obstacles[id] = "The policy has no MCP server " + seen.Server + " to pin it on."
			return
		}
		if seen.Name == "" || seen.Name != strings.TrimSpace(seen.Name) {
			d.obstacles[id] = "Its name on the MCP server is empty or has spaces around it, which no entry can match."
			return
		}
		tool.ExecutionType, tool.MCPServer = policy.MCP, seen.Server
		if tool.UpstreamName() != seen.Name {
			tool.MCPTool = seen.Name
		}
	} else if slices.ContainsFunc(groups, func(g *Group) bool { return g.Call.Metering.HidesArguments() }) {
		if limit := d.Base.ArgumentLimitOf(id); limit != nil {
			d.obstacles[id] = "It is hosted, so the limit " + limit.Name + " cannot see its arguments. Take it out of that limit's tools."
			return
		}
		tool.ExecutionType = policy.Hosted
	}
	defaults := cmp.Or(server.Defaults, new(policy.ToolDefaults))
	tool.OwnerTeam = cmp.Or(server.OwnerTeam, soleTeam(groups), unknownOwner)
	callers := distinct(groups, tenantOf)
	tool.AllowedTenants = d.allowedTenants(slices.Concat(callers, d.stillObserved("")), observed.AllowedTenants)
	if !slices.Equal(tool.AllowedTenants, d.allowedTenants(callers, observed.AllowedTenants)) {
		d.callersOf[id] = callers
	}
	tool.OnCall, tool.DataClassification = defaults.OnCall, defaults.DataClassification
	tool.Labels = d.labelsOfNew(id, defaults)
	tool.Logging, tool.SampleRate, tool.RetentionPolicy = defaults.Logging, defaults.SampleRate, defaults.RetentionPolicy
	setPriceAndTimeout(&tool, defaults, groups)

	notes := []string{d.setRisk(&tool, defaults, groups), pin(&tool, groups)}
	if tool.OwnerTeam == unknownOwner {
		notes = append(notes, "Name its owner.")
	}
	if roles := d.otherRolesWith(id, groups); len(roles) > 0 {
		notes = append(notes, "It is also within the scopes of "+shortList(roles)+".")
	}
	if keys := d.keysOutsideRoles(&tool, callers); len(keys) > 0 {
		notes = append(notes, "It is also within the scopes of "+shortList(keys)+", in tenants that did not call it.")
	}
	d.document.Tools = append(d.document.Tools, tool)
	d.newTools[id] = true
	d.noteAdded("tools", id, tool, evidence(groups)+". "+notes[0])
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	d.reviewf(id, "A new tool (%s). %s", evidence(groups), strings.Join(notes, " "))
}

func isUnreviewed(group *Group) bool { return group.Observation.Unreviewed != nil }

// soleTeam returns the team that made all of the calls, or "".
func soleTeam(groups []*Group) string {
	if teams := distinct(groups, func(g *Group) string { return g.Call.Team }); len(teams) == 1 {
		return strings.TrimSpace(teams[0])
	}
	return ""
}

// setPriceAndTimeout takes what the server's defaults have, and otherwise what the calls reported. A hold covers the
// highest cost, so that no such report is disputed.
func setPriceAndTimeout(tool *policy.Tool, defaults *policy.ToolDefaults, groups []*Group) {
	var maxCost api.USD
	var maxLatency int64
	for _, group := range groups {
		maxCost = max(maxCost, group.MaxCost)
		maxLatency = max(maxLatency, group.MaxLatencyMS)
	}
	switch isDisputed := func(g *Group) bool { return g.Disputed > 0 }; {
	case defaults.CostPerCallUSD != nil || defaults.MaxCostPerCallUSD != nil:
		tool.CostPerCallUSD, tool.MaxCostPerCallUSD = defaults.CostPerCallUSD, defaults.MaxCostPerCallUSD
	case maxCost == 0 && !slices.ContainsFunc(groups, isDisputed):
		tool.CostPerCallUSD = new(api.USD)
	default:
		tool.MaxCostPerCallUSD = new(roundUp(maxCost, money.MaxPerCall))
	}
	tool.DefaultTimeoutMS = defaults.DefaultTimeoutMS
	if needed := headroom * maxLatency; tool.DefaultTimeoutMS == 0 && needed > policy.DefaultToolTimeout.Milliseconds() {
		tool.DefaultTimeoutMS = roundUp(needed, policyfile.MaxToolTimeout.Milliseconds())
	}
}

// setRisk sets the tier and what follows from it, and returns the reason for the tier. A server's word that a tool only
// reads counts if it gave it at every call, and if nothing that a person wrote says otherwise.
func (d *Draft) setRisk(tool *policy.Tool, defaults *policy.ToolDefaults, groups []*Group) (reason string) {
	mayWrite := func(g *Group) bool {
		return !isUnreviewed(g) || !g.Observation.Unreviewed.ReadOnlyHint || g.Observation.Cause != ""
	}
	switch {
	case defaults.RiskTier != "" && defaults.RiskTier.High():
		tool.RiskTier = defaults.RiskTier
		reason = "It has the tier of its server's defaults, and needs approval."
	case slices.ContainsFunc(groups, mayWrite):
		reason = "It needs approval until a person lowers its tier."
	default:
		tool.RiskTier = cmp.Or(defaults.RiskTier, policy.ReadOnly)
		reason = "It needs no approval, only because its server says that it is read-only. Check that."
	}
	if tool.RiskTier != policy.ReadOnly {
		tool.RollbackOwner = cmp.Or(defaults.RollbackOwner, tool.OwnerTeam)
	}
	if tool.RiskTier.High() {
		tool.ApprovalPolicy = d.approvalPolicy()
	}
	return reason
}

// pin sets the hash that was seen last, and returns a warning if other definitions were seen too.
func pin(tool *policy.Tool, groups []*Group) (warning string) {
	hashOf := func(g *Group) string { return g.Call.ClaimedSchemaHash }
	if tool.ExecutionType == policy.MCP {
		groups = where(groups, isUnreviewed)
		hashOf = func(g *Group) string { return g.Observation.Unreviewed.SchemaHash }
	}
	groups = where(groups, func(g *Group) bool { return schemaHash.MatchString(hashOf(g)) })
	if len(groups) == 0 {
		return ""
	}
	tool.SchemaHash = hashOf(latest(groups))
	if hashes := distinct(groups, hashOf); len(hashes) > 1 {
		return fmt.Sprintf("Its definition changed: %d hashes were seen, and it is pinned to the last.", len(hashes))
	}
	return ""
}

// otherRolesWith returns the roles that did not call a new tool, and whose scopes cover it all the same.
func (d *Draft) otherRolesWith(id string, groups []*Group) (roles []string) {
	callers := distinct(groups, roleOf)
	for _, role := range d.Base.Document.Roles {
		if !slices.Contains(callers, role.Name) && grantsAll(role.Scopes, scope.ToolPrefix+id) {
			roles = append(roles, role.Name)
		}
	}
	return roles
}

// keysOutsideRoles returns the other tenants' keys that gain a new tool, and that have no role to put a condition on.
func (d *Draft) keysOutsideRoles(tool *policy.Tool, callers []string) (ids []string) {
	for _, key := range d.activeKeys[""] {
		isOther := key.Tenant != "" && tool.AllowedTenants.Allows(key.Tenant) && !slices.Contains(callers, key.Tenant)
		if isOther && grantsAll(key.Scopes, scope.ToolPrefix+tool.ToolID) {
			ids = append(ids, key.KeyID)
		}
	}
	return ids
}

// approvalPolicy returns the name of an approval policy that asks about every call, or "" for the default one. It adds
// the policy if there is none.
func (d *Draft) approvalPolicy() string {
	usual := d.Base.Approvals[policy.DefaultApprovalPolicy]
	if usual != nil && usual.When == "" && usual.AfterCalls == nil {
		return ""
	}
	if usual == nil {
		d.addDefaultApproval()
		return ""
	}
	name := unusedName(alwaysAsk, func(name string) bool { return d.Base.Approvals[name] != nil && d.Base.Approvals[name].When != "true" })
	d.addApproval(policy.ApprovalPolicy{Name: name, When: "true"}, "For new tools: default lets some calls pass unasked.")
	return name
}

func (d *Draft) addDefaultApproval() {
	approver := cmp.Or(strings.TrimSpace(d.Approver), unknownApprover)
	approval := policy.ApprovalPolicy{Name: policy.DefaultApprovalPolicy, Approvers: []string{approver}}
	if !d.addApproval(approval, "Who approves the calls of new tools.") {
		return
	}
	isListed := slices.ContainsFunc(d.document.Approvers, func(listed policy.Approver) bool { return listed.User == approver })
	if !isListed && approver != policy.Requester {
		d.document.Approvers = appended(d.document.Approvers, policy.Approver{User: approver})
		d.noteAdded("approvers", approver, policy.Approver{User: approver}, "")
	}
	if d.Approver == "" {
		d.reviewf(approver, "The policy had no default approval policy, so this user approves the calls of new tools. "+
			"Name a real person with --approver, and give them a key with approval:decide.")
	}
}

// addApproval adds an approval policy, unless there is one of that name. It reports whether it did.
func (d *Draft) addApproval(approval policy.ApprovalPolicy, comment string) bool {
	if slices.ContainsFunc(d.document.ApprovalPolicies, func(listed policy.ApprovalPolicy) bool { return listed.Name == approval.Name }) {
		return false
	}
	d.document.ApprovalPolicies = appended(d.document.ApprovalPolicies, approval)
	d.noteAdded("approval_policies", approval.Name, approval, comment)
	return true
}

// unusedName returns the name, with a number after it if it is taken.
func unusedName(name string, isTaken func(string) bool) string {
	free := name
	for n := 2; isTaken(free); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

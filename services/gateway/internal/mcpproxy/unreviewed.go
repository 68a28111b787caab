package mcpproxy

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// unreviewedTool is a tool that one of the policy's MCP servers offers, and that no entry names. Its rules pin the
// definition that was found, so a call is not sent if the definition changes after the call was recorded.
type unreviewedTool struct {
	*policy.ToolRules
	definition *mcpclient.Definition
}

func (v *view) isObserved() bool { return v.Policy.ObservesCaller(v.key.BaseCall(), v.now) }

// observedServers returns a placeholder tool for each server whose unreviewed tools are within the caller's reach. A
// placeholder's id is the part that all those tools' ids begin with, such as "files.".
func (v *view) observedServers() (placeholders []*policy.ToolRules) {
	if !v.isObserved() {
		return nil
	}
	for i := range v.Policy.Document.MCPServers {
		server := &v.Policy.Document.MCPServers[i]
		placeholder := v.Policy.UnlistedAs(server.UnreviewedID(""))
		if placeholder.MCPServer == server.ServerID && v.canObserve(placeholder) { // of servers that share a prefix, one has it
			placeholders = append(placeholders, placeholder)
		}
	}
	return placeholders
}

// unreviewedIn returns the unreviewed tools in the listings of some observedServers. It leaves out tools that would share
// a name, since a call could mean either, and those whose names the log cannot hold.
func (v *view) unreviewedIn(servers []*policy.ToolRules, listings map[string]*mcpclient.Listing) (tools []unreviewedTool) {
	uses := map[string]int{}
	for _, placeholder := range servers {
		server, listing := v.serverOf(placeholder), listings[placeholder.MCPServer]
		if listing == nil {
			continue
		}
		reviewed := v.Policy.ReviewedNames(server)
		for _, definition := range listing.Items {
			id := server.UnreviewedID(definition.Name)
			hasEntry := reviewed[definition.Name] || v.Policy.SpelledAlike(id) != ""
			if hasEntry || listing.Find(definition.Name) == nil || ident.Check("", id, definition.Name) != nil {
				continue
			}
			tool := v.Policy.UnlistedAs(id)
			tool.MCPTool, tool.Hash = definition.Name, definition.Hash
			tools = append(tools, unreviewedTool{tool, definition})
			uses[tool.ListedName()]++
		}
	}
	return slices.DeleteFunc(tools, func(tool unreviewedTool) bool { return uses[tool.ListedName()] > 1 })
}

// listedUnreviewed returns the definitions that a client is shown for the unreviewed tools of some observedServers.
func (v *view) listedUnreviewed(
	ctx context.Context, store DefinitionStore, servers []*policy.ToolRules, listings map[string]*mcpclient.Listing,
) (items []json.RawMessage) {
	for _, tool := range v.unreviewedIn(servers, listings) {
		if v.canObserve(tool.ToolRules) && checkPin(v.serverOf(tool.ToolRules), tool.ToolRules, listings[tool.MCPServer]) == nil {
			store.Keep(ctx, tool.definition)
			items = append(items, withListedName(tool.definition.JSON, tool.ToolRules))
		}
	}
	return items
}

// mayBeUnreviewed reports whether a name in a hook could be that of an unreviewed tool. It asks no server: /mcp judges
// the call in any case, and a slow server must not make the hook count it a second time.
func (v *view) mayBeUnreviewed(name string) bool {
	return slices.ContainsFunc(v.observedServers(), func(placeholder *policy.ToolRules) bool {
		prefix := placeholder.ListedPrefix(name)
		return strings.HasPrefix(name, prefix) || strings.HasPrefix(name, strings.ReplaceAll(prefix, "-", "_"))
	})
}

// planUnreviewed is plan for an observed call of a tool that has no entry. If a server has such a tool, the call's
// intent gets that tool's id, and what the record needs to know of it.
func (c *call) planUnreviewed(ctx context.Context, v *view) *judge.Obstacle {
	// Several servers can fit a name, if their ids begin alike.
	servers := slices.DeleteFunc(v.observedServers(), func(placeholder *policy.ToolRules) bool { return !c.mayBeOn(placeholder) })
	if len(servers) == 0 {
		return cannotCarryOut(c.Intent.Tool)
	}
	obstacle := obstaclef(api.ReasonUnknownTool, "No tool %s is registered, and the MCP server %s has no unreviewed tool with that id.",
		c.Intent.Tool, servers[0].MCPServer)
	listings := map[string]*mcpclient.Listing{}
	upstreams := map[string]*upstream{}
	for _, placeholder := range servers {
		u, listing, unavailable := c.listServer(ctx, v, placeholder)
		if unavailable != nil {
			c.tool, c.upstream, obstacle = placeholder, u, unavailable // the caller is told why, and not that there is no such tool
		}
		listings[placeholder.MCPServer], upstreams[placeholder.MCPServer] = listing, u
	}

	tools := v.unreviewedIn(servers, listings)
	at := slices.IndexFunc(tools, c.names)
	if at < 0 {
		return obstacle
	}
	tool := tools[at]
	c.Intent.Tool = tool.ToolID
	c.tool = nil
	if !v.canObserve(tool.ToolRules) {
		return cannotCarryOut(tool.ToolID)
	}
	c.tool, c.upstream = tool.ToolRules, upstreams[tool.MCPServer]
	c.secret = c.upstream.secret
	c.proxy.Definitions.Keep(ctx, tool.definition)
	c.Intent.Proxied.Unreviewed = tool.record()
	return checkPin(c.upstream.entry, c.tool, listings[tool.MCPServer])
}

// mayBeOn reports whether the call's tool could be an unreviewed tool of a placeholder's server.
func (c *call) mayBeOn(placeholder *policy.ToolRules) bool {
	if c.request == nil {
		return strings.HasPrefix(c.Intent.Tool, placeholder.ToolID)
	}
	return strings.HasPrefix(c.request.Name, placeholder.ListedPrefix(c.request.Name))
}

// names reports whether the call is of this tool.
func (c *call) names(tool unreviewedTool) bool {
	if c.request == nil {
		return c.Intent.Tool == tool.ToolID
	}
	return c.request.Name == tool.ListedName() || c.request.Name == strings.ReplaceAll(tool.ToolID, ".", "__")
}

// listServer returns the caller's upstream for a placeholder's server and its tools, or why they cannot be listed. A
// frozen server is not contacted.
func (c *call) listServer(ctx context.Context, v *view, placeholder *policy.ToolRules) (*upstream, *mcpclient.Listing, *judge.Obstacle) {
	u, obstacle := c.findUpstream(ctx, v, placeholder)
	if obstacle != nil {
		return nil, nil, obstacle
	}
	if v.isFrozen(placeholder) {
		return u, nil, obstaclef(api.ReasonFrozen, "A freeze stops this call.")
	}
	release := u.acquire()
	defer release()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listing, err := u.list(ctx, mcpclient.Tools, c.proxy.MaxListAge)
	if err != nil {
		return u, nil, c.explainFailure(u.entry, err)
	}
	return u, listing, nil
}

// record returns what the log keeps of the tool.
func (t unreviewedTool) record() *events.UnreviewedTool {
	annotations := loosejson.Members(loosejson.Members(t.definition.JSON)["annotations"])
	return &events.UnreviewedTool{
		Server: t.MCPServer, Name: t.definition.Name, SchemaHash: t.Hash, ReadOnlyHint: string(annotations["readOnlyHint"]) == "true",
	}
}

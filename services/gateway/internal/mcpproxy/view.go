package mcpproxy

import (
	"cmp"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// view is one version of the registry, as one caller sees it. The proxy uses it to choose what to list and where to
// send a call. Only authorization decides whether a call may run.
//
// Throughout, a "tool" is an entry under the policy's tools. Its offer says whether it stands for an MCP tool, a prompt
// or a set of resources.
type view struct {
	catalog.Snapshot
	key *catalog.Key
	// caller says who is calling. It names no particular tool.
	caller *events.Call
	now    time.Time
}

// viewFor returns a caller's view of the gateway's copy of the registry. It fails unless the key is active.
func (p *Proxy) viewFor(keyID string, caller *api.Intent) (v *view, err error) {
	err = p.Registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
		key, err := registry.ActiveKey(keyID, now)
		if err != nil {
			return err
		}
		v = newView(registry.Snapshot, key, caller, now)
		return nil
	})
	return v, err
}

func newView(registry catalog.Snapshot, key *catalog.Key, caller *api.Intent, now time.Time) *view {
	return &view{Snapshot: registry, key: key, caller: registry.Call(key, caller, events.Metering{}), now: now}
}

// offers reports whether a tool, which may be nil, is of this kind and is within the caller's reach, if only
// because the caller is observed.
func (v *view) offers(offer policy.Offer, tool *policy.ToolRules) bool {
	return tool != nil && tool.Offer() == offer && (v.canCall(tool) || v.canObserve(tool))
}

func (v *view) canCall(tool *policy.ToolRules) bool {
	return judge.CanCall(v.Snapshot, v.key, v.caller, tool)
}

func (v *view) canObserve(tool *policy.ToolRules) bool {
	return judge.CanObserve(v.Snapshot, v.key, v.caller, tool.ToolID, v.now)
}

// offered returns what the caller is offered of one kind, in the policy's order. It leaves out tools and prompts that
// share their listed name with another, since those cannot be called.
func (v *view) offered(offer policy.Offer) (tools []*policy.ToolRules) {
	for i := range v.Policy.Document.Tools {
		tool := v.Policy.Tools[v.Policy.Document.Tools[i].ToolID]
		if v.offers(offer, tool) && v.isCalled(offer, tool.ListedName(), tool) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// isCalled reports whether an MCP client reaches a tool by this name. Resources have no names, so any name matches.
func (v *view) isCalled(offer policy.Offer, name string, tool *policy.ToolRules) bool {
	return offer == policy.OffersResources || v.Policy.Listed(offer, name) == tool
}

// isFrozen reports whether a freeze stops this caller from calling a tool.
func (v *view) isFrozen(tool *policy.ToolRules) bool {
	call := *v.caller
	call.Tool = tool.ToolID
	return v.FreezeFor(&call) != nil
}

// toolIDFor returns the id to ask for when a client names a tool, a prompt or a resource's URI. It also returns one for
// what the policy does not have, so that the attempt is denied on the record.
func (v *view) toolIDFor(offer policy.Offer, name string) string {
	if offer == policy.OffersResources {
		if tool := v.toolForResource(name); tool != nil {
			return tool.ToolID
		}
		return "(resource)"
	}
	if tool := v.Policy.Listed(offer, name); tool != nil {
		return tool.ToolID
	}
	if name == "" || ident.InvalidReason(name) != "" {
		return "(unnamed)"
	}
	return strings.ReplaceAll(name, "__", ".")
}

// toolForResource returns the first tool that covers a URI and that the caller may call. Failing that, it returns one
// that covers the URI, or nil. It prefers one that observing does not let through, so that a wider entry cannot lead an
// observed caller around it.
func (v *view) toolForResource(uri string) *policy.ToolRules {
	var first, closed *policy.ToolRules
	for i := range v.Policy.Document.Tools {
		entry := &v.Policy.Document.Tools[i]
		if entry.MCPResources == nil || !entry.Covers(uri) {
			continue
		}
		tool := v.Policy.Tools[entry.ToolID]
		if v.canCall(tool) {
			return tool
		}
		first = cmp.Or(first, tool)
		if closed == nil && !v.canObserve(tool) {
			closed = tool
		}
	}
	return cmp.Or(closed, first)
}

// toolInHook returns the offered tool that a coding agent's hook means by a name, or nil. Codex writes each hyphen in a
// name as an underscore.
func (v *view) toolInHook(name string) *policy.ToolRules {
	if tool := v.Policy.Listed(policy.OffersTool, name); v.offers(policy.OffersTool, tool) {
		return tool
	}
	for _, tool := range v.Policy.Tools {
		if strings.ReplaceAll(tool.ListedName(), "-", "_") == name && v.offers(policy.OffersTool, tool) {
			return tool
		}
	}
	return nil
}

// serverOf returns the policy's entry for an MCP tool's server.
func (v *view) serverOf(tool *policy.ToolRules) *policy.MCPServer {
	return v.Policy.MCPServers[tool.MCPServer]
}

// owner returns whose session or process the caller's calls use.
func (v *view) owner() owner {
	o := owner{tenant: v.key.Tenant, user: v.caller.User}
	if o.user != v.key.User {
		o.assertedBy = v.key.KeyID
	}
	return o
}

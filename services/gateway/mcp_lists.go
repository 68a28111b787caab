package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// browsePatience is how long a client's list waits for a server.
const browsePatience = 10 * time.Second

// browse answers what is no call: a list, or a completion.
func (g *gateway) browse(ctx context.Context, request *mcpserver.Request, who *api.Intent) (json.RawMessage, error) {
	if err := g.CatchUp(ctx); err != nil {
		return nil, err
	}
	v, err := g.viewOf(request.Visit.KeyID, who)
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, browsePatience)
	defer cancel()
	var kind mcpclient.Kind
	var offer policy.Offer
	switch request.Method {
	case mcpclient.Tools.Method:
		kind, offer = mcpclient.Tools, policy.OffersTool
	case mcpclient.Prompts.Method:
		kind, offer = mcpclient.Prompts, policy.OffersPrompt
	case mcpclient.Resources.Method:
		kind, offer = mcpclient.Resources, policy.OffersResources
	case mcpclient.Templates.Method:
		kind, offer = mcpclient.Templates, policy.OffersResources
	default:
		return g.suggest(asking, v, request)
	}
	offered := v.offered(offer)
	if err := request.Visit.Claim.Grow(ctx, fair.Working, min(definitionMemory*len(offered), router.MaxResponseMemory)); err != nil {
		return nil, err
	}
	listings, items := g.listAll(asking, v, offered, kind), []json.RawMessage{}
	for _, tool := range offered {
		if offer == policy.OffersResources {
			items = append(items, v.resourcesOf(tool, listings[tool.MCPServer])...)
		} else if definition := g.definitionOf(ctx, v, tool, listings[tool.MCPServer]); definition != nil {
			items = append(items, definition)
		}
	}
	return jsonv2.Marshal(map[string]any{kind.Field: items})
}

// offered is in the order of the policy.
func (v *view) offered(offer policy.Offer) (tools []*policy.ToolRules) {
	for i := range v.Policy.Document.Tools {
		tool := v.Policy.Tools[v.Policy.Document.Tools[i].ToolID]
		if v.offers(offer, tool) && (offer == policy.OffersResources || v.Policy.Listed(offer, tool.ListedName()) == tool) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// listAll asks the servers of some tools at once. One that is frozen or does not answer has no listing.
func (g *gateway) listAll(ctx context.Context, v *view, tools []*policy.ToolRules, kind mcpclient.Kind) map[string]*mcpclient.Listing {
	var asking sync.WaitGroup
	var mu sync.Mutex
	asked, listings := map[string]bool{}, map[string]*mcpclient.Listing{}
	for _, tool := range tools {
		if tool.ExecutionType != policy.MCP || asked[tool.MCPServer] || v.isFrozen(tool) {
			continue
		}
		asked[tool.MCPServer] = true
		if u, obstacle := g.upstreamOf(v.Policy.MCPServers[tool.MCPServer], v.owner()); obstacle == nil {
			asking.Go(func() {
				listing, _ := u.list(ctx, kind, 0) // a failure is logged, and shown by a review
				mu.Lock()
				defer mu.Unlock()
				listings[tool.MCPServer] = listing
			})
		}
	}
	asking.Wait()
	return listings
}

// definitionOf gives a tool or a prompt as it is pinned, or nil. An outage, which the listing may be nil for, hides none.
func (g *gateway) definitionOf(ctx context.Context, v *view, tool *policy.ToolRules, listing *mcpclient.Listing) json.RawMessage {
	if tool.ExecutionType == policy.InternalAPI {
		return describeAPI(tool)
	}
	if listing != nil {
		if obstacle := checkPin(v.Policy.MCPServers[tool.MCPServer], tool, listing); obstacle == nil {
			g.Definitions.Keep(ctx, listing.Find(tool.UpstreamName()))
		} else if !obstacle.Passing {
			return nil
		}
	}
	pinned := g.Definitions.Find(ctx, tool.Hash)
	if pinned == nil {
		return nil
	}
	members := preview.Members(pinned)
	members["name"], _ = jsonv2.Marshal(tool.ListedName())
	renamed, _ := jsonv2.Marshal(members, jsonv2.Deterministic(true))
	return renamed
}

func describeAPI(tool *policy.ToolRules) json.RawMessage {
	encoded, _ := jsonv2.Marshal(struct {
		Name        string          `json:"name"`
		Title       string          `json:"title,omitempty"`
		Description string          `json:"description,omitempty"`
		InputSchema any             `json:"inputSchema"`
		Annotations map[string]bool `json:"annotations"`
	}{
		tool.ListedName(), tool.DisplayName, tool.Description, preview.Members(tool.InputSchema),
		map[string]bool{"readOnlyHint": tool.RiskTier == policy.ReadOnly, "destructiveHint": !tool.IsReversible()},
	}, jsonv2.Deterministic(true))
	return encoded
}

// resourcesOf gives the resources or templates of a listing that would be read under an entry.
func (v *view) resourcesOf(tool *policy.ToolRules, listing *mcpclient.Listing) (items []json.RawMessage) {
	if listing == nil || checkPin(v.Policy.MCPServers[tool.MCPServer], tool, listing) != nil {
		return nil
	}
	for _, item := range listing.Items {
		if slices.ContainsFunc(tool.MCPResources, func(pattern string) bool { return scope.Matches(pattern, item.Name) }) && v.covering(item.Name) == tool {
			items = append(items, item.JSON)
		}
	}
	return items
}

// suggest asks a server how an argument could go on, for a prompt or a template that the caller is offered.
func (g *gateway) suggest(ctx context.Context, v *view, request *mcpserver.Request) (json.RawMessage, error) {
	offer, tool := policy.OffersResources, v.covering(request.Completion.Ref.URI)
	if request.Completion.Ref.Type == "ref/prompt" {
		offer, tool = policy.OffersPrompt, v.Policy.Listed(policy.OffersPrompt, request.Name)
	}
	if !v.offers(offer, tool) {
		return nil, mcpserver.InvalidParams("unknown prompt or resource")
	}
	// What a condition or an approver would have to allow is not hinted at either.
	if u, obstacle := g.upstreamOf(v.Policy.MCPServers[tool.MCPServer], v.owner()); obstacle == nil && !v.isFrozen(tool) && tool.Conditions == nil && tool.Approval == nil {
		if result, err := u.Do(ctx, &mcpclient.Call{Method: mcpserver.Complete, Params: request.Params(tool.UpstreamName(), nil)}); err == nil {
			return outbound.Redact(result, u.secret), nil
		}
	}
	return json.RawMessage(`{"completion":{"values":[]}}`), nil
}

// mirroredSchema is for mcpserver.Visit.
func (g *gateway) mirroredSchema(x *router.Exchange, name string) json.RawMessage {
	v, err := g.viewOf(x.KeyID, new(g.Registry.Caller(x.Header, x.KeyID, "").Intent))
	if err != nil {
		return nil
	}
	tool := v.Policy.Listed(policy.OffersTool, name)
	if !v.offers(policy.OffersTool, tool) || tool.ExecutionType != policy.MCP {
		return nil
	}
	return mcpclient.MirroredSchemaOf(g.Definitions.Find(x.Context(), tool.Hash))
}

package mcpproxy

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// listTimeout is how long a client's list, or its completion, waits for the upstreams.
const listTimeout = 10 * time.Second

// handleList answers a request that is not judged as an intent: a list, or the completion of an argument.
func (p *Proxy) handleList(ctx context.Context, request *mcpserver.Request, caller *api.Intent) (json.RawMessage, error) {
	if err := p.Registry.CatchUp(ctx); err != nil {
		return nil, err
	}
	v, err := p.viewFor(request.HTTP.KeyID, caller)
	if err != nil {
		return nil, err
	}
	upstreamCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	kind, offer := listedBy(request.Method)
	if offer == policy.OffersNothing {
		return p.completeArgument(upstreamCtx, v, request)
	}

	tools := v.offered(offer)
	if err := request.HTTP.Claim.Grow(ctx, fair.Working, listMemory(len(tools))); err != nil {
		return nil, err
	}
	var observed []*policy.ToolRules
	if offer == policy.OffersTool {
		observed = v.observedServers()
	}
	listings := p.fetchListings(upstreamCtx, v, slices.Concat(tools, observed), kind)
	items := []json.RawMessage{}
	for _, tool := range tools {
		listing := listings[tool.MCPServer]
		if offer == policy.OffersResources {
			items = append(items, v.listedResources(tool, listing)...)
		} else if definition := v.listedDefinition(ctx, p.Definitions, tool, listing); definition != nil {
			items = append(items, definition)
		} else if p.canConnect(v, tool) {
			p.hasListedUnseen.Store(true)
			items = append(items, describeUnseen(tool))
		}
	}
	if unreviewed := v.listedUnreviewed(ctx, p.Definitions, observed, listings); len(unreviewed) > 0 {
		if err := request.HTTP.Claim.Grow(ctx, fair.Working, listMemory(len(unreviewed))); err != nil {
			return nil, err
		}
		items = append(items, unreviewed...)
	}
	return jsonv2.Marshal(map[string]any{kind.Field: items})
}

// listedBy says what an MCP method lists. The offer is policy.OffersNothing if the method is not a list.
func listedBy(method string) (mcpclient.Kind, policy.Offer) {
	switch method {
	case mcpclient.Tools.Method:
		return mcpclient.Tools, policy.OffersTool
	case mcpclient.Prompts.Method:
		return mcpclient.Prompts, policy.OffersPrompt
	case mcpclient.Resources.Method:
		return mcpclient.Resources, policy.OffersResources
	case mcpclient.Templates.Method:
		return mcpclient.Templates, policy.OffersResources
	default:
		return mcpclient.Kind{}, policy.OffersNothing
	}
}

// fetchListings asks the servers of some tools for their lists, in parallel, and returns those by server id. A server
// that is frozen or does not answer has none.
func (p *Proxy) fetchListings(ctx context.Context, v *view, tools []*policy.ToolRules, kind mcpclient.Kind) map[string]*mcpclient.Listing {
	var (
		fetches  sync.WaitGroup
		mu       sync.Mutex
		listings = map[string]*mcpclient.Listing{}
		asked    = map[string]bool{}
	)
	for _, tool := range tools {
		if tool.ExecutionType != policy.MCP || asked[tool.MCPServer] || v.isFrozen(tool) {
			continue
		}
		asked[tool.MCPServer] = true
		u, obstacle := p.upstreamFor(v, v.serverOf(tool))
		if obstacle != nil {
			continue
		}
		fetches.Go(func() {
			listing, _ := u.list(ctx, kind, 0) // a failure is logged, and a review shows it
			mu.Lock()
			defer mu.Unlock()
			listings[tool.MCPServer] = listing
		})
	}
	fetches.Wait()
	return listings
}

// listedDefinition returns the definition that a client is shown for a tool or a prompt: the pinned one, under Remit's
// name for it. It returns nil if the definition has changed on its server, or has never been seen.
//
// The listing is nil during an outage. The pinned definition is then still shown, so that clients do not lose the tool.
func (v *view) listedDefinition(
	ctx context.Context, store DefinitionStore, tool *policy.ToolRules, listing *mcpclient.Listing,
) json.RawMessage {
	if tool.ExecutionType == policy.InternalAPI {
		return describeAPITool(tool)
	}
	if listing != nil {
		obstacle := checkPin(v.serverOf(tool), tool, listing)
		if obstacle == nil {
			store.Keep(ctx, listing.Find(tool.UpstreamName()))
		} else if !obstacle.Temporary {
			return nil
		}
	}
	pinned := store.Find(ctx, tool.Hash)
	if pinned == nil {
		return nil
	}
	return withListedName(pinned, tool)
}

// withListedName returns a server's definition of a tool or a prompt, under Remit's name for it.
func withListedName(definition json.RawMessage, tool *policy.ToolRules) json.RawMessage {
	members := preview.Members(definition)
	members["name"], _ = jsonv2.Marshal(tool.ListedName())
	return edge.EncodeMembers(members)
}

// describeAPITool makes an MCP definition for an internal_api tool from its entry in the policy.
func describeAPITool(tool *policy.ToolRules) json.RawMessage {
	encoded, _ := jsonv2.Marshal(struct {
		Name        string          `json:"name"`
		Title       string          `json:"title,omitempty"`
		Description string          `json:"description,omitempty"`
		InputSchema any             `json:"inputSchema"`
		Annotations map[string]bool `json:"annotations"`
	}{
		Name:        tool.ListedName(),
		Title:       tool.DisplayName,
		Description: tool.Description,
		InputSchema: preview.Members(tool.InputSchema),
		Annotations: map[string]bool{"readOnlyHint": tool.RiskTier == policy.ReadOnly, "destructiveHint": !tool.IsReversible()},
	}, jsonv2.Deterministic(true))
	return encoded
}

// listedResources returns the resources or templates in a listing that would be read under this tool. So a resource
// that several tools cover is listed once.
func (v *view) listedResources(tool *policy.ToolRules, listing *mcpclient.Listing) (items []json.RawMessage) {
	if listing == nil || checkPin(v.serverOf(tool), tool, listing) != nil {
		return nil
	}
	for _, item := range listing.Items {
		matches := slices.ContainsFunc(tool.MCPResources, func(pattern string) bool { return scope.Matches(pattern, item.Name) })
		if matches && v.toolForResource(item.Name) == tool {
			items = append(items, item.JSON)
		}
	}
	return items
}

// completeArgument asks a server to suggest values for an argument of a prompt or a resource template that the caller
// is offered. If the server cannot or may not be asked, there are no suggestions.
func (p *Proxy) completeArgument(ctx context.Context, v *view, request *mcpserver.Request) (json.RawMessage, error) {
	offer := policy.OffersResources
	tool := v.toolForResource(request.Completion.Ref.URI)
	if request.Completion.Ref.Type == "ref/prompt" {
		offer = policy.OffersPrompt
		tool = v.Policy.Listed(policy.OffersPrompt, request.Name)
	}
	if !v.offers(offer, tool) {
		return nil, mcpserver.InvalidParams("unknown prompt or resource")
	}

	noSuggestions := json.RawMessage(`{"completion":{"values":[]}}`)
	if !v.canCall(tool) { // whatever observing lets through must be on the record, and a suggestion is not
		return noSuggestions, nil
	}
	u, obstacle := p.upstreamFor(v, v.serverOf(tool))
	// Suggestions are not judged, so they must not reveal what a rule or an approver would have to allow.
	if obstacle != nil || v.isFrozen(tool) || tool.Conditions != nil || len(tool.Requires) > 0 || tool.Approval != nil {
		return noSuggestions, nil
	}
	response, err := u.Do(ctx, &mcpclient.Call{Method: mcpserver.Complete, Params: request.Params(tool.UpstreamName(), nil)})
	if err != nil {
		return noSuggestions, nil //nolint:nilerr // many servers offer no completions
	}
	return outbound.Redact(response, u.secret), nil
}

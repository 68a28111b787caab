package mcpproxy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	// tokenTimeout is how long judging a call waits for its user's token to be refreshed.
	tokenTimeout = 10 * time.Second
	// connectTimeout is how long a client has to answer whether it will open a link.
	connectTimeout = 5 * time.Minute
)

// upstreamFor returns the upstream that a caller's requests to a server use, or why there is none. For a server with
// auth: oauth_user, that is the one of the user's connection, as this gateway's copy of the registry has it.
func (p *Proxy) upstreamFor(v *view, server *policy.MCPServer) (*upstream, *judge.Obstacle) {
	if !server.IsPerUser() {
		return p.upstreams.get(v.Policy, server, v.owner())
	}
	holder, hasUser := v.key.ConnectionHolder(server.ServerID)
	if !hasUser {
		return nil, obstaclef(api.ReasonUserNotAllowed, "The MCP server %s is called with each person's own account, so it needs a key "+
			"that has a user: one from signing in, or one created with --user. A name that a call asserts does not count.", server.ServerID)
	}
	connection, err := p.Connections.Find(holder)
	switch {
	case err != nil:
		return nil, outage(server)
	case connection == nil || connection.Target != v.Policy.ConnectionTarget(server.ServerID):
		return nil, p.notConnected(holder)
	}
	return p.upstreams.getPerUser(server, connection, func() *connections.Tokens { return p.Connections.TokensOf(connection, server) })
}

// notConnected returns the obstacle that gives a person their link. It is temporary, so that a call which is already
// waiting does not lose its approval.
func (p *Proxy) notConnected(holder api.ConnectionHolder) *judge.Obstacle {
	link := p.Connections.URL(holder)
	if link == "" {
		return obstaclef(api.ReasonUndecidable, "The user must connect their account at %s, but %s.", holder.ServerID, connections.NoSignIn)
	}
	obstacle := obstaclef(api.ReasonConnectionRequired,
		"The user must first connect their account at %s. Ask them to open %s in their browser, and then repeat the call.", holder.ServerID, link)
	obstacle.Temporary = true
	return obstacle
}

// findUpstream sets the call's upstream, or returns why there is none. For a person's connection it first catches up
// with the log, so that connecting and disconnecting bind at once in every gateway. It also makes sure of a token, so
// that a person whose grant has ended gets a link before any budget is held or any approver is asked.
func (c *call) findUpstream(ctx context.Context, v *view, tool *policy.ToolRules) (u *upstream, obstacle *judge.Obstacle) {
	server := v.serverOf(tool)
	if !server.IsPerUser() {
		return c.proxy.upstreamFor(v, server)
	}
	c.holder, _ = v.key.ConnectionHolder(server.ServerID)
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	if c.proxy.Registry.CatchUp(ctx) != nil {
		return nil, outage(server)
	}
	u, obstacle = c.proxy.upstreamFor(v, server)
	if obstacle != nil || v.isFrozen(tool) {
		return u, obstacle
	}
	release := u.acquire()
	defer release()
	if _, err := u.tokens.Token(ctx, ""); err != nil {
		return u, c.explainFailure(server, err)
	}
	return u, nil
}

// explainFailure returns the obstacle for a request that did not reach a server, or that the server did not process.
func (c *call) explainFailure(server *policy.MCPServer, err error) *judge.Obstacle {
	switch {
	case errors.Is(err, connections.ErrNotConnected):
		return c.proxy.notConnected(c.holder)
	case server.IsPerUser() && errors.Is(err, mcpclient.ErrForbidden):
		return obstaclef(api.ReasonUserNotAllowed,
			"The MCP server %s does not allow this with the user's account, or needs more oauth_scopes.", server.ServerID)
	default:
		return outage(server)
	}
}

// offerToConnect asks the client to open the link of a denied call, and waits for the person to connect.
// It reports whether they have.
func (c *call) offerToConnect(ctx context.Context, link string) bool {
	const name = "connect"
	params, _ := jsonv2.Marshal(map[string]string{
		"mode": "url", "url": link, "elicitationId": ident.New("eli_"),
		"message": "Connect your account at " + c.holder.ServerID + ", so that Remit can call it as you.",
	})
	asking, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	answers, err := c.request.Caller.Ask(asking, map[string]mcpclient.Question{name: {Method: "elicitation/create", Params: params}})
	if err != nil || loosejson.Text(loosejson.Members(answers[name])["action"]) != "accept" {
		return false
	}
	if c.proxy.Registry.CatchUp(ctx) != nil {
		return false
	}

	waiting, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	go func() {
		select {
		case <-c.proxy.Stopping:
			cancel()
		case <-waiting.Done():
		}
	}()
	go c.OnWait(waiting, "Remit is waiting for you to connect your account at "+c.holder.ServerID)
	_ = c.proxy.Registry.Until(waiting, func(registry *catalog.Catalog) bool {
		return registry.ConnectionOf(c.holder, c.proxy.Registry.Now()) != nil
	})
	connection, _ := c.proxy.Connections.Find(c.holder)
	return connection != nil
}

// describeUnseen makes a definition for a tool or a prompt whose pinned one this Remit has never seen, for a caller who
// has not connected. Without it they could not make the call that gives them the link.
func describeUnseen(tool *policy.ToolRules) []byte {
	const hint = "The user has not connected their account yet. Call this without arguments to get a link for them."
	definition := map[string]any{
		"name":        tool.ListedName(),
		"description": strings.TrimSpace(tool.Description + " " + hint),
	}
	if tool.Offer() == policy.OffersTool {
		definition["inputSchema"] = map[string]string{"type": "object"}
	}
	encoded, _ := jsonv2.Marshal(definition, jsonv2.Deterministic(true))
	return encoded
}

// canConnect reports whether a caller has a user who has yet to connect to a tool's server.
func (p *Proxy) canConnect(v *view, tool *policy.ToolRules) bool {
	if tool.ExecutionType != policy.MCP || !v.serverOf(tool).IsPerUser() {
		return false
	}
	holder, hasUser := v.key.ConnectionHolder(tool.MCPServer)
	connection, _ := p.Connections.Find(holder)
	return hasUser && connection == nil
}

// serveLinks lists a link for each server with auth: oauth_user that the key may use or review.
func (p *Proxy) serveLinks(x *router.Exchange) (links api.List[api.ConnectionLink], err error) {
	if err := p.Registry.CatchUp(x.Context()); err != nil {
		return links, err
	}
	v, err := p.viewFor(x.KeyID, new(api.Intent))
	if err != nil {
		return links, err
	}
	offered := slices.Concat(v.offered(policy.OffersTool), v.offered(policy.OffersPrompt), v.offered(policy.OffersResources), v.observedServers())
	reviews := v.key.Tenant == "" && v.Scopes(v.key).Has(scope.AdminPolicy)
	for i := range v.Policy.Document.MCPServers {
		server := &v.Policy.Document.MCPServers[i]
		holder, hasUser := v.key.ConnectionHolder(server.ServerID)
		uses := slices.ContainsFunc(offered, func(tool *policy.ToolRules) bool { return tool.MCPServer == server.ServerID })
		link := api.ConnectionLink{ServerID: server.ServerID, URL: p.Connections.URL(holder)}
		if !server.IsPerUser() || !hasUser || link.URL == "" || (!uses && !reviews) {
			continue
		}
		if connection, _ := p.Connections.Find(holder); connection != nil {
			link.ConnectionID = connection.ConnectionID
		}
		links.Items = append(links.Items, link)
	}
	return links, nil
}

// reviewersUpstream returns the upstream of an operator's own connection. Nobody else's account is used for a review.
func (p *Proxy) reviewersUpstream(ctx context.Context, keyID string, server *policy.MCPServer) (*upstream, error) {
	v, err := p.viewFor(keyID, new(api.Intent))
	if err != nil {
		return nil, err
	}
	holder, hasUser := v.key.ConnectionHolder(server.ServerID)
	if !hasUser {
		return nil, api.CodeInvalid.Problemf("the MCP server %s answers only people, so a review uses your own account; "+
			"use remit login, or a key from remit key create --scope admin:policy --user YOUR_EMAIL", server.ServerID)
	}
	u, obstacle := p.upstreamFor(v, server)
	if obstacle == nil {
		_, err = u.tokens.Token(ctx, "")
	}
	isClosed := errors.Is(err, connections.ErrNotConnected) || (obstacle != nil && obstacle.Reason == api.ReasonConnectionRequired)
	switch {
	case isClosed:
		return nil, api.CodeInvalid.Problemf("the MCP server %s answers only people; connect your account at %s and try again",
			server.ServerID, p.Connections.URL(holder))
	case obstacle != nil:
		return nil, api.CodeInvalid.Problemf("%s", obstacle.Message)
	case err != nil:
		return nil, api.CodeUnavailable.Problemf("your token for the MCP server %s cannot be refreshed: %s", server.ServerID, edge.Truncate(err.Error()))
	}
	return u, nil
}

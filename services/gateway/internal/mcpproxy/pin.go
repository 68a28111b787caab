package mcpproxy

import (
	"context"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// precheckTimeout is how long judging a call waits for its server's list.
const precheckTimeout = 2 * time.Second

// pinnedIn returns the list that a call is checked against. Resources are not pinned one by one, so for them the list
// of tools only supplies the server's version.
func pinnedIn(offer policy.Offer) mcpclient.Kind {
	if offer == policy.OffersPrompt {
		return mcpclient.Prompts
	}
	return mcpclient.Tools
}

// checkPin compares a server's listing with what the policy has pinned: the server's version, and the hash of the
// tool's definition. It returns nil if they agree.
func checkPin(server *policy.MCPServer, tool *policy.ToolRules, listing *mcpclient.Listing) *judge.Obstacle {
	if !policy.IsUnsetOr(server.Version, listing.Version) {
		return needsReview(server, "The server of %s reports another version than %s.", tool.ToolID, server.Version)
	}
	if tool.Offer() == policy.OffersResources {
		return nil
	}
	found := listing.Find(tool.UpstreamName())
	switch {
	case found == nil && listing.Incomplete != nil: // the listing is incomplete, so the tool may still be there
		return outage(server)
	case found == nil:
		return needsReview(server, "%s is no longer on its server.", tool.ToolID)
	case found.Hash != tool.Hash:
		return needsReview(server, "%s has changed on its server, to %s.", tool.ToolID, found.Hash)
	default:
		return nil
	}
}

// needsReview returns the obstacle for a change that lasts until the policy is updated.
func needsReview(server *policy.MCPServer, format string, args ...any) *judge.Obstacle {
	return obstaclef(api.ReasonSchemaChanged, "%s It is blocked until %s has reviewed it, with remit mcp review %s.",
		fmt.Sprintf(format, args...), server.OwnerTeam, server.ServerID)
}

// outage returns the obstacle for a server that is failing. It is temporary, so a call that is pending stays pending.
func outage(server *policy.MCPServer) *judge.Obstacle {
	obstacle := obstaclef(api.ReasonUndecidable,
		"The MCP server %s does not answer as it should; remit mcp review %[1]s says why.", server.ServerID)
	obstacle.Temporary = true
	return obstacle
}

// precheckPin checks the pin before the call is judged, so that a call of a changed tool is denied on the record.
// If the server is too slow, the call goes ahead: sendToServer checks again before anything is sent.
func (c *call) precheckPin(ctx context.Context) *judge.Obstacle {
	ctx, cancel := context.WithTimeout(ctx, precheckTimeout)
	defer cancel()
	listing, err := c.upstream.list(ctx, pinnedIn(c.offer), c.proxy.MaxListAge)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return c.explainFailure(c.upstream.entry, err)
	}
	obstacle := checkPin(c.upstream.entry, c.tool, listing)
	if obstacle == nil && c.offer != policy.OffersResources {
		c.proxy.Definitions.Keep(ctx, listing.Find(c.tool.UpstreamName()))
	}
	return obstacle
}

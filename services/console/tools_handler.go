package console

import (
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// reviewTimeout limits how long the page waits for MCP servers. It has the buttons that freeze tools, so a server that
// is down must not hold it up.
const reviewTimeout = 3 * time.Second

// loadTools shows the tool catalogue. The freezes and the policy need further scopes, so the page does without them if
// they cannot be fetched.
func loadTools(r *request) (any, error) {
	tools, err := r.api.Tools(r.ctx)
	if err != nil {
		return nil, err
	}
	page := &toolsPage{Tiers: groupByTier(tools.Items)}
	if freezes, err := r.api.Freezes(r.ctx, client.Page{Limit: api.MaxPageSize}); err == nil {
		page.Frozen = frozenTools(freezes.Items, r.Me.Tenant)
	}
	if r.Me.Tenant != "" || !r.May(scope.AdminPolicy) {
		return page, nil
	}
	if current, err := r.api.Policy(r.ctx); err == nil {
		page.Bindings = current.Bindings
		page.Servers = mcpServersOf(current)
		reviewServers(r, page.Servers)
	}
	return page, nil
}

// reviewServers fills in the review of each server, all at once.
func reviewServers(r *request, servers []*mcpServer) {
	ctx, cancel := context.WithTimeout(r.ctx, reviewTimeout)
	defer cancel()
	var reviews sync.WaitGroup
	for _, s := range servers {
		reviews.Go(func() { s.Review = sectionOf(r.api.ReviewMCPServer(ctx, s.ID, r.listPage().Tenant)) })
	}
	reviews.Wait()
}

package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// reviewPatience keeps a server that is down from holding up the page with the freeze buttons.
const reviewPatience = 3 * time.Second

type tier struct {
	Name  string
	Tools []api.Tool
}

type server struct {
	ID     string              `json:"server_id"`
	Review part[api.MCPReview] `json:"-"`
}

// Waiting lists what is new or has changed.
func (s *server) Waiting() []api.MCPDefinition {
	return slices.DeleteFunc(slices.Concat(s.Review.Value.Items, s.Review.Value.Prompts), func(d api.MCPDefinition) bool { return d.Status == api.PinPinned })
}

func loadTools(v *visit) (any, error) {
	tools, err := v.remit.Tools(v.Context())
	if err != nil {
		return nil, err
	}
	var tiers []tier
	for _, name := range slices.Backward(policy.RiskTier("").Choices()) {
		if own := slices.DeleteFunc(slices.Clone(tools.Items), func(tool api.Tool) bool { return tool.RiskTier != name }); len(own) > 0 {
			tiers = append(tiers, tier{name, own})
		}
	}
	frozen := map[string]bool{}
	if freezes, err := v.remit.Freezes(v.Context(), client.Page{Limit: api.MaxPageSize}); err == nil {
		for _, freeze := range freezes.Items {
			frozen[freeze.Tool] = frozen[freeze.Tool] || freeze.FreezeTarget == api.FreezeTarget{Tool: freeze.Tool} || freeze.FreezeTarget == api.FreezeTarget{Tool: freeze.Tool, Tenant: v.Me.Tenant}
		}
	}
	page := map[string]any{"Tiers": tiers, "Frozen": frozen}
	if v.Me.Tenant == "" && v.May(scope.AdminPolicy) {
		if inForce, err := v.remit.Policy(v.Context()); err == nil {
			page["Servers"], page["Bindings"] = reviewServers(v, inForce), inForce.Bindings
		}
	}
	return page, nil
}

func reviewServers(v *visit, inForce *api.Policy) []*server {
	var document struct {
		Servers []*server `json:"mcp_servers"`
	}
	if json.Unmarshal(inForce.Policy, &document) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.Context(), reviewPatience)
	defer cancel()
	var reviews sync.WaitGroup
	for _, s := range document.Servers {
		reviews.Go(func() { s.Review = partOf(v.remit.ReviewMCPServer(ctx, s.ID, v.page().Tenant)) })
	}
	reviews.Wait()
	return document.Servers
}

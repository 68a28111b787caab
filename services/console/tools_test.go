package console

import (
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestWhichFreezesMarkAToolAsFrozen(t *testing.T) {
	for target, want := range map[api.FreezeTarget]bool{
		{Tool: "search"}:                  true,
		{Tool: "search", Tenant: "acme"}:  true,
		{Tool: "search", Tenant: "other"}: false,
		{Tool: "search", Agent: "bot"}:    false,
		{Tool: "refund"}:                  false,
	} {
		freezes := []api.Freeze{{FreezeRequest: api.FreezeRequest{FreezeTarget: target}}}
		if got := frozenTools(freezes, "acme")["search"]; got != want {
			t.Errorf("with a freeze of %+v, search is frozen: %t", target, got)
		}
	}
}

func TestToolsAreGroupedRiskiestFirst(t *testing.T) {
	tiers := groupByTier([]api.Tool{{RiskTier: "read_only"}, {RiskTier: "financial"}, {RiskTier: "read_only"}})
	if len(tiers) != 2 || tiers[0].Name != "financial" || len(tiers[0].Tools) != 1 || len(tiers[1].Tools) != 2 {
		t.Errorf("the tiers are %+v", tiers)
	}
}

package x402

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Quote tells a buyer the price of a challenge, so that it can ask for a token with exactly that ceiling. It records
// nothing.
func (h *Handler) Quote(ctx context.Context, by commands.By[api.X402QuoteRequest]) (api.X402Quote, error) {
	if err := ident.Require("merchant_id", by.Input.MerchantID); err != nil {
		return api.X402Quote{}, err
	}
	// A policy never changes once it is loaded, so the challenge can be parsed outside the state's lock.
	current, err := rail.Look(ctx, h.host, func(view rail.View, now time.Time) (*policy.Policy, error) {
		_, err := view.Registry().Authorize(by.KeyID, catalog.Need{Scope: scope.SpendRequest}, now)
		return view.Registry().Policy, err
	})
	if err != nil {
		return api.X402Quote{}, err
	}
	return quote(current, by.Input), nil
}

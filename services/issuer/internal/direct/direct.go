// Package direct is the rail on which a merchant, or its payment processor, redeems a token at Remit and then takes the
// money in its own way. It is the rail of every merchant that is not a payee of another.
//
// The rail has no state and no workers. Reconciliation learns of its charges from records that operators import.
package direct

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Rail implements rail.Rail.
type Rail struct{ rail.Base }

func (*Rail) Traits() rail.Traits {
	return rail.Traits{Name: api.RailDirect, HasUseIDs: true, ChargeMayComeFirst: true, DiscardsUseEvents: true}
}

func (*Rail) Serve(host *rail.Host) rail.Endpoints {
	return rail.Endpoints{Routes: []bus.Route{commands.Redeem.Handle(NewHandler(host).Redeem)}}
}

// Handler answers the rail's command.
type Handler struct{ host *rail.Host }

// NewHandler returns the handler that Serve connects to the bus.
func NewHandler(host *rail.Host) *Handler { return &Handler{host: host} }

// Redeem judges a merchant's use of a token.
func (h *Handler) Redeem(ctx context.Context, by commands.By[api.RedemptionRequest]) (api.Redemption, error) {
	request := by.Input
	err := cmp.Or(
		ident.Require("merchant_id", request.MerchantID),
		ident.Require("use_id", request.UseID),
		payment.CheckAmount("amount_minor", request.AmountMinor),
		payment.CleanCurrency(&request.Currency),
	)
	if err != nil {
		return api.Redemption{}, err
	}
	nonce, signingKeyID, err := h.verify(strings.TrimSpace(request.Token))
	if err != nil {
		return api.Redemption{}, err
	}

	outcome, err := h.host.Decide(ctx, by.KeyID, func(view rail.View, now time.Time) (*rail.Attempt, error) {
		key, err := view.Registry().Authorize(by.KeyID, catalog.Need{Scope: scope.RailRedeem}, now)
		if err != nil {
			return nil, err
		}
		if !key.Root && !slices.Contains(key.MerchantIDs, request.MerchantID) {
			return nil, api.CodeForbidden.Problemf("this key redeems only for the merchant_ids that it was created with")
		}
		attempt := &rail.Attempt{Use: events.Use{
			Rail:        api.RailDirect,
			UseID:       request.UseID,
			KeyID:       by.KeyID,
			MerchantID:  request.MerchantID,
			AmountMinor: request.AmountMinor,
			Currency:    request.Currency,
		}}
		if token := view.Token(nonce); token != nil && key.Sees(token.Tenant) {
			attempt.Nonce = nonce
		}
		if view.SigningKeys().IsRetired(signingKeyID) {
			attempt.Objection = api.ReasonBadToken
		}
		return attempt, nil
	})
	return outcome.Redemption, err
}

// verify checks the signature of a spend token, and returns its nonce and the id of its signing key. The nonce is empty
// if Remit has not signed the token, which is a refusal to be recorded and not an error.
//
// The caller must check whether the signing key is retired, because the state that verify reads may be behind the log.
func (h *Handler) verify(token string) (nonce, signingKeyID string, err error) {
	signed, malformed := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if malformed != nil || signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType] != api.SpendTokenType {
		return "", "", nil //nolint:nilerr // a bad token is a refusal
	}
	signingKeyID = signed.Signatures[0].Protected.KeyID
	key, err := rail.Peek(h.host, func(view rail.View) *events.SigningKeyCreated { return view.SigningKeys().Find(signingKeyID) })
	if err != nil || key == nil {
		return "", signingKeyID, err
	}
	public, _ := base64.RawURLEncoding.DecodeString(key.PublicKey) // Remit encoded it
	payload, forged := signed.Verify(ed25519.PublicKey(public))
	if forged != nil {
		return "", signingKeyID, nil //nolint:nilerr // a bad token is a refusal
	}
	var claims api.SpendToken
	err = json.Unmarshal(payload, &claims)
	return claims.Nonce, signingKeyID, err
}

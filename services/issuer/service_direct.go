package issuer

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
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// directRail is for a merchant, or its payment processor, who redeems at Remit and then takes the money in its own way.
type directRail struct{ *issuer }

func (d directRail) Read(_ context.Context, by commands.By[api.RedemptionRequest]) (reading, error) {
	order := by.Input
	if err := cmp.Or(ident.Require("merchant_id", order.MerchantID), ident.Require("use_id", order.UseID),
		payment.CheckAmount("amount_minor", order.AmountMinor), payment.CleanCurrency(&order.Currency)); err != nil {
		return nil, err
	}
	nonce, signedBy, err := d.verify(strings.TrimSpace(order.Token))
	return func(s *state, now time.Time) (*attempt, error) {
		key, err := s.Authorize(by.KeyID, catalog.Need{Scope: scope.RailRedeem}, now)
		if err != nil {
			return nil, err
		} else if !key.Root && !slices.Contains(key.MerchantIDs, order.MerchantID) {
			return nil, api.CodeForbidden.Problemf("this key redeems only for the merchant_ids that it was created with")
		}
		a := &attempt{Use: events.Use{
			Rail: api.RailDirect, UseID: order.UseID, KeyID: by.KeyID, MerchantID: order.MerchantID, AmountMinor: order.AmountMinor, Currency: order.Currency,
		}}
		if t := s.tokens[nonce]; t != nil && key.Sees(t.Tenant) {
			a.token = t
		}
		if s.signingKeys.IsRetired(signedBy) {
			a.objection = api.ReasonBadToken
		}
		return a, nil
	}, err
}

// verify returns the nonce of a spend token that Remit has signed, or "", and the id of the key.
// The caller checks whether that key is retired, since the state that verify sees may be behind the log.
func (d directRail) verify(token string) (nonce, keyID string, err error) {
	signed, malformed := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if malformed != nil || signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType] != api.SpendTokenType {
		return "", "", nil //nolint:nilerr // a bad token is a refusal
	}
	keyID = signed.Signatures[0].Protected.KeyID
	var public []byte
	err = d.Peek(func(s *state, _ time.Time) error {
		if key := s.signingKeys.Find(keyID); key != nil {
			public, _ = base64.RawURLEncoding.DecodeString(key.PublicKey) // it is Remit's own
		}
		return nil
	})
	var claims api.SpendToken
	if public != nil {
		if payload, forged := signed.Verify(ed25519.PublicKey(public)); forged == nil {
			err = json.Unmarshal(payload, &claims)
		}
	}
	return claims.Nonce, keyID, err
}

func (directRail) Answer(_ context.Context, _ api.RedemptionRequest, result outcome) (api.Redemption, error) {
	return result.Redemption, nil
}

package policy

import (
	"cmp"
	"slices"
	"time"
)

// DefaultTokenTTL is the max_token_ttl of a policy that states none.
const DefaultTokenTTL = 15 * time.Minute

// Currency returns the ceilings of a currency, or nil if it may not be spent.
func (p *Policy) Currency(code string) *Currency {
	if spending := p.Document.Spending; spending != nil {
		if at := slices.IndexFunc(spending.Currencies, func(listed Currency) bool { return listed.Currency == code }); at >= 0 {
			return &spending.Currencies[at]
		}
	}
	return nil
}

// TokenTTL is how long a token lasts that asks for so many seconds or, with 0, for the most. It is in whole seconds.
func (s *Spending) TokenTTL(seconds int64) time.Duration {
	most := max(cmp.Or(time.Duration(s.MaxTokenTTL), DefaultTokenTTL).Truncate(time.Second), time.Second)
	return min(cmp.Or(time.Duration(seconds)*time.Second, most), most)
}

// Merchant is someone whom agents may pay.
type Merchant struct {
	MerchantID string `json:"merchant_id"`
	Category   string `json:"category"`
}

// Spending is the rules for spend tokens.
type Spending struct {
	Issuer      string   `json:"issuer"`
	MaxTokenTTL Duration `json:"max_token_ttl,omitzero"`
	// Currencies lists all that may be spent.
	Currencies []Currency `json:"currencies"`
}

// Currency is the ceilings for one currency, in its minor unit.
type Currency struct {
	Currency             string `json:"currency"`
	ApprovalAboveMinor   *int64 `json:"approval_above_minor,omitzero"`
	MaxPerTenantDayMinor *int64 `json:"max_per_tenant_day_minor,omitzero"`
}

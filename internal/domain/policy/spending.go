package policy

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/money"
)

// DefaultTokenTTL is the max_token_ttl of a policy that states none.
const DefaultTokenTTL = 15 * time.Minute

// Currency returns the limits on spending a currency, or nil if the policy does not allow that currency.
func (p *Policy) Currency(code string) *Currency {
	spending := p.Document.Spending
	if spending == nil {
		return nil
	}
	at := slices.IndexFunc(spending.Currencies, func(listed Currency) bool { return listed.Currency == code })
	if at < 0 {
		return nil
	}
	return &spending.Currencies[at]
}

// TokenTTL returns the lifetime of a token, in whole seconds: what the request asks for, up to max_token_ttl.
// A request for 0 seconds gets the maximum.
func (s *Spending) TokenTTL(seconds int64) time.Duration {
	limit := cmp.Or(time.Duration(s.MaxTokenTTL), DefaultTokenTTL)
	limit = max(limit.Truncate(time.Second), time.Second)
	if seconds == 0 {
		return limit
	}
	return min(time.Duration(seconds)*time.Second, limit)
}

// Merchant is someone whom agents may pay.
type Merchant struct {
	// The id by which tasks, requests for tokens and rails refer to the merchant.
	MerchantID string `json:"merchant_id"`
	// What the merchant sells, such as office_supplies. It is copied into each spend token.
	Category string `json:"category"`
}

// Spending is the rules for spend tokens.
type Spending struct {
	// The name that spend tokens give as their issuer, such as acme-payments.
	Issuer string `json:"issuer"`
	// The longest lifetime of a spend token. The default is 15m.
	MaxTokenTTL Duration `json:"max_token_ttl,omitzero"`
	// The currencies that may be spent. Any other is denied.
	Currencies []Currency `json:"currencies"`
	// Rules that name the debits of a shared account that are not Remit's, such as the rent. They raise no exception.
	OtherDebits []OtherDebit `json:"other_debits,omitempty"`
}

// Currency is the ceilings for one currency, in its minor unit.
type Currency struct {
	// An ISO 4217 code in capitals, such as EUR, or USDC.
	Currency string `json:"currency"`
	// The total that a task may hold and spend without approval, in minor units such as cents. Beyond it, each token
	// needs approval under the approval policy named default.
	ApprovalAboveMinor *int64 `json:"approval_above_minor,omitzero"`
	// How much each tenant may hold and spend in one UTC day, in minor units such as cents.
	MaxPerTenantDayMinor *int64 `json:"max_per_tenant_day_minor,omitzero"`
	// How much in fees and exchange differences any payment may cost without raising an exception, in minor units. The
	// default is one whole unit, such as 100 cents.
	ToleranceMinor *int64 `json:"tolerance_minor,omitzero"`
	// The same as a share of the payment, in hundredths of a percent. The larger of the two applies. The default is 300.
	ToleranceBasisPoints *int64 `json:"tolerance_basis_points,omitzero"`
}

// BasisPoints is the number of basis points in a whole.
const BasisPoints = 10_000

const defaultToleranceBasisPoints = 300

// Tolerance returns how much in fees and exchange differences a number of payments may cost, given their total.
func (p *Policy) Tolerance(code string, payments int, totalMinor int64) int64 {
	stated := cmp.Or(p.Currency(code), new(Currency))
	digits, _ := money.Digits(code)
	each := *cmp.Or(stated.ToleranceMinor, new(money.Unit(digits)))
	share := *cmp.Or(stated.ToleranceBasisPoints, new(int64(defaultToleranceBasisPoints)))
	return max(money.Scale(each, big.NewRat(int64(payments), 1)), money.Scale(totalMinor, big.NewRat(share, BasisPoints)))
}

package policy

import (
	"cmp"
	"reflect"

	"github.com/remit-gateway/remit/api"
)

// Prices gives the cost in US dollars of a million tokens of each kind.
type Prices struct {
	// The price of input tokens that are not cached.
	Input api.USD `json:"input"`
	// The price of output tokens. Required for a model with max_output_tokens.
	Output *api.USD `json:"output,omitzero"`
	// The price of input tokens that are read from the provider's cache. The default is the input price.
	CacheRead *api.USD `json:"cache_read,omitzero"`
	// The price of input tokens that are written to the provider's cache. The default is the input price.
	CacheWrite *api.USD `json:"cache_write,omitzero"`
	// The price of writes to the provider's longer-lived cache. The default is twice the input price, or cache_write if
	// that is higher.
	CacheWriteLong *api.USD `json:"cache_write_long,omitzero"`
}

// LongInputPrices replace a model's prices when a call's input is long. They then apply to all of the call's tokens.
type LongInputPrices struct {
	// These prices apply to a call with more input tokens than this. Cached tokens count as input.
	AboveTokens int64 `json:"above_tokens"`
	// The prices of a million tokens in such a call.
	USDPerMillion Prices `json:"usd_per_million"`
}

// PricesAt returns the prices for a call with the given number of input tokens, cached ones included.
func (m *Model) PricesAt(inputTokens int64) *Prices {
	prices := &m.USDPerMillion
	threshold := int64(-1) // the highest one that the input exceeds
	for i, long := range m.LongInput {
		if inputTokens > long.AboveTokens && long.AboveTokens > threshold {
			prices = &m.LongInput[i].USDPerMillion
			threshold = long.AboveTokens
		}
	}
	return prices
}

// PricesUpTo returns every set of prices that can apply to a call with at most the given number of input tokens.
func (m *Model) PricesUpTo(inputTokens int64) []Prices {
	all := []Prices{m.USDPerMillion}
	for _, long := range m.LongInput {
		if inputTokens > long.AboveTokens {
			all = append(all, long.USDPerMillion)
		}
	}
	return all
}

// Cost returns the cost of a call's usage, at the prices for the length of its input.
func (m *Model) Cost(usage api.Usage) api.USD {
	return m.PricesAt(usage.InputTokens + usage.CacheReadTokens + usage.CacheWriteTokens).Cost(usage)
}

// Worst returns the highest cost that a call with at most the given numbers of tokens can have. It tries every set of
// prices, because nothing makes the prices for long input the higher ones.
func (m *Model) Worst(inputTokens, outputTokens int64) (worst api.USD) {
	for _, prices := range m.PricesUpTo(inputTokens) {
		worst = max(worst, prices.Worst(inputTokens, outputTokens))
	}
	return worst
}

// HasPricesOf reports whether two models cost the same at every length of input.
func (m *Model) HasPricesOf(other *Model) bool {
	return reflect.DeepEqual(m.USDPerMillion, other.USDPerMillion) && reflect.DeepEqual(m.LongInput, other.LongInput)
}

// Hold returns the amount that the ledger holds for one call of the tool.
func (t *Tool) Hold() api.USD { return *cmp.Or(t.CostPerCallUSD, t.MaxCostPerCallUSD, new(api.USD)) }

// Worst returns the highest cost that a call can have, whether its input is uncached, read from the cache or written to
// it.
func (p *Prices) Worst(inputTokens, maxOutputTokens int64) api.USD {
	return max(
		p.Cost(api.Usage{InputTokens: inputTokens, OutputTokens: maxOutputTokens}),
		p.Cost(api.Usage{CacheReadTokens: inputTokens, OutputTokens: maxOutputTokens}),
		p.Cost(api.Usage{CacheWriteTokens: inputTokens, OutputTokens: maxOutputTokens}),
	)
}

// Cost returns the cost of a call's usage. Tokens whose price is left out cost as much as input.
func (p *Prices) Cost(usage api.Usage) api.USD {
	return p.Input.PerMillion(usage.InputTokens).
		Add(cmp.Or(p.Output, &p.Input).PerMillion(usage.OutputTokens)).
		Add(cmp.Or(p.CacheRead, &p.Input).PerMillion(usage.CacheReadTokens)).
		Add(cmp.Or(p.CacheWrite, &p.Input).PerMillion(usage.CacheWriteTokens))
}

// LongCacheWrite returns CacheWriteLong, or its default.
func (p *Prices) LongCacheWrite() api.USD {
	if p.CacheWriteLong != nil {
		return *p.CacheWriteLong
	}
	shortWrite := *cmp.Or(p.CacheWrite, &p.Input)
	return max(p.Input.Times(2), shortWrite)
}

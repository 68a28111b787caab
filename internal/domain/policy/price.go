package policy

import (
	"cmp"
	"reflect"

	"github.com/remit-gateway/remit/api"
)

// Prices is what a million tokens of each kind cost. A cache price that is left out is the input price.
type Prices struct {
	Input      api.USD  `json:"input"`
	Output     *api.USD `json:"output,omitzero"`
	CacheRead  *api.USD `json:"cache_read,omitzero"`
	CacheWrite *api.USD `json:"cache_write,omitzero"`
	// CacheWriteLong is for the provider's longer-lived cache. Left out, it is twice the input price.
	CacheWriteLong *api.USD `json:"cache_write_long,omitzero"`
}

// LongInputPrices replace a model's prices, for all of a call's tokens, when the call's input is long.
type LongInputPrices struct {
	// AboveTokens is the longest input that these prices do not apply to. Cached tokens count as input.
	AboveTokens   int64  `json:"above_tokens"`
	USDPerMillion Prices `json:"usd_per_million"`
}

// PricesAt returns the prices of a call that has so many input tokens, cached or not.
func (m *Model) PricesAt(inputTokens int64) *Prices {
	prices, above := &m.USDPerMillion, int64(-1)
	for i, long := range m.LongInput {
		if inputTokens > long.AboveTokens && long.AboveTokens > above {
			prices, above = &m.LongInput[i].USDPerMillion, long.AboveTokens
		}
	}
	return prices
}

// PricesUpTo returns every set of prices that can apply to a call with at most so many input tokens.
func (m *Model) PricesUpTo(inputTokens int64) []Prices {
	all := []Prices{m.USDPerMillion}
	for _, long := range m.LongInput {
		if inputTokens > long.AboveTokens {
			all = append(all, long.USDPerMillion)
		}
	}
	return all
}

// Cost prices what a call used, at the prices for the length of its input.
func (m *Model) Cost(usage api.Usage) api.USD {
	return m.PricesAt(usage.InputTokens + usage.CacheReadTokens + usage.CacheWriteTokens).Cost(usage)
}

// Worst is the most that a call can cost if it has at most so many tokens.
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

// Hold is what is held for a call of the tool.
func (t *Tool) Hold() api.USD { return *cmp.Or(t.CostPerCallUSD, t.MaxCostPerCallUSD, new(api.USD)) }

// Worst is the most that a call can cost, whatever the cache does with its input.
func (p *Prices) Worst(inputTokens, maxOutputTokens int64) api.USD {
	return max(
		p.Cost(api.Usage{InputTokens: inputTokens, OutputTokens: maxOutputTokens}),
		p.Cost(api.Usage{CacheReadTokens: inputTokens, OutputTokens: maxOutputTokens}),
		p.Cost(api.Usage{CacheWriteTokens: inputTokens, OutputTokens: maxOutputTokens}),
	)
}

// Cost prices what a call used.
func (p *Prices) Cost(usage api.Usage) api.USD {
	return p.Input.PerMillion(usage.InputTokens).
		Add(cmp.Or(p.Output, &p.Input).PerMillion(usage.OutputTokens)).
		Add(cmp.Or(p.CacheRead, &p.Input).PerMillion(usage.CacheReadTokens)).
		Add(cmp.Or(p.CacheWrite, &p.Input).PerMillion(usage.CacheWriteTokens))
}

// LongCacheWrite is the price of a million tokens written to the longer-lived cache.
func (p *Prices) LongCacheWrite() api.USD {
	return *cmp.Or(p.CacheWriteLong, new(max(p.Input.Times(2), *cmp.Or(p.CacheWrite, &p.Input))))
}

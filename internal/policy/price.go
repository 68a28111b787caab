package policy

import (
	"cmp"
	"reflect"

	"github.com/remit-gateway/remit/api"
)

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

// Equal reports whether two models cost the same.
func (p *Prices) Equal(other *Prices) bool { return reflect.DeepEqual(p, other) }

// LongCacheWrite is the price of a million tokens written to the longer-lived cache.
func (p *Prices) LongCacheWrite() api.USD {
	return *cmp.Or(p.CacheWriteLong, new(max(p.Input.Times(2), *cmp.Or(p.CacheWrite, &p.Input))))
}

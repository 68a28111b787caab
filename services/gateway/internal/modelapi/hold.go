package modelapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MinOutputTokens is the lowest output cap that a limit may lower a call's to. An answer that is cut shorter is of little use.
	MinOutputTokens = 1024
	// minThinkingTokens is the lowest budget_tokens that Anthropic takes. That budget must also stay below the output cap.
	minThinkingTokens = 1024
	// defaultContextTokens is the window of a model whose max_input_tokens the policy does not give.
	defaultContextTokens = 1_000_000
)

// InputTokens is the most input that one pass of the model can be billed for.
func (p *Plan) InputTokens() int64 {
	if p.Target == nil {
		return 0
	}
	return p.inputBound(p.Target)
}

// inputBound takes a token for each byte, since no token of text is shorter. Input that cannot be seen takes the whole window.
func (p *Plan) inputBound(model *policy.Model) int64 {
	bound, window := p.seenInput(), cmp.Or(model.MaxInputTokens, max(defaultContextTokens, p.size()))
	if p.Endpoint == Embeddings { // a batch is not bound by the window
		return bound
	}
	if _, known := p.earlierTokens(); !known || p.content.unseen {
		bound = window
	}
	if p.countedInput > 0 && model == p.Target {
		bound = min(bound, p.countedInput)
	}
	return min(bound, window)
}

// seenInput bounds the input that Remit knows the size of: the request's own, and the previous response's.
func (p *Plan) seenInput() int64 {
	earlier, _ := p.earlierTokens()
	return p.size() + p.content.extraTokens + earlier
}

func (p *Plan) size() int64 { return int64(len(p.root.document.text)) }

// Hold is the call's worst case, but for hosted tools' own prices.
func (p *Plan) Hold() api.USD { return p.holdAt(p.OutputTokens) }

// Floor is the lowest output cap that the call may be given, and its worst case then. Both are 0 if the cap cannot be lowered.
func (p *Plan) Floor() (outputTokens int64, hold api.USD) {
	floor := int64(MinOutputTokens)
	if p.thinkingBudget() > 0 {
		floor += minThinkingTokens
	}
	if p.outputCaps == nil || p.OutputTokens <= floor {
		return 0, 0
	}
	return floor, p.holdAt(floor)
}

func (p *Plan) thinkingBudget() int64 { return p.get("thinking").at("budget_tokens").count() }

// holdAt holds for every fallback too, since each model may run and then decline.
func (p *Plan) holdAt(outputTokens int64) api.USD {
	if p.Target == nil {
		return 0
	}
	hold := p.worstCase(p.Target, outputTokens)
	for _, next := range p.fallbacks {
		speed, _ := multiplier(next.Model, next.entry.at("speed").text())
		hold = hold.Add(p.worstCase(next.Model, cmp.Or(next.outputTokens, outputTokens)).By(max(speed, money.Dollar)))
	}
	return hold
}

func (p *Plan) worstCase(model *policy.Model, outputTokens int64) (worst api.USD) {
	input := p.inputBound(model)
	for _, prices := range model.PricesUpTo(input) {
		if p.content.longCache {
			prices.CacheWrite = new(prices.LongCacheWrite())
		}
		worst = max(worst, prices.Worst(input, outputTokens*p.choices()))
	}
	if p.content.compacts { // summing the conversation up is a pass of its own
		worst = worst.Times(2)
	}
	for _, tier := range p.tiers {
		factor, _ := multiplier(model, tier)
		worst = worst.By(max(factor, money.Dollar)) // a cheaper tier is not always granted
	}
	return worst
}

func (p *Plan) choices() int64 { return max(p.get("n").count(), 1) }

package modelapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MinOutputTokens is the lowest value to which a limit may lower a call's output cap. A shorter response is of
	// little use.
	MinOutputTokens = 1024
	// minThinkingTokens is the lowest thinking.budget_tokens that Anthropic accepts. The budget must also be below the
	// output cap.
	minThinkingTokens = 1024
	// defaultContextTokens is the context window of a model that has no max_input_tokens in the policy.
	defaultContextTokens = 1_000_000
)

// InputTokens returns an upper bound on the input tokens of one run of the requested model.
func (p *Plan) InputTokens() int64 {
	if p.Target == nil {
		return 0
	}
	return p.inputBound(p.Target)
}

// inputBound counts one token for each byte, because no token of text is shorter than a byte. A request with input that
// Remit cannot see is bounded by the model's context window.
func (p *Plan) inputBound(model *policy.Model) int64 {
	bound := p.visibleInput()
	if p.isEmbeddings() { // The window limits each input of a batch, and not their sum.
		return bound
	}
	window := cmp.Or(model.MaxInputTokens, max(defaultContextTokens, p.size()))
	if _, known := p.previousResponseTokens(); !known || p.content.hasHiddenInput {
		bound = window
	}
	if p.countedInput > 0 && model == p.Target {
		bound = min(bound, p.countedInput)
	}
	return min(bound, window)
}

// visibleInput bounds the input whose size Remit knows: the request itself, and the previous response that it
// continues.
func (p *Plan) visibleInput() int64 {
	previous, _ := p.previousResponseTokens()
	return p.size() + p.content.extraTokens + previous
}

func (p *Plan) size() int64 { return int64(p.root.DocumentSize()) }

// Hold returns the most that the call can cost. It leaves out the hosted tools' own prices, which have holds of their
// own.
func (p *Plan) Hold() api.USD { return p.holdAt(p.OutputTokens) }

// Floor returns the lowest output cap that a limit may give the call, and the hold at that cap. Both are 0 if the cap
// cannot be lowered.
func (p *Plan) Floor() (outputTokens int64, hold api.USD) {
	floor := int64(MinOutputTokens)
	if p.thinkingBudget() > 0 {
		floor += minThinkingTokens
	}
	if p.OutputCaps == nil || p.OutputTokens <= floor {
		return 0, 0
	}
	return floor, p.holdAt(floor)
}

func (p *Plan) thinkingBudget() int64 { return p.Get("thinking").Get("budget_tokens").Int() }

// holdAt returns the hold at one output cap. It adds every fallback's worst case, because each model may run and then
// decline.
func (p *Plan) holdAt(outputTokens int64) api.USD {
	if p.Target == nil {
		return 0
	}
	hold := p.worstCase(p.Target, outputTokens)
	for _, next := range p.fallbacks {
		speed, _ := p.multiplier(next.Model, next.entry.Get("speed").Text())
		hold = hold.Add(p.worstCase(next.Model, cmp.Or(next.outputTokens, outputTokens)).By(max(speed, money.Dollar)))
	}
	return hold
}

// worstCase returns the most that one model can cost, over all the price brackets that the input could fall in.
func (p *Plan) worstCase(model *policy.Model, outputTokens int64) (worst api.USD) {
	input := p.inputBound(model)
	for _, prices := range model.PricesUpTo(input) {
		if p.content.longCache {
			prices.CacheWrite = new(prices.LongCacheWrite())
		}
		worst = max(worst, prices.Worst(input, outputTokens*p.choices()))
	}
	if p.content.compacts { // Summarizing the conversation is a second run of the model.
		worst = worst.Times(2)
	}
	for _, tier := range p.tiers {
		factor, _ := p.multiplier(model, tier)
		worst = worst.By(max(factor, money.Dollar)) // The provider does not always grant a cheaper tier.
	}
	return worst
}

// choices returns how many completions the request asks for. The output cap applies to each.
func (p *Plan) choices() int64 { return max(p.Get("n").Int(), 1) }

package modelapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// figure is one thing that a usage object can count.
type figure int

const (
	// promptFigure is the input under OpenAI's chat name, which includes the cache's tokens.
	promptFigure figure = iota
	// inputFigure is the input under the name that both providers use: OpenAI with the cache's tokens, Anthropic without.
	inputFigure
	// The cache's tokens under OpenAI's names and their like, and under Anthropic's.
	readWithinFigure
	writtenWithinFigure
	readBesideFigure
	writtenBesideFigure
	shortWriteFigure
	longWriteFigure

	outputFigure
	reasoningFigure
	totalFigure
	figureCount
)

// figureNames gives the places at which providers and compatible servers put each figure. A dot leads into an object.
var figureNames = [figureCount][]string{
	promptFigure: {"prompt_tokens", "promptTokens", "promptTokenCount"},
	inputFigure:  {"input_tokens", "inputTokens"},
	readWithinFigure: {
		"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "prompt_token_details.cached_tokens",
		"prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cachedContentTokenCount",
	},
	writtenWithinFigure: {
		"prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
		"prompt_tokens_details.cache_creation_input_tokens", "prompt_tokens_details.cache_creation_tokens",
	},
	readBesideFigure:    {"cache_read_input_tokens", "cacheReadInputTokens"},
	writtenBesideFigure: {"cache_creation_input_tokens", "cacheWriteInputTokens"},
	shortWriteFigure: {
		"cache_creation.ephemeral_5m_input_tokens", "prompt_tokens_details.cache_write_tokens_details.ttl_30m_tokens",
		"input_tokens_details.cache_write_tokens_details.ttl_30m_tokens",
	},
	longWriteFigure: {
		"cache_creation.ephemeral_1h_input_tokens", "prompt_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
		"input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
	},
	outputFigure: {"completion_tokens", "output_tokens", "completionTokens", "outputTokens", "candidatesTokenCount"},
	reasoningFigure: {
		"completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens", "reasoning_tokens", "thoughtsTokenCount",
	},
	totalFigure: {"total_tokens", "totalTokens", "totalTokenCount"},
}

// usage is what a provider has reported of one call, or of one pass in it. A figure that is missing is told from a zero.
type usage struct {
	value [figureCount]int64
	given [figureCount]bool
}

func readUsage(report *node) (u usage) {
	for figure, names := range figureNames {
		for _, name := range names {
			// Some servers send every name, with zeros under those that they do not use.
			if count, given := countAt(report, name); given && u.value[figure] == 0 {
				u.value[figure], u.given[figure] = count, true
			}
		}
	}
	return u
}

// countAt also takes a count that is written as a string.
func countAt(n *node, path string) (count int64, given bool) {
	for name := range strings.SplitSeq(path, ".") {
		n = n.at(name)
	}
	if n.kind() != '"' {
		return n.number()
	}
	parsed, err := strconv.ParseInt(n.text(), 10, 32)
	return parsed, err == nil
}

// update takes in a later report of a stream. Its counts are totals, so those that are there replace the earlier ones.
// Some servers put zeros where they have nothing new to say. A report that gives the input as 0 is taken to be such.
func (u *usage) update(later usage) {
	padded := later.hasInput() && slices.Max(later.value[:outputFigure]) == 0
	for figure := range figureCount {
		if later.given[figure] && (later.value[figure] != 0 || !u.given[figure] || !padded) {
			u.value[figure], u.given[figure] = later.value[figure], true
		}
	}
}

func (u *usage) hasInput() bool { return u.given[promptFigure] || u.given[inputFigure] }

// hasOutput is also true if the total implies the output.
func (u *usage) hasOutput() bool { return u.given[outputFigure] || u.given[totalFigure] }

// tokens is a usage in which no token is in two counts, but that longWrites is part of CacheWriteTokens.
type tokens struct {
	api.Usage
	longWrites int64
}

// tokens takes a write that the report does not place in either cache to be in the long one, if the request used that.
func (u *usage) tokens(protocol policy.ModelAPI, askedLongCache bool) (t tokens) {
	v := &u.value
	t.CacheReadTokens = cmp.Or(v[readBesideFigure], v[readWithinFigure])
	t.CacheWriteTokens = cmp.Or(v[writtenBesideFigure], v[writtenWithinFigure])
	cached := t.CacheReadTokens + t.CacheWriteTokens

	input, includesCache := u.input(protocol)
	// What the total has beyond the input and the output is the cache's tokens if it is just as many, and otherwise reasoning.
	beyond := max(v[totalFigure]-input-v[outputFigure], 0)
	if cached > input || (beyond == cached && beyond != v[reasoningFigure]) {
		includesCache = false
	}
	if includesCache {
		input -= cached
	} else {
		beyond = max(beyond-cached, 0)
	}
	if beyond == 0 && v[reasoningFigure] > v[outputFigure] {
		beyond = v[reasoningFigure]
	}
	t.InputTokens, t.OutputTokens = input, v[outputFigure]+beyond

	if t.longWrites = v[longWriteFigure]; askedLongCache {
		t.longWrites = t.CacheWriteTokens - v[shortWriteFigure]
	}
	t.longWrites = max(min(t.longWrites, t.CacheWriteTokens), 0)
	return t
}

// input goes by the names in the report, since a server that translates often keeps those of the provider behind it.
func (u *usage) input(protocol policy.ModelAPI) (count int64, includesCache bool) {
	v := &u.value
	within, beside := v[readWithinFigure]+v[writtenWithinFigure], v[readBesideFigure]+v[writtenBesideFigure]
	switch {
	case protocol == policy.Anthropic && u.given[inputFigure] && (v[inputFigure] != 0 || v[promptFigure] == 0):
		return v[inputFigure], within != 0 && beside == 0
	case v[promptFigure] != 0:
		return v[promptFigure], true
	default:
		return v[inputFigure], within != 0
	}
}

// isPlausible is false if a count is negative or absurd, in which case none of them is believed.
func (u *usage) isPlausible() bool {
	return slices.Min(u.value[:]) >= 0 && slices.Max(u.value[:]) <= api.MaxTokens
}

func (t tokens) allInput() int64 { return t.InputTokens + t.CacheReadTokens + t.CacheWriteTokens }

// costAt goes by the prices for the length of the input.
func (t tokens) costAt(model *policy.Model) api.USD {
	prices := model.PricesAt(t.allInput())
	t.CacheWriteTokens -= t.longWrites
	return prices.Cost(t.Usage).Add(prices.LongCacheWrite().PerMillion(t.longWrites))
}

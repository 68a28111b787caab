package modelapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// usageField is one of the counts that a usage report can have. The input counts come before outputField.
type usageField int

const (
	// promptField is the input under its name in Chat Completions. It includes the cached tokens.
	promptField usageField = iota
	// inputField is the input under the name that both providers use. OpenAI includes the cached tokens in it, and
	// Anthropic does not.
	inputField
	// These are the cached tokens under OpenAI's names and similar ones, which normally are part of the input.
	cacheReadInsideField
	cacheWriteInsideField
	// These are the cached tokens under Anthropic's names, which normally are not part of the input.
	cacheReadOutsideField
	cacheWriteOutsideField
	// These split the cache writes by the cache's lifetime.
	shortWriteField
	longWriteField

	outputField
	reasoningField
	totalField
	usageFieldCount
)

// usagePaths gives the places where providers and compatible servers put each count. A dot leads into an object.
var usagePaths = [usageFieldCount][]string{
	promptField: {"prompt_tokens", "promptTokens", "promptTokenCount"},
	inputField:  {"input_tokens", "inputTokens"},
	cacheReadInsideField: {
		"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "prompt_token_details.cached_tokens",
		"prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cachedContentTokenCount",
	},
	cacheWriteInsideField: {
		"prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
		"prompt_tokens_details.cache_creation_input_tokens", "prompt_tokens_details.cache_creation_tokens",
	},
	cacheReadOutsideField:  {"cache_read_input_tokens", "cacheReadInputTokens"},
	cacheWriteOutsideField: {"cache_creation_input_tokens", "cacheWriteInputTokens"},
	shortWriteField: {
		"cache_creation.ephemeral_5m_input_tokens", "prompt_tokens_details.cache_write_tokens_details.ttl_30m_tokens",
		"input_tokens_details.cache_write_tokens_details.ttl_30m_tokens",
	},
	longWriteField: {
		"cache_creation.ephemeral_1h_input_tokens", "prompt_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
		"input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
	},
	outputField: {"completion_tokens", "output_tokens", "completionTokens", "outputTokens", "candidatesTokenCount"},
	reasoningField: {
		"completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens", "reasoning_tokens", "thoughtsTokenCount",
	},
	totalField: {"total_tokens", "totalTokens", "totalTokenCount"},
}

// usage is what a provider has reported for one call, or for one iteration of it. It tells a missing count from a zero.
type usage struct {
	value [usageFieldCount]int64
	given [usageFieldCount]bool
}

func readUsage(report *jsondoc.Node) (u usage) {
	for field, paths := range usagePaths {
		for _, path := range paths {
			// Some servers send every name, with zeros under those that they do not use.
			if count, given := countAt(report, path); given && u.value[field] == 0 {
				u.value[field] = count
				u.given[field] = true
			}
		}
	}
	return u
}

// countAt returns the integer at a dotted path. It also accepts one that is written as a string.
func countAt(n *jsondoc.Node, path string) (count int64, given bool) {
	for name := range strings.SplitSeq(path, ".") {
		n = n.Get(name)
	}
	if n.Kind() != '"' {
		return n.Number()
	}
	parsed, err := strconv.ParseInt(n.Text(), 10, 32)
	return parsed, err == nil
}

// update merges a later report of the same stream. Its counts are totals, so each replaces the earlier one. But some
// servers pad a report with zeros where they have nothing new to say. A report whose input counts are all 0 is taken to
// be padded, and its zeros replace nothing.
func (u *usage) update(later usage) {
	padded := later.hasInput() && slices.Max(later.value[:outputField]) == 0
	for field := range usageFieldCount {
		if later.given[field] && (later.value[field] != 0 || !u.given[field] || !padded) {
			u.value[field] = later.value[field]
			u.given[field] = true
		}
	}
}

func (u *usage) hasInput() bool { return u.given[promptField] || u.given[inputField] }

// hasOutput reports whether the output is given, or follows from the total.
func (u *usage) hasOutput() bool { return u.given[outputField] || u.given[totalField] }

// tokens is usage in a normal form, where each token is in exactly one count of api.Usage.
type tokens struct {
	api.Usage
	// longWrites is the part of CacheWriteTokens that went to the long-lived cache.
	longWrites int64
}

// tokens normalizes a report. If the request asked for the long-lived cache, a write whose lifetime the report does not
// give counts as a long one.
func (u *usage) tokens(conventions *Conventions, askedLongCache bool) (t tokens) {
	v := &u.value
	t.CacheReadTokens = cmp.Or(v[cacheReadOutsideField], v[cacheReadInsideField])
	t.CacheWriteTokens = cmp.Or(v[cacheWriteOutsideField], v[cacheWriteInsideField])
	cached := t.CacheReadTokens + t.CacheWriteTokens

	input, includesCache := u.input(conventions)
	// The total may exceed the input plus the output. If the excess equals the cached tokens, the server has left those
	// out of the input. Any other excess is reasoning that the server has left out of the output.
	excess := max(v[totalField]-input-v[outputField], 0)
	if cached > input || (excess == cached && excess != v[reasoningField]) {
		includesCache = false
	}
	if includesCache {
		input -= cached
	} else {
		excess = max(excess-cached, 0)
	}
	if excess == 0 && v[reasoningField] > v[outputField] {
		excess = v[reasoningField]
	}
	t.InputTokens = input
	t.OutputTokens = v[outputField] + excess

	t.longWrites = v[longWriteField]
	if askedLongCache {
		t.longWrites = t.CacheWriteTokens - v[shortWriteField]
	}
	t.longWrites = max(min(t.longWrites, t.CacheWriteTokens), 0)
	return t
}

// input returns the input count, and whether it includes the cached tokens. It judges that by the names in the report,
// because a server that translates often keeps the names of the provider behind it.
func (u *usage) input(conventions *Conventions) (count int64, includesCache bool) {
	v := &u.value
	inside := v[cacheReadInsideField] + v[cacheWriteInsideField]
	outside := v[cacheReadOutsideField] + v[cacheWriteOutsideField]
	switch {
	case conventions.InputExcludesCache && u.given[inputField] && (v[inputField] != 0 || v[promptField] == 0):
		return v[inputField], inside != 0 && outside == 0
	case v[promptField] != 0:
		return v[promptField], true
	default:
		return v[inputField], inside != 0
	}
}

// isPlausible reports whether every count is in range. If one is not, the whole report is ignored.
func (u *usage) isPlausible() bool {
	return slices.Min(u.value[:]) >= 0 && slices.Max(u.value[:]) <= api.MaxTokens
}

func (t tokens) allInput() int64 { return t.InputTokens + t.CacheReadTokens + t.CacheWriteTokens }

// costAt prices the tokens at a model's rates for input of this length.
func (t tokens) costAt(model *policy.Model) api.USD {
	prices := model.PricesAt(t.allInput())
	t.CacheWriteTokens -= t.longWrites
	return prices.Cost(t.Usage).Add(prices.LongCacheWrite().PerMillion(t.longWrites))
}

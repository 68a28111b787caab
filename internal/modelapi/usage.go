package modelapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/policy"
)

// usage is the usage object of any of the endpoints. A count that is missing is nil, and so is told from a zero.
// Reasoning, thinking and rejected predictions are already in the output count.
type usage struct {
	PromptTokens     *int64 `json:"prompt_tokens"`
	CompletionTokens *int64 `json:"completion_tokens"`
	InputTokens      *int64 `json:"input_tokens"`
	OutputTokens     *int64 `json:"output_tokens"`

	PromptDetails *inputDetails `json:"prompt_tokens_details"`
	InputDetails  *inputDetails `json:"input_tokens_details"`

	CacheReadTokens  *int64 `json:"cache_read_input_tokens"`
	CacheWriteTokens *int64 `json:"cache_creation_input_tokens"`
	CacheWrites      *struct {
		Short int64 `json:"ephemeral_5m_input_tokens"`
		Long  int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	ServerTools *struct {
		Searches int64 `json:"web_search_requests"`
		Fetches  int64 `json:"web_fetch_requests"`
	} `json:"server_tool_use"`

	ServiceTier string `json:"service_tier"`
	Speed       string `json:"speed"`
	Region      string `json:"inference_geo"`

	// Iterations has every pass, also those of compaction and of models that declined, which the totals leave out.
	Iterations []usage `json:"iterations"`
	Model      string  `json:"model"`
}

type inputDetails struct {
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	CacheWrites      *struct {
		Short int64 `json:"ttl_30m_tokens"`
		Long  int64 `json:"ttl_12h_tokens"`
	} `json:"cache_write_tokens_details"`
}

// update takes in a later report of a stream. Its counts are totals: those that are there replace, and the others stay.
func (u *usage) update(later *usage) {
	if later.Iterations == nil {
		later.Iterations = u.Iterations
	}
	*u = usage{
		PromptTokens: cmp.Or(later.PromptTokens, u.PromptTokens), CompletionTokens: cmp.Or(later.CompletionTokens, u.CompletionTokens),
		InputTokens: cmp.Or(later.InputTokens, u.InputTokens), OutputTokens: cmp.Or(later.OutputTokens, u.OutputTokens),
		PromptDetails: cmp.Or(later.PromptDetails, u.PromptDetails), InputDetails: cmp.Or(later.InputDetails, u.InputDetails),
		CacheReadTokens: cmp.Or(later.CacheReadTokens, u.CacheReadTokens), CacheWriteTokens: cmp.Or(later.CacheWriteTokens, u.CacheWriteTokens),
		CacheWrites: cmp.Or(later.CacheWrites, u.CacheWrites), ServerTools: cmp.Or(later.ServerTools, u.ServerTools),
		ServiceTier: cmp.Or(later.ServiceTier, u.ServiceTier), Speed: cmp.Or(later.Speed, u.Speed), Region: cmp.Or(later.Region, u.Region),
		Iterations: later.Iterations,
	}
}

func (u *usage) input() *int64  { return cmp.Or(u.PromptTokens, u.InputTokens) }
func (u *usage) output() *int64 { return cmp.Or(u.CompletionTokens, u.OutputTokens) }

// tokens is a usage in which no token is in two counts, but that longWrites is part of CacheWriteTokens.
type tokens struct {
	api.Usage
	longWrites int64
}

// tokens takes a write that the report does not place in either cache to be in the long one, if the request used that.
func (u *usage) tokens(protocol policy.ModelAPI, askedLongCache bool) tokens {
	value := func(count *int64) int64 { return *cmp.Or(count, new(int64)) }
	t := tokens{Usage: api.Usage{InputTokens: value(u.input()), OutputTokens: value(u.output())}}
	var short int64
	if details := cmp.Or(u.PromptDetails, u.InputDetails); protocol == policy.OpenAI && details != nil {
		// OpenAI's input count includes the cache's tokens. Anthropic's does not.
		t.CacheReadTokens, t.CacheWriteTokens = details.CachedTokens, details.CacheWriteTokens
		t.InputTokens -= t.CacheReadTokens + t.CacheWriteTokens
		if split := details.CacheWrites; split != nil {
			short, t.longWrites = split.Short, split.Long
		}
	} else if protocol == policy.Anthropic {
		t.CacheReadTokens, t.CacheWriteTokens = value(u.CacheReadTokens), value(u.CacheWriteTokens)
		if split := u.CacheWrites; split != nil {
			short, t.longWrites = split.Short, split.Long
		}
	}
	if askedLongCache {
		t.longWrites = t.CacheWriteTokens - short
	}
	t.longWrites = max(min(t.longWrites, t.CacheWriteTokens), 0)
	return t
}

func (t tokens) plausible() bool {
	return min(t.InputTokens, t.OutputTokens, t.CacheReadTokens, t.CacheWriteTokens) >= 0 &&
		max(t.InputTokens, t.OutputTokens, t.CacheReadTokens, t.CacheWriteTokens) <= api.MaxTokens
}

func (t tokens) cost(prices *policy.Prices) api.USD {
	t.CacheWriteTokens -= t.longWrites
	return prices.Cost(t.Usage).Add(prices.LongCacheWrite().PerMillion(t.longWrites))
}

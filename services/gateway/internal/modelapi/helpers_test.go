package modelapi_test

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/anthropic"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openaichat"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openaiembeddings"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openairesponses"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

// rules prices an output token at one dollar and an input token at ten cents, so that costs are easy to check by eye.
var rules = testbed.Must(policyfile.Read([]byte(`
version: 1
models:
  - &gpt
    model_id: gpt
    api: openai
    base_url: https://a.example/v1
    upstream_model: gpt-up
    max_output_tokens: 100
    max_input_tokens: 200000
    usd_per_million: {input: 100000, output: 1000000, cache_read: 10000, cache_write: 125000}
    price_multipliers: {priority: 2, flex: 0.5, fast: 6, us: 1.1}
    extra_fields: [top_k, background]
  - {<<: *gpt, model_id: claude, api: anthropic, upstream_model: claude-up}
  - {<<: *gpt, model_id: lesser, api: anthropic, upstream_model: lesser-up, usd_per_million: {input: 10000, output: 100000}}
  - {<<: *gpt, model_id: long, max_output_tokens: 100000, price_multipliers: {priority: 1.7},
     usd_per_million: {input: 1, output: 3.3333}, long_input: [{above_tokens: 1000, usd_per_million: {input: 2, output: 5.0001, cache_read: 1}}]}
  - {<<: *gpt, model_id: elsewhere, api: anthropic, base_url: "https://b.example"}
tools:
  - &hosted {tool_id: web_search, owner_team: t, execution_type: hosted, risk_tier: read_only, cost_per_call_usd: 1}
  - {<<: *hosted, tool_id: anthropic.code_execution}
  - {<<: *hosted, tool_id: code_interpreter}
  - {<<: *hosted, tool_id: wiki, server_url: "https://wiki.example/mcp"}
  - {<<: *hosted, tool_id: file_search, execution_type: local_sdk}
`))).Policy

// The endpoints that the tests use.
var (
	chat       = openaichat.Completions
	responses  = openairesponses.Responses
	compact    = openairesponses.Compact
	embeddings = openaiembeddings.Embeddings
	messages   = anthropic.Messages
)

// plan plans a request that has the given fields, and a model of the endpoint's provider.
func plan(endpoint *modelapi.Endpoint, fields string) *modelapi.Plan {
	model := map[bool]string{true: "claude", false: "gpt"}[endpoint == messages]
	return planOf(endpoint, strings.Replace(`{"model":"`+model+`",`+fields+`}`, ",}", "}", 1))
}

func planOf(endpoint *modelapi.Endpoint, body string) *modelapi.Plan {
	return testbed.Must(endpoint.Read([]byte(body), "")).Plan(rules)
}

// billOf meters a response, which is one JSON value or the events of a stream, and describes the bill as "{input output
// cache-read cache-write} $cost", followed by the runs of any hosted tools.
func billOf(p *modelapi.Plan, response ...string) string {
	meter := p.Meter(protocols.All)
	if len(response) == 1 && !p.Has("stream") {
		meter.ReadBody(strings.NewReader(response[0]))
	} else {
		for _, event := range response {
			meter.ReadEvent([]byte(event))
		}
	}
	bill := meter.Bill()
	if bill.Cost == p.Hold() {
		return fmt.Sprint("the hold, estimated ", bill.Estimated, bill.Uses)
	}
	return strings.TrimSuffix(fmt.Sprint(bill.Usage, " $", bill.Cost, map[bool]string{true: " estimated "}[bill.Estimated], bill.Uses), "[]")
}

const (
	stream       = `"stream":true`
	messageStart = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":9,"cache_read_input_tokens":1,"output_tokens":1}}}`
	messageStop  = `{"type":"message_stop"}`
)

func delta(usage string) string { return `{"type":"message_delta","usage":{` + usage + `}}` }

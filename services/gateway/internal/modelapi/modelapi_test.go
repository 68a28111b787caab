package modelapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

// A million dollars for a million tokens, so that the tests can count in whole dollars.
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

func plan(endpoint *Endpoint, fields string) *Plan {
	model := map[bool]string{true: "claude", false: "gpt"}[endpoint == Messages]
	return planOf(endpoint, strings.Replace(`{"model":"`+model+`",`+fields+`}`, ",}", "}", 1))
}

func planOf(endpoint *Endpoint, body string) *Plan {
	return testbed.Must(endpoint.Read([]byte(body), "")).Plan(rules)
}

// billOf meters an answer: one JSON value, or events on lines of their own.
func billOf(p *Plan, answer ...string) string {
	meter := p.Meter()
	if len(answer) == 1 && !p.has("stream") {
		meter.ReadBody(strings.NewReader(answer[0]))
	} else {
		for _, event := range answer {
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

// Usage reads {plain input, output, cache read, cache write}.
func TestCountingTraps(t *testing.T) {
	for name, test := range map[string]struct{ got, want string }{
		"OpenAI's input includes the cache": {
			billOf(plan(Chat, ""), `{"usage":{"prompt_tokens":2600,"completion_tokens":0,"prompt_tokens_details":{"cached_tokens":2000,"cache_write_tokens":400}}}`),
			"{200 0 2000 400} $90",
		},
		"Anthropic's does not": {
			billOf(plan(Messages, ""), `{"usage":{"input_tokens":200,"output_tokens":0,"cache_read_input_tokens":2000,"cache_creation_input_tokens":400}}`),
			"{200 0 2000 400} $90",
		},
		"Anthropic's long cache costs double": {
			billOf(plan(Messages, ""), `{"usage":{"input_tokens":0,"output_tokens":0,"cache_creation_input_tokens":108,
				"cache_creation":{"ephemeral_5m_input_tokens":8,"ephemeral_1h_input_tokens":100}}}`),
			"{0 0 0 108} $21",
		},
		"and so does OpenAI's": {
			billOf(plan(Responses, ""), `{"usage":{"input_tokens":108,"output_tokens":0,
				"input_tokens_details":{"cache_write_tokens":108,"cache_write_tokens_details":{"ttl_30m_tokens":8,"ttl_12h_tokens":100}}}}`),
			"{0 0 0 108} $21",
		},
		"stream counts are totals": {
			billOf(plan(Messages, stream), messageStart, delta(`"input_tokens":9,"cache_read_input_tokens":1,"output_tokens":15`), messageStop),
			"{9 15 1 0} $15.91",
		},
		"absent counts stay, and input can grow": {
			billOf(plan(Messages, stream), messageStart, delta(`"output_tokens":2`), delta(`"input_tokens":1000,"cache_read_input_tokens":null,"output_tokens":3`), messageStop),
			"{1000 3 1 0} $103.01",
		},
		"a write that a delta does not place is long if the request asked for that": {
			billOf(plan(Messages, stream+`,"system":[{"type":"text","cache_control":{"ttl":"1h"}}]`), messageStart, delta(`"cache_creation_input_tokens":100,"output_tokens":0`), messageStop),
			"{9 0 1 100} $20.91",
		},
		"reasoning and rejected predictions are in the output": {
			billOf(plan(Chat, ""), `{"usage":{"prompt_tokens":0,"completion_tokens":50,"completion_tokens_details":{"reasoning_tokens":30,"rejected_prediction_tokens":5}}}`),
			"{0 50 0 0} $50",
		},
		"a zero is not missing": {
			billOf(plan(Chat, stream), `{"choices":[{}],"usage":null}`, `{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}`, "[DONE]"),
			"{0 0 0 0} $0",
		},
		"a stream without usage":      {billOf(plan(Chat, stream), `{"choices":[{}]}`, "[DONE]"), "the hold, estimated true []"},
		"an answer that is cut":       {billOf(plan(Chat, ""), `{"usage":{"prompt_tokens":1,"completion_tokens":1},"choi`), "the hold, estimated true []"},
		"usage that cannot be true":   {billOf(plan(Chat, ""), `{"usage":{"prompt_tokens":-5,"completion_tokens":1}}`), "the hold, estimated true []"},
		"a cut after the input count": {billOf(plan(Messages, stream), messageStart), "{9 100 1 0} $100.91 estimated "},
		"an error after 200, and an unknown event": {
			billOf(plan(Messages, stream+`,"max_tokens":100000`), messageStart, `{"type":"new"}`, `{"type":"error","error":{"message":"Overloaded"}}`),
			"{9 14 1 0} $14.91 estimated ",
		},
		"compaction is only in the iterations": {
			billOf(plan(Messages, ""), `{"usage":{"input_tokens":10,"output_tokens":1,
				"iterations":[{"type":"compaction","input_tokens":1000,"output_tokens":20},{"type":"message","input_tokens":10,"output_tokens":1}]}}`),
			"{1010 21 0 0} $122",
		},
		"a fallback has its own prices": {
			billOf(plan(Messages, `"fallbacks":[{"model":"lesser"}]`), `{"usage":{"input_tokens":100,"output_tokens":50,"iterations":[
				{"type":"message","input_tokens":100,"output_tokens":1},{"type":"fallback_message","model":"lesser-up","input_tokens":100,"output_tokens":50}]}}`),
			"{200 51 0 0} $17",
		},
		"the tier that was used, not the one asked for": {
			billOf(plan(Responses, stream+`,"service_tier":"flex"`), `{"type":"response.incomplete","response":{"service_tier":"priority","usage":{"input_tokens":0,"output_tokens":10}}}`),
			"{0 10 0 0} $20",
		},
		"speed and region multiply": {
			billOf(plan(Messages, ""), `{"usage":{"input_tokens":0,"output_tokens":10,"speed":"fast","inference_geo":"us","service_tier":"standard"}}`),
			"{0 10 0 0} $66",
		},
		"a tier without a price": {billOf(plan(Chat, ""), `{"service_tier":"scale","usage":{"prompt_tokens":0,"completion_tokens":1}}`), "{0 1 0 0} $1 estimated "},
		"embeddings":             {billOf(plan(Embeddings, ""), `{"data":[{"embedding":[0.1]}],"usage":{"prompt_tokens":80,"total_tokens":80}}`), "{80 0 0 0} $8"},
		"searches are counted": {
			billOf(plan(Messages, stream+`,"tools":[{"type":"web_search_20250305"},{"type":"code_execution_20250825"}]`), messageStart,
				`{"type":"content_block_start","content_block":{"type":"server_tool_use","name":"bash_code_execution"}}`,
				delta(`"output_tokens":0,"server_tool_use":{"web_search_requests":3}`), messageStop),
			"{9 0 1 0} $0.91[3 1]",
		},
		"and so are an MCP server's calls": {
			billOf(plan(Responses, `"tools":[{"type":"mcp","server_label":"w","server_url":"https://wiki.example/mcp"},{"type":"web_search_preview"}]`),
				`{"output":[{"type":"mcp_list_tools","server_label":"w"},{"type":"mcp_call","server_label":"w"}],"usage":{"input_tokens":0,"output_tokens":0}}`),
			"{0 0 0 0} $0[1 0]",
		},
		"tools of a cut stream": {billOf(plan(Responses, stream+`,"max_tool_calls":2,"tools":[{"type":"web_search"}]`), `{"type":"response.created"}`), "the hold, estimated true [2]"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q; want %q", name, test.got, test.want)
		}
	}
}

func TestTheHoldCoversWhatTheRequestCanCost(t *testing.T) {
	image := `{"type":"image","source":{"type":"base64","data":"` + strings.Repeat("A", 100_000) + `"}}`
	for _, test := range []struct {
		endpoint      *Endpoint
		fields        string
		input, output int64
		hold          string
	}{
		{Chat, ``, 15, 100, "101.875"},
		{Chat, `"max_tokens":10`, 31, 10, "13.875"},
		{Chat, `"max_tokens":10,"max_completion_tokens":20,"n":3`, 64, 20, "68"},
		{Chat, `"service_tier":"priority"`, 41, 100, "210.25"},
		{Chat, `"service_tier":"flex"`, 37, 100, "104.625"},
		{Embeddings, `"input":["a","b"]`, 33, 0, "4.125"},
		{Messages, `"cache_control":{"ttl":"1h"}`, 47, 100, "109.4"},
		{Messages, `"context_management":{"edits":[{"type":"compact_20260112"}]}`, 79, 100, "219.75"},
		{Messages, `"fallbacks":[{"model":"lesser"}]`, 51, 100, "116.885"},
		{Messages, `"messages":[{"content":[{"type":"tool_result","content":[` + image + `]}]}]`, 8132, 100, "1116.5"},
		{Messages, `"messages":[{"content":[{"type":"document","source":{"type":"url"}}]}]`, 200_000, 100, "25100"},
		{Responses, `"previous_response_id":"r"`, 200_000, 100, "25100"},
		{Responses, `"tools":[{"type":"web_search"}]`, 200_000, 100, "25100"},
	} {
		if p := plan(test.endpoint, test.fields); p.Obstacle != nil || p.InputTokens() != test.input || p.OutputTokens != test.output || p.Hold().String() != test.hold {
			t.Errorf("%.80s: holds $%s for %d in and %d out (%v)", test.fields, p.Hold(), p.InputTokens(), p.OutputTokens, p.Obstacle)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for _, test := range []struct {
		endpoint     *Endpoint
		fields, want string
	}{
		{Responses, `"background":false,"top_k":1,"prompt":null`, ""},
		{Responses, `"background":true`, "after the request has ended"},
		{Responses, `"prompt":{"id":"p"}`, "stored prompt"},
		{Chat, `"models":["dearer"]`, "the field models"},
		{Chat, `"canary-7f":1,"client_metadata":{"a":1,"a":2},"temperature":1,"temperature":2`, ""},
		{Chat, `"messages":[{"content":"half an emoji \ud83d, and ` + "\xff" + `","name":"a","name":"b"}],"seed":1e999`, ""},
		{Chat, `"max_tokens":1,"max_tokens":100000`, "max_tokens twice"},
		{Chat, `"Max_Tokens":100000`, "the field Max_Tokens"},
		{Chat, `"N":100`, "another letter case"},
		{Chat, `"stream":true,"stream_options":{"include_usage":true,"include_usage":false}`, "include_usage twice"},
		{Chat, `"best_of":20`, "raise the output"},
		{Chat, `"plugins":[{"id":"web"}]`, "run tools"},
		{Chat, `"fallbacks":[{"model":"gpt"}]`, "another model"},
		{Chat, `"Background":true`, "after the request has ended"},
		{Chat, `"messages":[{"content":[{"type":"text","type":"input_audio"}]}]`, "audio"},
		{Chat, `"messages":[{"content":[{"type":"input_audio","type":"text"}]}]`, "type twice"},
		{Chat, `"modalities":["text","audio"]`, "other than text"},
		{Chat, `"messages":[{"content":[{"type":"input_audio"}]}]`, "audio"},
		{Chat, `"service_tier":"scale"`, "price_multipliers"},
		{Chat, `"tools":[{"type":"function"},{"type":"custom"}],"web_search_options":{}`, ""},
		{Responses, `"tools":[{"type":"shell"},{"type":"tool_search","execution":"client"},{"type":"computer_use_preview"}]`, ""},
		{Responses, `"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, "register openai.shell"},
		{Responses, `"tools":[{"type":"tool_search"}]`, "register openai.tool_search"},
		{Responses, `"tools":[{"type":"file_search"}]`, "execution_type: hosted"},
		{Responses, `"tools":[{"type":"function","Type":"code_interpreter"}]`, "another letter case"},
		{Responses, `"tools":[{"type":"mcp","server_url":"https://canary.example"}]`, "MCP server"},
		{Responses, `"tools":[{"type":"mcp","server_url":"https://wiki.example/mcp","connector_id":"connector_gmail"}]`, "both a connector_id"},
		{Responses, `"tools":[{"type":"mcp","connector_id":"connector_gmail"}]`, "connector_gmail"},
		{Responses, `"tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]`, "request's own tools"},
		{Responses, `"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`, "request's own tools"},
		{Responses, `"tools":[{"type":"image_generation","n":1e999}]`, "register openai.image_generation"},
		{Messages, `"tools":[{"type":7}]`, "not written as"},
		{Messages, `"tools":[{"name":"mine"},{"type":"bash_20250124"}],"messages":[{"content":[{"type":"tool_use","input":{"tools":[{"type":"x"}]}}]}]`, ""},
		{Messages, `"tools":[{"type":"web_fetch_20250910"}]`, "register anthropic.web_fetch"},
		{Messages, `"tools":[{"type":"advisor_20260301","model":"dearer"}]`, "another model"},
		{Messages, `"mcp_servers":[{"url":"https://wiki.example/mcp"}],"tools":[{"type":"mcp_toolset"}]`, ""},
		{Messages, `"mcp_servers":[{"url":"https://canary.example"}]`, "MCP server"},
		{Messages, `"messages":[{"content":[{"type":"tool_addition","tool":{"definition":{"type":"web_search_20250305"}}}]}]`, "request's own tools"},
		{Messages, `"fallbacks":"default"`, "default list"},
		{Messages, `"fallbacks":[{"model":"elsewhere"}]`, "another provider"},
		{Messages, `"fallbacks":[{"model":"lesser","max_tokens":101}]`, ""},
		{Messages, `"thread":{"type":"continue"}`, "thread"},
	} {
		got := ""
		if obstacle := plan(test.endpoint, test.fields).Obstacle; obstacle != nil {
			got = obstacle.Message
		}
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "canary") {
			t.Errorf("%s: got %q; want %q", test.fields, got, test.want)
		}
	}
	for _, body := range []string{`{}`, `[]`, `{"model":"gpt","model":"x"}`, `{"model":"gpt","Model":"x"}`, `{"model":"gpt"} x`, `{"model":"gpt","n":0}`, `{"model":"gpt","max_tokens":"9"}`, `{"model":"gpt","stream":"yes"}`} {
		if _, err := Chat.Read([]byte(body), ""); err == nil {
			t.Errorf("%s is read", body)
		}
	}
}

func TestWhatTheProviderIsSent(t *testing.T) {
	const mine = `{"name":"mine","input_schema":{"z":1,"a":9007199254740993}}`
	for _, test := range []struct {
		endpoint     *Endpoint
		fields, want string
	}{
		{Chat, stream + `,"seed":9007199254740993`, `{"model":"gpt-up","stream":true,"seed":9007199254740993,"max_tokens":100,"stream_options":{"include_usage":true}}`},
		{Chat, stream + `,"stream_options":{},"max_completion_tokens":5e3`, `{"model":"gpt-up","stream":true,"stream_options":{"include_usage":true},"max_completion_tokens":100}`},
		{Chat, `"max_tokens":-1, "new" : [ "\ud83d", 1.0 ]`, `{"model":"gpt-up","max_tokens":100, "new" : [ "\ud83d", 1.0 ]}`},
		{Chat, `"max_tokens":null`, `{"model":"gpt-up","max_tokens":100}`},
		{Messages, `"max_tokens":0`, `{"model":"claude-up","max_tokens":0}`},
		{Compact, `"input":"x"`, `{"model":"gpt-up","input":"x"}`},
		{Responses, `"max_output_tokens":7,"tools":[{"type":"web_search"}]`, `{"model":"gpt-up","max_output_tokens":7,"tools":[{"type":"web_search"}],"max_tool_calls":5}`},
		{Messages, `"tools":[` + mine + `,{"type":"web_search_20250305"}],"fallbacks":[{"model":"lesser"}]`,
			`{"model":"claude-up","tools":[` + mine + `,{"type":"web_search_20250305","max_uses":5}],"fallbacks":[{"model":"lesser-up","max_tokens":100}],"max_tokens":100}`},
	} {
		if got := string(plan(test.endpoint, test.fields).Body(Dialect{})); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
	for fields, want := range map[string]bool{``: false, `"tools":[]`: false, `"tools":[{"type":"function"}]`: true, `"tools":[{"type":"function"}],"tool_choice":"none"`: false} {
		if plan(Chat, fields).WithTools != want {
			t.Errorf("%s: with tools is not %t", fields, want)
		}
	}
}

func TestTheUsageChunkGoesOnlyToAClientThatAskedForIt(t *testing.T) {
	for options, want := range map[string]bool{``: false, `,"stream_options":{"include_usage":false}`: false, `,"stream_options":{"include_usage":true}`: true} {
		if forward, _ := plan(Chat, stream+options).Meter().ReadEvent([]byte(`{"choices":[],"usage":{"prompt_tokens":1}}`)); forward != want {
			t.Errorf("with %q it is forwarded: %t", options, forward)
		}
	}
}

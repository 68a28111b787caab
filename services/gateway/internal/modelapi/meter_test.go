package modelapi_test

import (
	"testing"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

// Each report is of 200 plain tokens, 800 from the cache and 50 of output.
func TestEveryDialectOfUsageGivesTheSameBill(t *testing.T) {
	const want = "{200 50 800 0} $78"
	for name, report := range map[string]string{
		"OpenAI":                      `"prompt_tokens":1000,"completion_tokens":50,"total_tokens":1050,"prompt_tokens_details":{"cached_tokens":800}`,
		"Responses":                   `"input_tokens":1000,"output_tokens":50,"input_tokens_details":{"cached_tokens":800},"output_tokens_details":{"reasoning_tokens":40}`,
		"Anthropic":                   `"input_tokens":200,"output_tokens":50,"cache_read_input_tokens":800`,
		"Anthropic with a total":      `"input_tokens":200,"output_tokens":50,"cache_read_input_tokens":800,"total_tokens":1050`,
		"DeepSeek":                    `"prompt_tokens":1000,"completion_tokens":50,"prompt_cache_hit_tokens":800,"prompt_cache_miss_tokens":200`,
		"Moonshot":                    `"prompt_tokens":1000,"completion_tokens":50,"cached_tokens":800`,
		"Mistral":                     `"prompt_tokens":1000,"completion_tokens":50,"num_cached_tokens":800`,
		"both providers' cache names": `"prompt_tokens":1000,"completion_tokens":50,"cache_read_input_tokens":800,"prompt_tokens_details":{"cached_tokens":800}`,
		"the cache outside the input": `"prompt_tokens":200,"completion_tokens":50,"total_tokens":1050,"prompt_tokens_details":{"cached_tokens":800}`,
		"reasoning outside the output": `"prompt_tokens":1000,"completion_tokens":10,"total_tokens":1050,"cached_tokens":800,
			"completion_tokens_details":{"reasoning_tokens":40}`,
		"reasoning only in the total": `"prompt_tokens":1000,"completion_tokens":10,"total_tokens":1050,"cached_tokens":800`,
		"reasoning above the output":  `"prompt_tokens":1000,"completion_tokens":10,"reasoning_tokens":40,"cached_tokens":800`,
		"no output but the total":     `"prompt_tokens":1000,"total_tokens":1050,"cached_tokens":800`,
		"unused names with zeros":     `"prompt_tokens":1000,"completion_tokens":50,"input_tokens":0,"output_tokens":0,"input_tokens_details":null,"cached_tokens":800`,
		"decimals and strings":        `"prompt_tokens":1.0e3,"completion_tokens":"50","cached_tokens":800.0,"cost":0.1,"queue_time":[]`,
		"Gemini":                      `"promptTokenCount":1000,"cachedContentTokenCount":800,"candidatesTokenCount":10,"thoughtsTokenCount":40,"totalTokenCount":1050`,
		"Bedrock":                     `"inputTokens":200,"outputTokens":50,"cacheReadInputTokens":800,"totalTokens":1050`,
	} {
		usage := `"usage":{` + report + `}`
		const text, zeros = `{"choices":[{"delta":{"content":"Hi"}}]}`, `{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}`
		for place, got := range map[string]string{
			"a chat answer":           billOf(plan(chat, ""), "\uFEFF"+`{"content":"odd","error":"",`+usage+`}`),
			"a response":              billOf(plan(responses, ""), `{`+usage+`}`),
			"a message":               billOf(plan(messages, ""), `{`+usage+`}`),
			"a chunk of its own":      billOf(plan(chat, stream), zeros, text, `{"choices":null,`+usage+`}`, zeros, "[DONE]"),
			"the last chunk":          billOf(plan(chat, stream), text, `{"choices":[{"finish_reason":"stop"}],`+usage+`}`),
			"the last choice":         billOf(plan(chat, stream), text, `{"choices":[{"finish_reason":"stop",`+usage+`}]}`, "[DONE]"),
			"Groq's extension":        billOf(plan(chat, stream), text, `{"choices":[{}],"x_groq":{`+usage+`}}`, "[DONE]"),
			"a response's last event": billOf(plan(responses, stream), `{"type":"response.done","response":{`+usage+`}}`),
			"a message's last delta": billOf(plan(messages, stream),
				`{"type":"message_start","message":{"usage":{"input_tokens":0,"output_tokens":0}}}`, delta(report), messageStop),
		} {
			if got != want {
				t.Errorf("%s, in %s: got %s; want %s", name, place, got, want)
			}
		}
	}
}

func TestWhatElseDecidesTheBill(t *testing.T) {
	const (
		followUp  = stream + `,"previous_response_id":"r","tools":[{"type":"web_search"}]`
		searching = `"tools":[{"type":"web_search"},{"type":"code_interpreter"}]`
		noTokens  = `"usage":{"input_tokens":0,"output_tokens":0}`
		search    = `{"type":"web_search_call","action":{"type":"search"}}`
		code      = `{"type":"code_interpreter_call","container_id":"c"}`
		free      = "{0 0 0 0} $0"
	)
	long := func(usage string) string { return billOf(planOf(chat, `{"model":"long"}`), `{"usage":{`+usage+`}}`) }
	for name, test := range map[string]struct{ got, want string }{
		"an error as the only event": {billOf(plan(responses, followUp), `{"type":"response.created","response":{}}`,
			`{"type":"error","message":"busy"}`), free},
		"a response that fails at once": {billOf(plan(responses, followUp),
			`{"type":"response.failed","response":{"usage":null,"error":null}}`), free},
		"an error with status 200": {billOf(plan(chat, ""), `{"error":{"message":"busy"}}`), free},
		"an error after the role alone": {billOf(plan(chat, stream), `{"choices":[{"delta":{"role":"assistant","content":""}}]}`,
			`{"error":"busy"}`), free},
		"an error as an object's kind": {billOf(plan(chat, stream), `{"object":"error","message":"busy"}`), free},
		"an error after output does not cost the window": {
			billOf(plan(responses, stream+`,"previous_response_id":"r"`), `{"type":"response.output_text.delta"}`, `{"type":"error"}`),
			"{56 37 0 0} $42.6 estimated ",
		},
		"zeros in a delta keep the input": {
			billOf(plan(messages, stream), messageStart, delta(`"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":5`),
				messageStop), "{9 5 1 0} $5.91",
		},
		"embeddings with only a total": {billOf(plan(embeddings, ""), `{"usage":{"total_tokens":80}}`), "{80 0 0 0} $8"},
		"input at the threshold":       {long(`"prompt_tokens":1000,"completion_tokens":10000`), "{1000 10000 0 0} $0.034333"},
		"cached input is length too": {long(`"prompt_tokens":1001,"cached_tokens":1,"completion_tokens":10000`),
			"{1000 10000 1 0} $0.052002"},
		"fast is priority at OpenAI": {
			billOf(planOf(chat, `{"model":"long","service_tier":"fast"}`),
				`{"service_tier":"fast","usage":{"prompt_tokens":1000,"completion_tokens":0}}`), "{1000 0 0 0} $0.0017",
		},
		"only searches are billed, and a container once": {
			billOf(plan(responses, searching), `{"output":[`+search+`,{"type":"web_search_call","action":{"type":"open_page"}},
				{"type":"web_search_call","status":"failed"},`+code+`,`+code+`],`+noTokens+`}`), free + "[1 1]",
		},
		"the provider's own count wins": {
			billOf(plan(responses, searching), `{"output":[`+search+`],"tool_usage":{"web_search":{"num_requests":3}},`+noTokens+`}`),
			free + "[3 0]",
		},
		"also when it is lower": {
			billOf(plan(messages, `"tools":[{"type":"web_search_20250305"}]`), `{"content":[{"type":"server_tool_use","name":"web_search"}],
				"usage":{"input_tokens":0,"output_tokens":0,"server_tool_use":{"web_search_requests":0}}}`), free + "[0]",
		},
		"a search that a stream shows twice, or only once": {
			billOf(plan(responses, stream+","+searching), `{"type":"response.output_item.done","item":`+search+`}`,
				`{"type":"response.output_item.done","item":`+code+`}`,
				`{"type":"response.completed","response":{"output":[`+search+`],`+noTokens+`}}`), free + "[1 1]",
		},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q; want %q", name, test.got, test.want)
		}
	}
}

func TestUsageIsCountedByEachProvidersRules(t *testing.T) {
	for name, test := range map[string]struct{ got, want string }{
		"OpenAI's input includes the cache": {
			billOf(plan(chat, ""), `{"usage":{"prompt_tokens":2600,"completion_tokens":0,"prompt_tokens_details":{"cached_tokens":2000,"cache_write_tokens":400}}}`),
			"{200 0 2000 400} $90",
		},
		"Anthropic's does not": {
			billOf(plan(messages, ""), `{"usage":{"input_tokens":200,"output_tokens":0,"cache_read_input_tokens":2000,"cache_creation_input_tokens":400}}`),
			"{200 0 2000 400} $90",
		},
		"Anthropic's long cache costs double": {
			billOf(plan(messages, ""), `{"usage":{"input_tokens":0,"output_tokens":0,"cache_creation_input_tokens":108,
				"cache_creation":{"ephemeral_5m_input_tokens":8,"ephemeral_1h_input_tokens":100}}}`),
			"{0 0 0 108} $21",
		},
		"and so does OpenAI's": {
			billOf(plan(responses, ""), `{"usage":{"input_tokens":108,"output_tokens":0,
				"input_tokens_details":{"cache_write_tokens":108,"cache_write_tokens_details":{"ttl_30m_tokens":8,"ttl_12h_tokens":100}}}}`),
			"{0 0 0 108} $21",
		},
		"stream counts are totals": {
			billOf(plan(messages, stream), messageStart, delta(`"input_tokens":9,"cache_read_input_tokens":1,"output_tokens":15`),
				messageStop),
			"{9 15 1 0} $15.91",
		},
		"absent counts stay, and input can grow": {
			billOf(plan(messages, stream), messageStart, delta(`"output_tokens":2`),
				delta(`"input_tokens":1000,"cache_read_input_tokens":null,"output_tokens":3`), messageStop),
			"{1000 3 1 0} $103.01",
		},
		"a write that a delta does not place is long if the request asked for that": {
			billOf(plan(messages, stream+`,"system":[{"type":"text","cache_control":{"ttl":"1h"}}]`), messageStart,
				delta(`"cache_creation_input_tokens":100,"output_tokens":0`), messageStop),
			"{9 0 1 100} $20.91",
		},
		"reasoning and rejected predictions are in the output": {
			billOf(plan(chat, ""), `{"usage":{"prompt_tokens":0,"completion_tokens":50,"completion_tokens_details":{"reasoning_tokens":30,"rejected_prediction_tokens":5}}}`),
			"{0 50 0 0} $50",
		},
		"a zero is not missing": {
			billOf(plan(chat, stream), `{"choices":[{}],"usage":null}`,
				`{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}`, "[DONE]"),
			"{0 0 0 0} $0",
		},
		"a stream without usage": {billOf(plan(chat, stream), `{"choices":[{}]}`, "[DONE]"), "the hold, estimated true []"},
		"an answer that is cut": {billOf(plan(chat, ""), `{"usage":{"prompt_tokens":1,"completion_tokens":1},"choi`),
			"the hold, estimated true []"},
		"usage that cannot be true": {billOf(plan(chat, ""), `{"usage":{"prompt_tokens":-5,"completion_tokens":1}}`),
			"the hold, estimated true []"},
		"a cut after the input count": {billOf(plan(messages, stream), messageStart), "{9 100 1 0} $100.91 estimated "},
		"an error after 200, and an unknown event": {
			billOf(plan(messages, stream+`,"max_tokens":100000`), messageStart, `{"type":"new"}`,
				`{"type":"error","error":{"message":"Overloaded"}}`),
			"{9 14 1 0} $14.91 estimated ",
		},
		"compaction is only in the iterations": {
			billOf(plan(messages, ""), `{"usage":{"input_tokens":10,"output_tokens":1,
				"iterations":[{"type":"compaction","input_tokens":1000,"output_tokens":20},{"type":"message","input_tokens":10,"output_tokens":1}]}}`),
			"{1010 21 0 0} $122",
		},
		"a fallback has its own prices": {
			billOf(plan(messages, `"fallbacks":[{"model":"lesser"}]`), `{"usage":{"input_tokens":100,"output_tokens":50,"iterations":[
				{"type":"message","input_tokens":100,"output_tokens":1},{"type":"fallback_message","model":"lesser-up","input_tokens":100,"output_tokens":50}]}}`),
			"{200 51 0 0} $17",
		},
		"the tier that was used, not the one asked for": {
			billOf(plan(responses, stream+`,"service_tier":"flex"`),
				`{"type":"response.incomplete","response":{"service_tier":"priority","usage":{"input_tokens":0,"output_tokens":10}}}`),
			"{0 10 0 0} $20",
		},
		"speed and region multiply": {
			billOf(plan(messages, ""), `{"usage":{"input_tokens":0,"output_tokens":10,"speed":"fast","inference_geo":"us","service_tier":"standard"}}`),
			"{0 10 0 0} $66",
		},
		"a tier without a price": {billOf(plan(chat, ""), `{"service_tier":"scale","usage":{"prompt_tokens":0,"completion_tokens":1}}`),
			"{0 1 0 0} $1 estimated "},
		"embeddings": {billOf(plan(embeddings, ""),
			`{"data":[{"embedding":[0.1]}],"usage":{"prompt_tokens":80,"total_tokens":80}}`), "{80 0 0 0} $8"},
		"searches are counted": {
			billOf(plan(messages, stream+`,"tools":[{"type":"web_search_20250305"},{"type":"code_execution_20250825"}]`), messageStart,
				`{"type":"content_block_start","content_block":{"type":"server_tool_use","name":"bash_code_execution"}}`,
				delta(`"output_tokens":0,"server_tool_use":{"web_search_requests":3}`), messageStop),
			"{9 0 1 0} $0.91[3 1]",
		},
		"and so are an MCP server's calls": {
			billOf(plan(responses, `"tools":[{"type":"mcp","server_label":"w","server_url":"https://wiki.example/mcp"},{"type":"web_search_preview"}]`),
				`{"output":[{"type":"mcp_list_tools","server_label":"w"},{"type":"mcp_call","server_label":"w"}],"usage":{"input_tokens":0,"output_tokens":0}}`),
			"{0 0 0 0} $0[1 0]",
		},
		"tools of a cut stream": {billOf(plan(responses, stream+`,"max_tool_calls":2,"tools":[{"type":"web_search"}]`),
			`{"type":"response.created"}`), "the hold, estimated true [2]"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q; want %q", name, test.got, test.want)
		}
	}
}

func TestTheUsageChunkGoesOnlyToAClientThatAskedForIt(t *testing.T) {
	for options, want := range map[string]bool{``: false, `,"stream_options":{"include_usage":false}`: false,
		`,"stream_options":{"include_usage":true}`: true} {
		if forward, _ := plan(chat, stream+options).Meter(protocols.All).ReadEvent([]byte(`{"choices":[],"usage":{"prompt_tokens":1}}`)); forward != want {
			t.Errorf("with %q it is forwarded: %t", options, forward)
		}
	}
}

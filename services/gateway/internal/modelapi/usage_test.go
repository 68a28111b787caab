package modelapi

import "testing"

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
			"a chat answer":           billOf(plan(Chat, ""), "\uFEFF"+`{"content":"odd","error":"",`+usage+`}`),
			"a response":              billOf(plan(Responses, ""), `{`+usage+`}`),
			"a message":               billOf(plan(Messages, ""), `{`+usage+`}`),
			"a chunk of its own":      billOf(plan(Chat, stream), zeros, text, `{"choices":null,`+usage+`}`, zeros, "[DONE]"),
			"the last chunk":          billOf(plan(Chat, stream), text, `{"choices":[{"finish_reason":"stop"}],`+usage+`}`),
			"the last choice":         billOf(plan(Chat, stream), text, `{"choices":[{"finish_reason":"stop",`+usage+`}]}`, "[DONE]"),
			"Groq's extension":        billOf(plan(Chat, stream), text, `{"choices":[{}],"x_groq":{`+usage+`}}`, "[DONE]"),
			"a response's last event": billOf(plan(Responses, stream), `{"type":"response.done","response":{`+usage+`}}`),
			"a message's last delta":  billOf(plan(Messages, stream), `{"type":"message_start","message":{"usage":{"input_tokens":0,"output_tokens":0}}}`, delta(report), messageStop),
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
	long := func(usage string) string { return billOf(planOf(Chat, `{"model":"long"}`), `{"usage":{`+usage+`}}`) }
	for name, test := range map[string]struct{ got, want string }{
		"an error as the only event":    {billOf(plan(Responses, followUp), `{"type":"response.created","response":{}}`, `{"type":"error","message":"busy"}`), free},
		"a response that fails at once": {billOf(plan(Responses, followUp), `{"type":"response.failed","response":{"usage":null,"error":null}}`), free},
		"an error with status 200":      {billOf(plan(Chat, ""), `{"error":{"message":"busy"}}`), free},
		"an error after the role alone": {billOf(plan(Chat, stream), `{"choices":[{"delta":{"role":"assistant","content":""}}]}`, `{"error":"busy"}`), free},
		"an error as an object's kind":  {billOf(plan(Chat, stream), `{"object":"error","message":"busy"}`), free},
		"an error after output does not cost the window": {
			billOf(plan(Responses, stream+`,"previous_response_id":"r"`), `{"type":"response.output_text.delta"}`, `{"type":"error"}`), "{56 37 0 0} $42.6 estimated ",
		},
		"zeros in a delta keep the input": {
			billOf(plan(Messages, stream), messageStart, delta(`"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":5`), messageStop), "{9 5 1 0} $5.91",
		},
		"embeddings with only a total": {billOf(plan(Embeddings, ""), `{"usage":{"total_tokens":80}}`), "{80 0 0 0} $8"},
		"input at the threshold":       {long(`"prompt_tokens":1000,"completion_tokens":10000`), "{1000 10000 0 0} $0.034333"},
		"cached input is length too":   {long(`"prompt_tokens":1001,"cached_tokens":1,"completion_tokens":10000`), "{1000 10000 1 0} $0.052002"},
		"fast is priority at OpenAI": {
			billOf(planOf(Chat, `{"model":"long","service_tier":"fast"}`), `{"service_tier":"fast","usage":{"prompt_tokens":1000,"completion_tokens":0}}`), "{1000 0 0 0} $0.0017",
		},
		"only searches are billed, and a container once": {
			billOf(plan(Responses, searching), `{"output":[`+search+`,{"type":"web_search_call","action":{"type":"open_page"}},
				{"type":"web_search_call","status":"failed"},`+code+`,`+code+`],`+noTokens+`}`), free + "[1 1]",
		},
		"the provider's own count wins": {
			billOf(plan(Responses, searching), `{"output":[`+search+`],"tool_usage":{"web_search":{"num_requests":3}},`+noTokens+`}`), free + "[3 0]",
		},
		"also when it is lower": {
			billOf(plan(Messages, `"tools":[{"type":"web_search_20250305"}]`), `{"content":[{"type":"server_tool_use","name":"web_search"}],
				"usage":{"input_tokens":0,"output_tokens":0,"server_tool_use":{"web_search_requests":0}}}`), free + "[0]",
		},
		"a search that a stream shows twice, or only once": {
			billOf(plan(Responses, stream+","+searching), `{"type":"response.output_item.done","item":`+search+`}`, `{"type":"response.output_item.done","item":`+code+`}`,
				`{"type":"response.completed","response":{"output":[`+search+`],`+noTokens+`}}`), free + "[1 1]",
		},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q; want %q", name, test.got, test.want)
		}
	}
}

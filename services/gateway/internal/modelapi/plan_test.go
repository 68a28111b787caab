package modelapi_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

func TestTheHoldCoversWhatTheRequestCanCost(t *testing.T) {
	image := `{"type":"image","source":{"type":"base64","data":"` + strings.Repeat("A", 100_000) + `"}}`
	for _, test := range []struct {
		endpoint      *modelapi.Endpoint
		fields        string
		input, output int64
		hold          string
	}{
		{chat, ``, 15, 100, "101.875"},
		{chat, `"max_tokens":10`, 31, 10, "13.875"},
		{chat, `"max_tokens":10,"max_completion_tokens":20,"n":3`, 64, 20, "68"},
		{chat, `"service_tier":"priority"`, 41, 100, "210.25"},
		{chat, `"service_tier":"flex"`, 37, 100, "104.625"},
		{embeddings, `"input":["a","b"]`, 33, 0, "4.125"},
		{messages, `"cache_control":{"ttl":"1h"}`, 47, 100, "109.4"},
		{messages, `"context_management":{"edits":[{"type":"compact_20260112"}]}`, 79, 100, "219.75"},
		{messages, `"fallbacks":[{"model":"lesser"}]`, 51, 100, "116.885"},
		{messages, `"messages":[{"content":[{"type":"tool_result","content":[` + image + `]}]}]`, 8132, 100, "1116.5"},
		{messages, `"messages":[{"content":[{"type":"document","source":{"type":"url"}}]}]`, 200_000, 100, "25100"},
		{responses, `"previous_response_id":"r"`, 200_000, 100, "25100"},
		{responses, `"tools":[{"type":"web_search"}]`, 200_000, 100, "25100"},
	} {
		if p := plan(test.endpoint, test.fields); p.Obstacle != nil || p.InputTokens() != test.input || p.OutputTokens != test.output ||
			p.Hold().String() != test.hold {
			t.Errorf("%.80s: holds $%s for %d in and %d out (%v)", test.fields, p.Hold(), p.InputTokens(), p.OutputTokens, p.Obstacle)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for _, test := range []struct {
		endpoint     *modelapi.Endpoint
		fields, want string
	}{
		{responses, `"background":false,"top_k":1,"prompt":null`, ""},
		{responses, `"background":true`, "after the request has ended"},
		{responses, `"prompt":{"id":"p"}`, "stored prompt"},
		{chat, `"models":["dearer"]`, "the field models"},
		{chat, `"canary-7f":1,"client_metadata":{"a":1,"a":2},"temperature":1,"temperature":2`, ""},
		{chat, `"messages":[{"content":"half an emoji \ud83d, and ` + "\xff" + `","name":"a","name":"b"}],"seed":1e999`, ""},
		{chat, `"max_tokens":1,"max_tokens":100000`, "max_tokens twice"},
		{chat, `"Max_Tokens":100000`, "the field Max_Tokens"},
		{chat, `"N":100`, "another letter case"},
		{chat, `"stream":true,"stream_options":{"include_usage":true,"include_usage":false}`, "include_usage twice"},
		{chat, `"best_of":20`, "raise the output"},
		{chat, `"plugins":[{"id":"web"}]`, "run tools"},
		{chat, `"fallbacks":[{"model":"gpt"}]`, "another model"},
		{chat, `"Background":true`, "after the request has ended"},
		{chat, `"messages":[{"content":[{"type":"text","type":"input_audio"}]}]`, "audio"},
		{chat, `"messages":[{"content":[{"type":"input_audio","type":"text"}]}]`, "type twice"},
		{chat, `"modalities":["text","audio"]`, "other than text"},
		{chat, `"messages":[{"content":[{"type":"input_audio"}]}]`, "audio"},
		{chat, `"service_tier":"scale"`, "price_multipliers"},
		{chat, `"tools":[{"type":"function"},{"type":"custom"}],"web_search_options":{}`, ""},
		{responses, `"tools":[{"type":"shell"},{"type":"tool_search","execution":"client"},{"type":"computer_use_preview"}]`, ""},
		{responses, `"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, "register openai.shell"},
		{responses, `"tools":[{"type":"tool_search"}]`, "register openai.tool_search"},
		{responses, `"tools":[{"type":"file_search"}]`, "execution_type: hosted"},
		{responses, `"tools":[{"type":"function","Type":"code_interpreter"}]`, "another letter case"},
		{responses, `"tools":[{"type":"mcp","server_url":"https://canary.example"}]`, "MCP server"},
		{responses, `"tools":[{"type":"mcp","server_url":"https://wiki.example/mcp","connector_id":"connector_gmail"}]`,
			"both a connector_id"},
		{responses, `"tools":[{"type":"mcp","connector_id":"connector_gmail"}]`, "connector_gmail"},
		{responses, `"tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]`, "request's own tools"},
		{responses, `"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`, "request's own tools"},
		{responses, `"tools":[{"type":"image_generation","n":1e999}]`, "register openai.image_generation"},
		{messages, `"tools":[{"type":7}]`, "not written as"},
		{messages, `"tools":[{"name":"mine"},{"type":"bash_20250124"}],"messages":[{"content":[{"type":"tool_use","input":{"tools":[{"type":"x"}]}}]}]`, ""},
		{messages, `"tools":[{"type":"web_fetch_20250910"}]`, "register anthropic.web_fetch"},
		{messages, `"tools":[{"type":"advisor_20260301","model":"dearer"}]`, "another model"},
		{messages, `"mcp_servers":[{"url":"https://wiki.example/mcp"}],"tools":[{"type":"mcp_toolset"}]`, ""},
		{messages, `"mcp_servers":[{"url":"https://canary.example"}]`, "MCP server"},
		{messages, `"messages":[{"content":[{"type":"tool_addition","tool":{"definition":{"type":"web_search_20250305"}}}]}]`,
			"request's own tools"},
		{messages, `"fallbacks":"default"`, "default list"},
		{messages, `"fallbacks":[{"model":"elsewhere"}]`, "another provider"},
		{messages, `"fallbacks":[{"model":"lesser","max_tokens":101}]`, ""},
		{messages, `"thread":{"type":"continue"}`, "thread"},
	} {
		got := ""
		if obstacle := plan(test.endpoint, test.fields).Obstacle; obstacle != nil {
			got = obstacle.Message
		}
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "canary") {
			t.Errorf("%s: got %q; want %q", test.fields, got, test.want)
		}
	}
	for _, body := range []string{
		`{}`, `[]`, `{"model":"gpt","model":"x"}`, `{"model":"gpt","Model":"x"}`, `{"model":"gpt"} x`,
		`{"model":"gpt","n":0}`, `{"model":"gpt","max_tokens":"9"}`, `{"model":"gpt","stream":"yes"}`,
	} {
		if _, err := chat.Read([]byte(body), ""); err == nil {
			t.Errorf("%s is read", body)
		}
	}
}

func TestWhatTheProviderIsSent(t *testing.T) {
	const mine = `{"name":"mine","input_schema":{"z":1,"a":9007199254740993}}`
	for _, test := range []struct {
		endpoint     *modelapi.Endpoint
		fields, want string
	}{
		{chat, stream + `,"seed":9007199254740993`,
			`{"model":"gpt-up","stream":true,"seed":9007199254740993,"max_tokens":100,"stream_options":{"include_usage":true}}`},
		{chat, stream + `,"stream_options":{},"max_completion_tokens":5e3`,
			`{"model":"gpt-up","stream":true,"stream_options":{"include_usage":true},"max_completion_tokens":100}`},
		{chat, `"max_tokens":-1, "new" : [ "\ud83d", 1.0 ]`, `{"model":"gpt-up","max_tokens":100, "new" : [ "\ud83d", 1.0 ]}`},
		{chat, `"max_tokens":null`, `{"model":"gpt-up","max_tokens":100}`},
		{messages, `"max_tokens":0`, `{"model":"claude-up","max_tokens":0}`},
		{compact, `"input":"x"`, `{"model":"gpt-up","input":"x"}`},
		{responses, `"max_output_tokens":7,"tools":[{"type":"web_search"}]`,
			`{"model":"gpt-up","max_output_tokens":7,"tools":[{"type":"web_search"}],"max_tool_calls":5}`},
		{messages, `"tools":[` + mine + `,{"type":"web_search_20250305"}],"fallbacks":[{"model":"lesser"}]`,
			`{"model":"claude-up","tools":[` + mine + `,{"type":"web_search_20250305","max_uses":5}],"fallbacks":[{"model":"lesser-up","max_tokens":100}],"max_tokens":100}`},
	} {
		if got := string(plan(test.endpoint, test.fields).Body(0)); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
	for fields, want := range map[string]bool{``: false, `"tools":[]`: false, `"tools":[{"type":"function"}]`: true,
		`"tools":[{"type":"function"}],"tool_choice":"none"`: false} {
		if plan(chat, fields).WithTools != want {
			t.Errorf("%s: with tools is not %t", fields, want)
		}
	}
}

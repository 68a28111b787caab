package modelapi_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

const secret = api.SecretPrefix + "0canary0"

var endpoints = []*modelapi.Endpoint{chat, responses, embeddings, messages}

func FuzzARequestIsRefusedOrForwardedWithinItsHold(f *testing.F) {
	f.Add(uint8(0), `{"model":"gpt","messages":[{"role":"user","content":"hi"}],"stream":true,"n":2,"stream_options":{"a":1}}`)
	f.Add(uint8(0), `{"model":"gpt","max_tokens":5,"max_completion_tokens":null,"service_tier":"priority","web_search_options":{}}`)
	f.Add(uint8(0), `{"model":"gpt","max_tokens":1e999,"`+secret+`":1}`)
	f.Add(uint8(1), `{"model":"gpt","input":[{"type":"input_image"}],"tools":[{"type":"web_search"}],"max_tool_calls":3,"max_output_tokens":false}`)
	f.Add(uint8(2), `{"model":"gpt","input":["a",[1,2]]}`)
	f.Add(uint8(3), `{"model":"claude","max_tokens":9,"fallbacks":[{"model":"lesser","speed":"fast"}],"tools":[{"type":"web_search_20250305","name":"web_search","max_uses":2}]}`)
	f.Add(uint8(3), `{"model":"claude","system":[{"type":"text","text":"s","cache_control":{"ttl":"1h"}}],"mcp_servers":[{"name":"w","url":"https://wiki.example/mcp"}]}`)
	f.Fuzz(func(t *testing.T, choice uint8, body string) {
		endpoint := endpoints[int(choice)%len(endpoints)]
		request, err := endpoint.Read([]byte(body), "")
		if err != nil {
			if _, typed := errors.AsType[*api.Problem](err); !typed {
				t.Errorf("the refusal is %#v", err)
			}
			return
		}
		p := request.Plan(rules)
		if p.Obstacle != nil && strings.Contains(p.Obstacle.Message, secret) {
			t.Errorf("the log would get %q", p.Obstacle.Message)
		}
		if p.Target == nil || p.Obstacle != nil {
			return
		}
		forwarded := p.Body(0)
		var sent map[string]jsontext.Value
		if json.Unmarshal(forwarded, &sent, jsonv1.DefaultOptionsV1()) != nil || string(sent["model"]) != `"`+p.Target.UpstreamModel+`"` {
			t.Fatalf("it is forwarded as %s (%v)", forwarded, err)
		}
		count := func(name string) int64 {
			var number float64
			_ = json.Unmarshal(sent[name], &number) // one that is not there is 0
			return int64(number)
		}
		var output int64
		for _, name := range endpoint.OutputCaps {
			output = max(output, count(name))
		}
		minHold := p.Target.USDPerMillion.Cost(api.Usage{InputTokens: p.InputTokens(), OutputTokens: output * max(count("n"), 1)})
		if (output < 1 && endpoint != embeddings && !p.AsksForNoOutput()) || output > p.OutputTokens || p.InputTokens() < 1 ||
			p.Hold() < minHold {
			t.Errorf("%s holds $%s, for %d tokens in and %d out", forwarded, p.Hold(), p.InputTokens(), p.OutputTokens)
		}
		if endpoint == chat && string(sent["stream"]) == "true" && !bytes.Contains(sent["stream_options"], []byte(`"include_usage"`)) &&
			!strings.Contains(body, `\u`) {
			t.Errorf("%s would report no usage", forwarded)
		}
	})
}

func FuzzAnyResponseIsBilledAndNoneWithoutUsageIsFree(f *testing.F) {
	f.Add(uint8(0), false, `{"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}},"service_tier":"flex"}`)
	f.Add(uint8(0), true, `{"choices":[{}]}`+"\n"+`{"usage":{"prompt_tokens":9,"completion_tokens":-2}}`+"\n[DONE]")
	f.Add(uint8(1), true, `{"type":"response.completed","response":{"usage":{"input_tokens":1,"output_tokens":1},"output":[{"type":"web_search_call"}]}}`)
	f.Add(uint8(1), true, `{"type":"error","message":"overloaded"}`)
	f.Add(uint8(2), false, `{"usage":{"prompt_tokens":9}}`)
	f.Add(uint8(3), true, messageStart+"\n"+delta(`"output_tokens":5,"server_tool_use":{"web_search_requests":-1},"iterations":[{"input_tokens":20}]`)+"\n"+messageStop)
	tools := map[*modelapi.Endpoint]string{responses: `,"tools":[{"type":"web_search"}]`,
		messages: `,"tools":[{"type":"web_search_20250305","name":"web_search"}]`}
	f.Fuzz(func(t *testing.T, choice uint8, streamed bool, response string) {
		endpoint := endpoints[int(choice)%len(endpoints)]
		p := plan(endpoint, fmt.Sprintf(`"stream":%v`, streamed)+tools[endpoint])
		meter := p.Meter(protocols.All)
		if streamed {
			for event := range strings.SplitSeq(response, "\n") {
				meter.ReadEvent([]byte(event))
			}
		} else {
			meter.ReadBody(strings.NewReader(response))
		}
		bill := meter.Bill()
		used := bill.Usage
		counts := append([]int64{int64(bill.Cost), used.InputTokens, used.OutputTokens, used.CacheReadTokens, used.CacheWriteTokens},
			bill.Uses...)
		if slices.Min(counts) < 0 || (bill.Uses != nil && len(bill.Uses) != len(p.Hosted)) {
			t.Errorf("the bill is %+v", bill)
		}
		if reported := strings.Contains(strings.ToLower(response), "token") || strings.Contains(response, `\u`); !reported &&
			meter.Failure == "" && (!bill.Estimated || bill.Cost == 0) {
			t.Errorf("without a count, the bill is %+v", bill)
		}
	})
}

func FuzzUsageIsPricedExactlyOrAtTheHold(f *testing.F) {
	f.Add(int64(2600), int64(10), int64(2000), int64(400))
	f.Add(int64(1), int64(1), int64(2), int64(0))
	f.Add(int64(5), int64(1), int64(1<<63-1), int64(1<<63-1))
	f.Fuzz(func(t *testing.T, input, output, read, written int64) {
		for endpoint, usage := range map[*modelapi.Endpoint]string{
			chat: fmt.Sprintf(`"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}`,
				input+read+written, output, read, written),
			messages: fmt.Sprintf(`"input_tokens":%d,"output_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d`,
				input, output, read, written),
		} {
			p := plan(endpoint, "")
			meter := p.Meter(protocols.All)
			meter.ReadBody(strings.NewReader(`{"usage":{` + usage + `}}`))
			want := modelapi.Bill{Cost: p.Hold(), Estimated: true}
			if endpoint == chat && input < 0 {
				continue // the cache's tokens are then read as outside the input
			}
			reported := map[*modelapi.Endpoint]int64{chat: input + read + written, messages: input}[endpoint]
			if min(input, output, read, written) >= 0 && max(input, reported, output, read, written) <= api.MaxTokens {
				want = modelapi.Bill{Cost: api.USD(100*input+1000*output+10*read+125*written) * (api.Dollar / 1000)}
			}
			if got := meter.Bill(); got.Cost != want.Cost || got.Estimated != want.Estimated {
				t.Errorf("%s is billed %+v; want %+v", usage, got, want)
			}
		}
	})
}

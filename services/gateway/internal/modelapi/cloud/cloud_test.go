package cloud

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/smithy-go/eventstream"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/anthropic"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
)

func TestACallIsTranslatedForItsCloud(t *testing.T) {
	const (
		body    = `{"model":"m", "n":1.50,"stream":true,"anthropic_version":"x"}`
		vertex  = "https://v.example/v1/projects/p/locations/global"
		claude  = vertex + "/publishers/anthropic/models/"
		runtime = "https://bedrock-runtime.us-east-1.amazonaws.com"
		mantle  = "https://bedrock-mantle.us-east-1.api.aws/anthropic"
		invoked = ` {"anthropic_beta":["a","b"],"anthropic_version":"bedrock-2023-05-31","n":1.50}`
	)
	for _, test := range []struct {
		cloud                  policy.Cloud
		base, name, path, want string
	}{
		{policy.Vertex, vertex + "/", "c@1", "/messages", claude + `c@1:streamRawPredict {"anthropic_version":"vertex-2023-10-16","n":1.50,"stream":true}`},
		{policy.Vertex, vertex, "../../x?", "/messages", claude + "..%2F..%2Fx%3F:streamRawPredict "},
		{policy.Vertex, vertex, "c", "/messages/count_tokens", claude + `count-tokens:rawPredict {"anthropic_version":"vertex-2023-10-16","model":"m",`},
		{policy.Vertex, vertex, "g", "/chat/completions", vertex + "/endpoints/openapi/chat/completions?beta=true " + body},
		{policy.Vertex, vertex + "/endpoints/7", "g", "/chat/completions", vertex + "/endpoints/7/chat/completions?"},
		{policy.Bedrock, runtime + "/anthropic", "c", "/messages", runtime + "/anthropic/v1/messages?beta=true " + body},
		{policy.Bedrock, runtime + "/anthropic/v1", "c", "/messages/count_tokens", ErrNotServed.Error()},
		{policy.Bedrock, mantle, "c", "/messages/count_tokens", mantle + "/v1/messages/count_tokens?"},
		{policy.Bedrock, runtime, "arn:p/1", "/messages", runtime + "/model/arn:p%2F1/invoke-with-response-stream" + invoked},
		{policy.Bedrock, runtime, "..", "/messages", runtime + "/model/%252E%252E/invoke"},
		{policy.Azure, "https://a.example/anthropic", "c", "/messages", "https://a.example/anthropic/v1/messages?beta=true " + body},
	} {
		call := Call{
			Provider: anthropic.Protocol{}, Model: &policy.Model{API: policy.Anthropic, Cloud: test.cloud, BaseURL: test.base, UpstreamModel: test.name},
			Path: test.path, Query: url.Values{"beta": {"true"}}, Header: http.Header{betaHeader: {"a, b"}}, Body: []byte(body), IsStream: true,
		}
		if !strings.HasPrefix(test.path, "/messages") {
			call.Provider, call.Model.API = openai.Provider{}, policy.OpenAI
		}
		address, sent, err := Translate(call)
		got := address + " " + string(sent)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestOnlyRejectedBetaFlagsAreLeftOut(t *testing.T) {
	const all = "effort-2025-11-24,new-2026-01-05,new-2026-01-05-b"
	const named, unnamed = "Unexpected value(s) `new-2026-01-05` for the `anthropic-beta` header.", `{"message":"invalid beta flag"}`
	for _, test := range []struct {
		errors []string
		want   string
	}{
		{[]string{named}, "effort-2025-11-24,new-2026-01-05-b"},
		{[]string{named, named}, "effort-2025-11-24,new-2026-01-05-b"},
		{[]string{unnamed}, "effort-2025-11-24"},
		{[]string{unnamed, unnamed}, ""},
		{[]string{"`new-2026-01-05` needs thinking"}, all},
	} {
		header := http.Header{betaHeader: {all}}
		var omitted Omitted
		for _, body := range test.errors {
			omitted = omitted.After(BetaFlags(header), http.StatusBadRequest, []byte(body))
		}
		omitted.RemoveFrom(header)
		if got := header.Get(betaHeader); got != test.want {
			t.Errorf("after %q: got %q; want %q", test.errors, got, test.want)
		}
	}
}

func TestACloudsErrorsGetTheProvidersShape(t *testing.T) {
	const google = `{"error":{"code":429,"message":"slow","status":"RESOURCE_EXHAUSTED"}}`
	for _, test := range []struct {
		provider   modelapi.Provider
		body, want string
	}{
		{anthropic.Protocol{}, `{"message":"slow"}`, `{"error":{"code":"provider_error","message":"slow","type":"rate_limit_error"},"type":"error"}`},
		{anthropic.Protocol{}, google, `{"error":{"code":"RESOURCE_EXHAUSTED","message":"slow","type":"rate_limit_error"},"type":"error"}`},
		{openai.Provider{}, "[" + google + "]\n", `{"error":{"code":"RESOURCE_EXHAUSTED","message":"slow","param":null,"type":"rate_limit_error"}}`},
		{openai.Provider{}, `{"error":{"code":"content_filter","message":"no","innererror":{}}}`, ""},
		{anthropic.Protocol{}, `{"type":"error","error":{"type":"overloaded_error","message":"slow"}}`, ""},
		{anthropic.Protocol{}, `<html>`, ""},
		{anthropic.Protocol{}, `[]`, ""},
	} {
		if test.want == "" {
			test.want = test.body
		}
		if got := string(ErrorBody(test.provider, http.StatusTooManyRequests, []byte(test.body))); got != test.want {
			t.Errorf("got %s; want %s", got, test.want)
		}
	}
}

func TestBedrocksFramesBecomeEvents(t *testing.T) {
	frame := func(messageType, name, value, payload string) string {
		var encoded bytes.Buffer
		message := eventstream.Message{Payload: []byte(payload)}
		message.Headers.Set(":message-type", eventstream.StringValue(messageType))
		message.Headers.Set(name, eventstream.StringValue(value))
		if err := eventstream.NewEncoder().Encode(&encoded, message); err != nil {
			t.Fatal(err)
		}
		return encoded.String()
	}
	chunk := func(event string) string {
		return frame("event", ":event-type", "chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`","p":"abc"}`)
	}
	ping := chunk("{\n\"type\": \"ping\"}")
	const event = "event: ping\ndata: {\"type\":\"ping\"}\n\n"
	for frames, want := range map[string]string{
		ping + frame("event", ":event-type", "other", "") + ping: event + event + "<nil>",
		frame("exception", ":exception-type", "throttlingException", `{"Message":"slow"}`): "event: error\n" +
			`data: {"error":{"message":"slow","type":"rate_limit_error"},"type":"error"}` + "\n\n<nil>",
		ping + ping[:2]:                        event + "unexpected EOF",
		ping + ping[:len(ping)-4]:              event + "unexpected EOF",
		strings.Replace(ping, "abc", "abd", 1): "message checksum mismatch",
		"\x7f\xff\xff\xff":                     "a frame of the stream is too large",
		chunk(`{"type":"a\nb"}`):               "an event of the stream is malformed",
	} {
		events, err := io.ReadAll(ServerSentEvents(strings.NewReader(frames)))
		if got := string(events) + fmt.Sprint(err); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

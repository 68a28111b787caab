package mcpproxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
)

func TestCallResponse(t *testing.T) {
	mcpTool := &policy.ToolRules{Tool: &policy.Tool{ExecutionType: policy.MCP}}
	apiTool := &policy.ToolRules{Tool: &policy.Tool{ExecutionType: policy.InternalAPI}}
	denied := callResult{Decision: api.Decision{Decision: api.Deny, Reason: api.ReasonFrozen, Message: "A detail of the policy."}}
	ran := func(outcome api.Outcome, result string) callResult {
		return callResult{Decision: api.Decision{Decision: api.Allow, Outcome: outcome, ToolStatus: 204, Result: []byte(result)}}
	}
	edited := ran(api.OutcomeSuccess, `{"content":[],"extra":1}`)
	edited.Arguments = []byte(`{"n":1}`)
	lost := callResult{Decision: api.Decision{Decision: api.Deny, Reason: api.ReasonOutcomeUnknown, Message: outcomeUnknown}}
	const tool, prompt, resource = policy.OffersTool, policy.OffersPrompt, policy.OffersResources

	for _, test := range []struct {
		name   string
		offer  policy.Offer
		tool   *policy.ToolRules
		result callResult
		// want lists parts of the response, and unwanted is a text that it must not have.
		want     []string
		unwanted string
	}{
		{"a hidden tool", tool, nil, denied, []string{"error -32602: unknown tool"}, "detail"},
		{"a hidden prompt", prompt, nil, denied, []string{"error -32602: unknown prompt"}, "detail"},
		{"a hidden resource", resource, nil, denied, []string{`error -32602: Resource not found {"uri":"name"}`}, "detail"},
		{"a denied tool", tool, mcpTool, denied, []string{`"isError":true`, "Remit denied", api.DecisionMeta}, "structuredContent"},
		{"a denied prompt", prompt, mcpTool, denied, []string{"error -31000: Remit denied", `"decision":"deny"`}, "isError"},
		{"a lost call", tool, mcpTool, lost, []string{`"isError":true`, "may have run"}, "has not run"},
		{"a server's error", tool, mcpTool, callResult{rpcError: &jsonrpc.Error{Code: 7, Message: "no"}}, []string{"error 7: no"}, "Remit"},
		{"a server's result", tool, mcpTool, ran(api.OutcomeSuccess, `{"b":1.0, "a":2}`), []string{`{"b":1.0, "a":2}`}, "Remit"},
		{"changed arguments", tool, mcpTool, edited, []string{`The call ran with {\"n\":1}`, `"extra":1`}, "isError"},
		{"a prompt with changed arguments", prompt, mcpTool, edited, []string{`"extra":1`}, "Remit"},
		{"an API's object", tool, apiTool, ran(api.OutcomeSuccess, `{"a":1}`), []string{`"structuredContent":{"a":1}`}, `"isError":true`},
		{"an API's text", tool, apiTool, ran(api.OutcomeSuccess, `"done"`), []string{`"text":"done"`}, "structuredContent"},
		{"an API's empty body", tool, apiTool, ran(api.OutcomeSuccess, `""`), []string{"answered 204, with no content"}, `"text":""`},
		{"an API's error", tool, apiTool, ran(api.OutcomeError, `{"a":1}`), []string{`"isError":true`}, "structuredContent"},
	} {
		got := describeResponse(callResponse(test.offer, "name", test.tool, &test.result))
		lacksPart := slices.ContainsFunc(test.want, func(part string) bool { return !strings.Contains(got, part) })
		if lacksPart || strings.Contains(got, test.unwanted) {
			t.Errorf("%s: got %s", test.name, got)
		}
	}
}

func TestProblemResponse(t *testing.T) {
	for _, test := range []struct {
		method string
		code   api.Code
		want   string
	}{
		{mcpserver.CallTool, api.CodeUnavailable, "this call has not run: why"},
		{mcpserver.GetPrompt, api.CodeTooLarge, "error -32602: why"},
		{mcpserver.GetPrompt, api.CodeOverloaded, "error -32603: why"},
	} {
		if got := describeResponse(problemResponse(test.method, test.code.Problemf("why"))); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func describeResponse(response json.RawMessage, err error) string {
	if rpcError, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Sprintf("error %d: %s %s", rpcError.Code, rpcError.Message, rpcError.Data)
	}
	return string(testbed.Must(response, err))
}

package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// malformedResult has a lone surrogate, invalid UTF-8, duplicate names, huge numbers and an unknown member.
const malformedResult = `{"content":[{"type":"text","text":"cut \ud83d, caf` + "\xe9" + `"}],"isError":true,"isError":false,` +
	`"structuredContent":{"a":1,"a":1e999,"b":123456789012345678901234567890},"future":"\u00e9","_meta":{"k":"\udc00","n":1e999}}`

// repairedResult has the parts of malformedResult as a client receives them.
var repairedResult = []string{
	"cut \uFFFD, caf\uFFFD", `"isError":false`, `{"a":1e999,"b":123456789012345678901234567890}`,
	`"future":"\u00e9"`, "\"k\":\"\uFFFD\"", `"n":1e999`,
}

// malformedMeta is metadata with the same defects, which a client might send with a call.
const malformedMeta = `"title":"cut \ud83d","bytes":"` + "\xff" + `","a":1,"a":1e999`

func startWithMalformedResult(t *testing.T, env ...string) *testkit.MCPFixture {
	f := testkit.StartMCP(t, env...)
	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) {
		if token := call.Params.Meta["progressToken"]; token != nil {
			fakes.Stream(w,
				fmt.Sprintf(
					`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":"half \ud83d"}}`, token))
		}
		call.Reply(w, malformedResult)
	})
	return f
}

func callMessage(id int, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"files__read",%s}}`, id, params)
}

func TestMalformedJSONThatIsNotJudgedPassesBothWays(t *testing.T) {
	f := startWithMalformedResult(t)
	answer := f.Call("files__read", "{}")
	testkit.Contains(t, answer, append(repairedResult, "half \uFFFD")...)
	testkit.Equal(t, "readings of isError", strings.Count(answer, "isError"), 1)
	_, answer = f.Send(f.Agent.Secret, "POST /v1/calls", `{"intent_id":"i","run_id":"r","tool":"files.read"}`)
	testkit.Contains(t, answer, "cut \uFFFD", `"outcome":"success"`, "1e999")

	for _, meta := range []string{malformedMeta, `"a":1e999`} {
		_, answer = f.Send(f.Agent.Secret, "POST /mcp",
			"\uFEFF"+callMessage(1, `"arguments":{"n":1.50,"s":"\u00e9"},"extra":1,"_meta":{`+meta+`}`), testkit.MCPHeaders()...)
		testkit.Contains(t, answer, repairedResult...)
	}
	testkit.Equal(t, "the arguments", string(f.Upstream.Received("tools/call")[2].Params.Arguments), `{"n":1.50,"s":"\u00e9"}`)
	for _, params := range []string{
		`"arguments":{"s":"\ud83d"}`, `"arguments":{},"arguments":{"n":0}`, `"arguments":{}},"params":{"name":"files__delete"`,
	} {
		_, answer = f.Send(f.Agent.Secret, "POST /mcp", callMessage(7, params), testkit.MCPHeaders()...)
		testkit.Contains(t, answer, "no key twice", `"id":7`)
	}
	testkit.Contains(t, f.Call("files__read", `{"n":1e999}`), "too large for a double")

	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) {
		call.Reply(w, `{"content":[],"isError":1,"_meta":[]}`)
	})
	testkit.Contains(t, f.Call("files__read", "{}"), `"isError":1`)
	testkit.Equal(t, "outcomes",
		f.SQL("SELECT outcome, count() FROM remit.tool_calls WHERE decision = 'allow' GROUP BY 1 ORDER BY 2"), "error,1 success,4")
}

func TestAClientIsAnsweredInAFormThatItAccepts(t *testing.T) {
	f := startWithMalformedResult(t, testkit.NoEngine)
	for accept, want := range map[string]string{
		"": "text/event-stream", "Text/Event-Stream": "text/event-stream", "application/json": "application/json",
	} {
		response, answer := f.Send(f.Agent.Secret, "POST /mcp", callMessage(1, `"_meta":{"progressToken":1}`),
			"Accept", accept, "Content-Type", "Application/JSON; charset=utf-8")
		testkit.Equal(t, "the media type for "+accept, response.Header.Get("Content-Type"), want)
		testkit.Contains(t, answer, repairedResult...)
		if want == "application/json" {
			testkit.Equal(t, "the id", testkit.Decode[struct{ ID int }](answer).ID, 1)
		}
	}
}

func TestTheStdioBridgeSurvivesMalformedInput(t *testing.T) {
	f := startWithMalformedResult(t, testkit.NoEngine)
	bridge := exec.CommandContext(t.Context(), testkit.ServerBinary, "mcp", "stdio")
	bridge.Env = harness.Environment("REMIT_URL="+f.URL, "REMIT_KEY="+f.Agent.Secret)
	input := testbed.Must(bridge.StdinPipe())
	output := bufio.NewReader(testbed.Must(bridge.StdoutPipe()))
	testbed.Check(t, bridge.Start())
	exchange := func(lines string) string {
		testbed.Must(io.WriteString(input, lines+"\r\n"))
		return testbed.Must(output.ReadString('\n'))
	}
	testkit.Contains(t,
		exchange("\uFEFF"+
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"\ud83d"}}}`), "serverInfo")
	testkit.Contains(t, exchange(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n\nhello"), "-32700", `"id":null`)
	testkit.Contains(t, exchange(callMessage(2, `"name":"files__write"`)), "no key twice", `"id":2`)
	testkit.Contains(t, exchange(callMessage(3, `"_meta":{`+malformedMeta+`}`)), repairedResult...)
	testbed.Check(t, input.Close())
	testkit.Equal(t, "how it ended", bridge.Wait(), nil)
}

func TestAnAPIsMalformedResponseReachesTheClient(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	answers := []struct{ media, body, want string }{
		{"application/json", "\uFEFF" + `{"a":0,"a":"cut \ud83d","n":1e999}`, "\"structuredContent\":{\"a\":\"cut \uFFFD\",\"n\":1e999}"},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", `"text":"café"`},
		{"text/plain; charset=ISO-8859-1", "café", `"text":"café"`},
		{"text/plain", "caf\xe9", "\"text\":\"caf\uFFFD\""},
		{"text/plain", "", "The tool answered 200, with no content."},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[testkit.Decode[struct{ N int }](string(testbed.Must(io.ReadAll(r.Body)))).N]
		w.Header().Set("Content-Type", answer.media)
		fmt.Fprint(w, answer.body)
	}))
	defer server.Close()
	f.AppendPolicy(`  - {<<: *plain, tool_id: crm, execution_type: internal_api, server_url: "` + server.URL + `"}`)
	for n, answer := range answers {
		testkit.Contains(t, f.Call("crm", fmt.Sprintf(`{"n":%d}`, n)), answer.want)
	}
}

func TestAMalformedDefinitionIsPinnedAsClientsSeeIt(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine, "REMIT_MCP_RECHECK=1ms")
	testkit.Equal(t, "a plain definition's hash", f.ReviewTool("read").SchemaHash,
		"sha256:24aedefd5c2acc3faf5ac08cc42896d4b6fb3685ac82fd4c73e70f1d0d9f65f5")
	redefine(f, `"Does it"`, `"Hidden","description":"Cut \ud83d"`)
	malformed := f.ReviewTool("read")
	f.EditPolicy("sha256:24aedefd5c2acc3faf5ac08cc42896d4b6fb3685ac82fd4c73e70f1d0d9f65f5", malformed.SchemaHash)
	listed := f.CallMCP(f.Agent, "tools/list", "", "")
	testkit.Contains(t, listed, "Cut \uFFFD")
	testkit.Equal(t, "the overridden description is shown", strings.Contains(listed+string(malformed.Definition), "Hidden"), false)
	testkit.Contains(t, f.Call("files__read", "{}"), `"text":"{}"`)
	redefine(f, `"Does it"`, `"Cut \ud83d","description":"Hidden"`)
	testkit.Equal(t, "with the two swapped", f.ReviewTool("read").Status, api.PinChanged)
}

func TestOneMalformedToolDoesNotBreakTheList(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and the MCP packages")
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine)
	long := strings.Repeat("long_", 14) + "name"
	f.Upstream.Change(func(s *fakes.MCPScript) {
		s.Tools = []string{
			`{"name":"bare","description":null,"outputSchema":null,"annotations":{"title":null,"readOnlyHint":"yes"},"icons":null}`,
			`{"name":"php","inputSchema":{"properties":[],"required":null},"annotations":[],"outputSchema":{"type":"array"}}`,
			`{"name":"choice","inputSchema":{"anyOf":[{"properties":{"a":true}},{"properties":{"b":{}}}]}}`,
			`{"name":"` + long + `","inputSchema":{"type":"object","properties":{"ids[]":true}}}`,
			`7`,
		}
		s.Respond = func(w http.ResponseWriter, call fakes.MCPRequest) {
			call.Reply(w, `{"structuredContent":["`+call.Params.Name+`"]}`)
		}
	})
	f.Register("url: " + f.Upstream.URL)
	for _, name := range []string{"bare", "php", "choice", long} {
		f.Pin(name, "")
	}
	testkit.Equal(t, "what the client printed", f.RunProgram("node", "e2e/mcp/testdata/listing.js"), `11 type,properties  ["bare"]
10 type,properties  ["php"]
13 type,properties,description a,b ["choice"]
52 type,properties ids[] ["`+long+`"]
`)
	testkit.Contains(t, f.CallMCP(f.Agent, "tools/list", "", ""), `"inputSchema":{"anyOf":`, `"outputSchema":{"type":"array"}`)
	testkit.Contains(t, f.Call("files__"+long, "{}"), `"structuredContent":["long_`)
	testkit.Contains(t, f.CLI("mcp", "review", "files"), `has the argument "ids[]"`)
}

package e2e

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
)

// oddResult has a lone surrogate, invalid UTF-8, names twice, huge numbers and an unknown member. repairedResult is its parts as they arrive.
const oddResult = `{"content":[{"type":"text","text":"cut \ud83d, caf` + "\xe9" + `"}],"isError":true,"isError":false,` +
	`"structuredContent":{"a":1,"a":1e999,"b":123456789012345678901234567890},"future":"\u00e9","_meta":{"k":"\udc00","n":1e999}}`

var repairedResult = []string{
	"cut \uFFFD, caf\uFFFD", `"isError":false`, `{"a":1e999,"b":123456789012345678901234567890}`, `"future":"\u00e9"`, "\"k\":\"\uFFFD\"", `"n":1e999`,
}

// oddMeta is what a client might send beside a call.
const oddMeta = `"title":"cut \ud83d","bytes":"` + "\xff" + `","a":1,"a":1e999`

func startOddDepot(t *testing.T, env ...string) *depot {
	d := startDepot(t, env...)
	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) {
		if token := call.Params.Meta["progressToken"]; token != nil {
			fakes.Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":"half \ud83d"}}`, token))
		}
		call.Reply(w, oddResult)
	})
	return d
}

func callMessage(id int, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"files__read",%s}}`, id, params)
}

func TestOddJSONThatIsNotJudgedPassesBothWays(t *testing.T) {
	d := startOddDepot(t)
	answer := d.call("files__read", "{}")
	contains(t, answer, append(repairedResult, "half \uFFFD")...)
	equal(t, "readings of isError", strings.Count(answer, "isError"), 1)
	_, answer = d.send(d.agent.Secret, "POST /v1/calls", `{"intent_id":"i","run_id":"r","tool":"files.read"}`)
	contains(t, answer, "cut \uFFFD", `"outcome":"success"`, "1e999")

	for _, meta := range []string{oddMeta, `"a":1e999`} {
		_, answer = d.send(d.agent.Secret, "POST /mcp", "\uFEFF"+callMessage(1, `"arguments":{"n":1.50,"s":"\u00e9"},"extra":1,"_meta":{`+meta+`}`), mcpHeaders()...)
		contains(t, answer, repairedResult...)
	}
	equal(t, "the arguments", string(d.files.Taken("tools/call")[2].Params.Arguments), `{"n":1.50,"s":"\u00e9"}`)
	for _, params := range []string{`"arguments":{"s":"\ud83d"}`, `"arguments":{},"arguments":{"n":0}`, `"arguments":{}},"params":{"name":"files__delete"`} {
		_, answer = d.send(d.agent.Secret, "POST /mcp", callMessage(7, params), mcpHeaders()...)
		contains(t, answer, "no key twice", `"id":7`)
	}
	contains(t, d.call("files__read", `{"n":1e999}`), "too large for a double")

	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) {
		call.Reply(w, `{"content":[],"isError":1,"_meta":[]}`)
	})
	contains(t, d.call("files__read", "{}"), `"isError":1`)
	equal(t, "outcomes", d.sql("SELECT outcome, count() FROM remit.tool_calls WHERE decision = 'allow' GROUP BY 1 ORDER BY 2"), "error,1 success,4")
}

func TestAClientIsAnsweredInAFormThatItAccepts(t *testing.T) {
	d := startOddDepot(t, noEngine)
	for accept, want := range map[string]string{"": "text/event-stream", "Text/Event-Stream": "text/event-stream", "application/json": "application/json"} {
		response, answer := d.send(d.agent.Secret, "POST /mcp", callMessage(1, `"_meta":{"progressToken":1}`), "Accept", accept, "Content-Type", "Application/JSON; charset=utf-8")
		equal(t, "the media type for "+accept, response.Header.Get("Content-Type"), want)
		contains(t, answer, repairedResult...)
		if want == "application/json" {
			equal(t, "the id", decode[struct{ ID int }](answer).ID, 1)
		}
	}
}

func TestTheStdioBridgeOutlivesOddInput(t *testing.T) {
	d := startOddDepot(t, noEngine)
	bridge := exec.CommandContext(t.Context(), serverBinary, "mcp", "stdio")
	bridge.Env = harness.Environment("REMIT_URL="+d.URL, "REMIT_KEY="+d.agent.Secret)
	input, output := must(bridge.StdinPipe()), bufio.NewReader(must(bridge.StdoutPipe()))
	must(0, bridge.Start())
	exchange := func(lines string) string {
		must(io.WriteString(input, lines+"\r\n"))
		return must(output.ReadString('\n'))
	}
	contains(t, exchange("\uFEFF"+`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"\ud83d"}}}`), "serverInfo")
	contains(t, exchange(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n\nhello"), "-32700", `"id":null`)
	contains(t, exchange(callMessage(2, `"name":"files__write"`)), "no key twice", `"id":2`)
	contains(t, exchange(callMessage(3, `"_meta":{`+oddMeta+`}`)), repairedResult...)
	must(0, input.Close())
	equal(t, "how it ended", bridge.Wait(), nil)
}

func TestAnAPIsOddAnswerReachesTheClient(t *testing.T) {
	d := startDepot(t, noEngine)
	answers := []struct{ media, body, want string }{
		{"application/json", "\uFEFF" + `{"a":0,"a":"cut \ud83d","n":1e999}`, "\"structuredContent\":{\"a\":\"cut \uFFFD\",\"n\":1e999}"},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", `"text":"café"`},
		{"text/plain; charset=ISO-8859-1", "café", `"text":"café"`},
		{"text/plain", "caf\xe9", "\"text\":\"caf\uFFFD\""},
		{"text/plain", "", "The tool answered 200, with no content."},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[decode[struct{ N int }](string(must(io.ReadAll(r.Body)))).N]
		w.Header().Set("Content-Type", answer.media)
		fmt.Fprint(w, answer.body)
	}))
	defer server.Close()
	d.add(`  - {<<: *plain, tool_id: crm, execution_type: internal_api, server_url: "` + server.URL + `"}`)
	for n, answer := range answers {
		contains(t, d.call("crm", fmt.Sprintf(`{"n":%d}`, n)), answer.want)
	}
}

func TestAnOddDefinitionIsPinnedAsClientsSeeIt(t *testing.T) {
	d := startDepot(t, noEngine, "REMIT_MCP_RECHECK=1ms")
	equal(t, "a plain definition's hash", d.reviewed("read").SchemaHash, "sha256:24aedefd5c2acc3faf5ac08cc42896d4b6fb3685ac82fd4c73e70f1d0d9f65f5")
	d.redefine(`"Does it"`, `"Hidden","description":"Cut \ud83d"`)
	odd := d.reviewed("read")
	d.edit("sha256:24aedefd5c2acc3faf5ac08cc42896d4b6fb3685ac82fd4c73e70f1d0d9f65f5", odd.SchemaHash)
	listed := d.rpc(d.agent, "tools/list", "", "")
	contains(t, listed, "Cut \uFFFD")
	equal(t, "the overridden description is shown", strings.Contains(listed+string(odd.Definition), "Hidden"), false)
	contains(t, d.call("files__read", "{}"), `"text":"{}"`)
	d.redefine(`"Does it"`, `"Cut \ud83d","description":"Hidden"`)
	equal(t, "with the two swapped", d.reviewed("read").Status, api.PinChanged)
}

func TestOneUntidyToolDoesNotSpoilTheList(t *testing.T) {
	d := openDepot(t, noEngine)
	long := strings.Repeat("long_", 14) + "name"
	d.files.Change(func(s *fakes.MCPScript) {
		s.Tools = []string{
			`{"name":"bare","description":null,"outputSchema":null,"annotations":{"title":null,"readOnlyHint":"yes"},"icons":null}`,
			`{"name":"php","inputSchema":{"properties":[],"required":null},"annotations":[],"outputSchema":{"type":"array"}}`,
			`{"name":"choice","inputSchema":{"anyOf":[{"properties":{"a":true}},{"properties":{"b":{}}}]}}`,
			`{"name":"` + long + `","inputSchema":{"type":"object","properties":{"ids[]":true}}}`,
			`7`,
		}
		s.Answer = func(w http.ResponseWriter, call fakes.MCPRequest) {
			call.Reply(w, `{"structuredContent":["`+call.Params.Name+`"]}`)
		}
	})
	d.register("url: " + d.files.URL)
	for _, name := range []string{"bare", "php", "choice", long} {
		d.pin(name, "")
	}
	equal(t, "what the client printed", d.run("node", "e2e/testdata/listing.js"), `11 type,properties  ["bare"]
10 type,properties  ["php"]
13 type,properties,description a,b ["choice"]
52 type,properties ids[] ["`+long+`"]
`)
	contains(t, d.rpc(d.agent, "tools/list", "", ""), `"inputSchema":{"anyOf":`, `"outputSchema":{"type":"array"}`)
	contains(t, d.call("files__"+long, "{}"), `"structuredContent":["long_`)
	contains(t, d.cli("mcp", "review", "files"), `has the argument "ids[]"`)
}

package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const ticketsKey = "tickets-key-1234"

// ticketsAPI serves testdata/tickets.yaml with kin-openapi's router and validator. It answers with the operation's id.
type ticketsAPI struct {
	url      string
	requests atomic.Int32
	// expected has the value that kin-openapi must decode for each parameter, and for the body under "body".
	expected atomic.Pointer[map[string]any]
	permit   atomic.Pointer[string]
}

func startTickets(t *testing.T) *ticketsAPI {
	tickets := new(ticketsAPI)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tickets.requests.Add(1)
		tickets.permit.Store(new(r.Header.Get(api.PermitHeader)))
		testkit.Equal(t, "the credential", r.Header.Get("X-API-Key")+r.Header.Get("Authorization"), ticketsKey)
		switch r.URL.Path {
		case "/v1/tickets/break":
			panic(http.ErrAbortHandler)
		case "/v1/tickets/echo":
			http.Error(w, r.Header.Get("X-API-Key"), http.StatusForbidden)
		case "/v1/tickets/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/v1/tickets/export":
			_, _ = io.WriteString(w, "%PDF-\xff")
		default:
			_, _ = io.WriteString(w, tickets.validate(r))
		}
	}))
	t.Cleanup(server.Close)
	tickets.url = server.URL
	return tickets
}

// validate returns the id of the request's operation, or else what is wrong with it. The validator does not return what it
// has decoded, so each schema is first narrowed to the one value that is expected.
func (a *ticketsAPI) validate(r *http.Request) string {
	spec := testbed.Must(openapi3.NewLoader().LoadFromFile("testdata/tickets.yaml"))
	route, inPath, err := testbed.Must(gorillamux.NewRouter(spec)).FindRoute(r)
	if err != nil {
		return err.Error()
	}
	for name, escaped := range inPath {
		inPath[name] = testbed.Must(url.PathUnescape(escaped))
	}
	expected := *a.expected.Load()
	narrow := func(schema *openapi3.SchemaRef, name string) *openapi3.SchemaRef {
		narrowed := *schema.Value
		narrowed.Enum = []any{expected[name]}
		return narrowed.NewRef()
	}
	for _, listed := range append(route.PathItem.Parameters, route.Operation.Parameters...) {
		parameter := listed.Value
		parameter.Required = expected[parameter.Name] != nil
		if parameter.Schema != nil {
			parameter.Schema = narrow(parameter.Schema, parameter.Name)
		}
		for _, media := range parameter.Content {
			media.Schema = narrow(media.Schema, parameter.Name)
		}
	}
	if body := route.Operation.RequestBody; body != nil {
		for _, media := range body.Value.Content {
			media.Schema = narrow(media.Schema, "body")
		}
	}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	input := &openapi3filter.RequestValidationInput{Request: r, PathParams: inPath, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(r.Context(), input); err != nil {
		return err.Error()
	}
	return route.Operation.OperationID
}

func (a *ticketsAPI) expect(values string) {
	a.expected.Store(new(testkit.Decode[map[string]any](values)))
}

func TestAnImportedAPIIsCalledByItsMethodsAndPaths(t *testing.T) {
	t.Parallel()
	tickets := startTickets(t)
	s := testkit.NewServer(t, testkit.NoEngine, "REMIT_SECRET_TICKETS="+ticketsKey)
	s.Restart()
	const before = "# Our policy.\nversion: 1\ntenants: [{tenant_id: acme}] # one so far\n"
	s.Apply(before)
	file := testkit.TempFile(t, before)
	read := func() string { return string(testbed.Must(os.ReadFile(file))) }
	spec := testbed.Must(filepath.Abs("testdata/tickets.yaml"))

	testkit.Contains(t, s.CLIError("tools", "import", spec, "-f", file), "--base-url")
	command := []string{"tools", "import", spec, "-f", file, "--base-url", tickets.url, "--owner", "support", "--approver", "ann"}
	testkit.Contains(t, s.CLI(append(command, "--dry-run")...), "tickets.get_ticket")
	testkit.Equal(t, "the file after a dry run", read(), before)
	testkit.Contains(t, s.CLI(command...), "POST /attachments", "it uploads a file", "set REMIT_SECRET_TICKETS to", "are in force")
	testkit.Contains(t, read(), before)

	agent := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"tool:tickets.*"}})
	invoke := func(id, tool, arguments string) *api.Decision {
		intent := fmt.Sprintf(`{"intent_id":%q,"run_id":"r","tool":"tickets.%s","arguments":%s}`, id, tool, arguments)
		_, body := s.Send(agent.Secret, "POST /v1/calls", intent)
		return new(testkit.Decode[api.Decision](body))
	}
	calls := 0
	call := func(tool, arguments, want string) {
		t.Helper()
		calls++
		answer := invoke(fmt.Sprint(calls), tool, arguments)
		testkit.Equal(t, arguments, fmt.Sprintf("%s,%s,%s,%s", answer.Decision, answer.Reason, answer.Outcome, answer.Result), want)
	}

	for _, test := range [][3]string{
		{"list_tickets", `{"q":"a&b=c+d é#%","limit":5,"tag":["a,b","c"],"ids":[1,2],"words":["a","b"],"teams":["a b","c"],` +
			`"filter":{"state":"a&b","age":3},"near":{"state":"x"},"X-Regions":["eu","us"]}`, "listTickets"},
		{"get_ticket", `{"id":"a?b#c d"}`, "getTicket"},
		{"get_board", `{"labels":["a","b"],"cells":[1,2]}`, "getBoard"},
	} {
		tickets.expect(test[1])
		call(test[0], test[1], `allow,,success,"`+test[2]+`"`)
	}
	tickets.expect(`{"id":"7"}`)
	testkit.Contains(t, s.CallMCP(agent, "tools/call", "tickets__get_ticket", `"name":"tickets__get_ticket","arguments":{"id":"7"}`),
		`"text":"getTicket"`)
	testbed.Must(client.NewVerifier(s.URL).Verify(t.Context(), *tickets.permit.Load(), "tickets.get_ticket", []byte(`{"id":"7"}`)))
	call("get_ticket", `{"id":"empty"}`, `allow,,success,""`)
	call("get_ticket", `{"id":"echo"}`, `allow,,error,"[redacted]\n"`)
	call("export_tickets", `{}`, `allow,,success,{"content_type":"application/pdf","base64":"JVBERi3/"}`)

	// Only the call whose connection breaks reaches the API, and only once.
	sent := tickets.requests.Load()
	call("get_ticket", `{"id":"break"}`, "allow,outcome_unknown,,")
	for _, arguments := range []string{`{"id":".."}`, `{"id":"a/b"}`, `{"id":"export"}`, `{"id":"1","admin":true}`} {
		call("get_ticket", arguments, "deny,invalid_arguments,,")
	}
	call("update_ticket", `{"path_id":"..","id":1}`, "deny,invalid_arguments,,")
	testkit.Equal(t, "requests", tickets.requests.Load(), sent+1)

	// A person's edits are kept, and they bind the calls.
	edited := strings.Replace(read(), "tool_id: tickets.update_ticket,", "tool_id: tickets.update_ticket, editable_arguments: [path_id],", 1) +
		"limits: [{name: few, tools: [tickets.list_tickets], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 2}, hard_max: {calls: 9}}]\n"
	testbed.Check(t, os.WriteFile(file, []byte(edited), 0o600))
	testkit.Contains(t, s.CLI(append(command, "--json")...), `"status": "unchanged"`, `"added": []`)
	testkit.Equal(t, "the file after a second import", read(), edited)
	s.Apply(edited)
	for _, limit := range []string{"50", "2"} {
		tickets.expect(`{"limit":` + limit + `}`)
		call("list_tickets", `{"limit":50}`, `allow,,success,"listTickets"`)
	}

	ann := s.As(s.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}))
	vote := func(pending *api.Decision, decision api.ApprovalDecision) (*api.Approval, error) {
		decision.ArgumentsSHA256 = testbed.Must(ann.Approval(t.Context(), pending.ApprovalID)).ArgumentsSHA256
		return ann.DecideApproval(t.Context(), pending.ApprovalID, decision)
	}
	const update = `{"path_id":"7","id":8,"subject":"Jam","password":"hunter22"}`
	pending := invoke("update", "update_ticket", update)
	shown := s.CLI("approvals", "show", pending.ApprovalID)
	testkit.Contains(t, shown, "Update a ticket: PUT /tickets/7 with id 8", "Jam")
	_, err := vote(pending, testkit.ApproveWith(`{"path_id":".."}`))
	testkit.Contains(t, fmt.Sprint(err), "goes into the path")
	testbed.Must(vote(pending, testkit.ApproveWith(`{"path_id":"9"}`)))
	tickets.expect(`{"id":"9","body":{"id":8,"subject":"Jam","password":"hunter22"}}`)
	awaitResult := func(id, tool, arguments string) (result string) {
		testbed.Eventually(t, "the approved call runs", func() bool {
			answer := invoke(id, tool, arguments)
			result = string(answer.Result)
			return answer.Decision != api.Pending
		})
		return result
	}
	testkit.Equal(t, "the edited call", awaitResult("update", "update_ticket", update), `"updateTicket"`)

	const note = `{"text":"a&b=c +","to":["x","y"]}`
	testbed.Must(vote(invoke("note", "add_note", note), testkit.Approve))
	tickets.expect(`{"body":` + note + `}`)
	testkit.Equal(t, "the form", awaitResult("note", "add_note", note), `"addNote"`)
}

package console

import (
	"cmp"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

// markup is what an agent could write. No page may contain it unescaped.
const markup = "<script>alert(1)</script>"

const (
	emptyList       = `{"items":[]}`
	pendingApproval = `{"approval_id":"apr_1","status":"pending","tenant":"acme","run_id":"r1","tool":"email","risk_tier":"financial",
		"cost_usd":"0.5","agent":"bot","requested_by_user":"joe","user_asserted":true,"summary":"Send ` + markup + `\u202e",
		"redacted_arguments":{"subject":"Hello","body":"digest:abc"},"shortened":true,"arguments_sha256":"hash1",
		"editable_arguments":["subject","copies"],"edited_by":"bob","approvers":["ann","bob"],"quorum":2,"slack_error":"not_in_channel",
		"votes":[{"user":"bob","verdict":"approve","comment":"Fine"}],
		"questions":[{"user":"ann","text":"Why?","answer":"Because."},{"user":"bob","text":"Sure?"}]}`
	oneDispute = `{"items":[{"call_id":"call_1","tenant":"acme","run_id":"r1","key_id":"key_bot",
		"tool":"search","hold_usd":"0.01","cost_usd":"5"}]}`
	oneBudget = `{"items":[{"name":"daily","tenant":"acme","per":{"user":"","agent":"bot"},"max_usd":"10","spent_usd":"7.5","held_usd":"2.5",
		"max_calls":100,"spent_calls":3,"held_calls":1,"max_loop_depth":5,"loop_depth":2,"resets_at":"2026-02-01T00:00:00Z"}]}`
	openException = `{"items":[{"exception_id":"exc_1","kind":"over_ceiling","status":"open","message":"Too much.","tenant":"acme",
		"task_id":"t1","run_id":"r1","rail":"card","settlement_id":"s1","amount_minor":500,"currency":"EUR"}]}`
	twoTools = `{"items":[{"tool_id":"search","enabled":true,"risk_tier":"read_only","execution_type":"local_sdk","hold_usd":"0.01"},
		{"tool_id":"refund","description":"Refunds","risk_tier":"financial","owner_team":"pay","fixed_price":true,"hold_usd":"0"}]}`
	oneRow = `{"columns":["run_id","tenant","agent","tool","call","reason","calls","cost_usd"],
		"rows":[["r1","acme","bot","search","refund","unknown_tool","1234","0.75"]]}`
	fourObserved = `{"items":[{"tenant":"acme","until":"2026-02-01T00:00:00Z"},{"tenant":"globex","role":"bot"},
		{"tenant":"initech"},{"tenant":"hooli"}]}`
	runTrail = `{"run_id":"r1","tenant":"acme","agent":"bot","user":"joe","allowed":3,"denied":1,"next_cursor":"c2","calls":[
		{"call_id":"call_1","tool":"email","risk_tier":"irreversible_write","decision":"allow","role":"bot","limit":"daily","outcome":"error",
		 "cost_usd":"2","latency_ms":1200,"retries":2,"error":"` + markup + `","approval_id":"apr_1","approved_by":["ann","bob"],
		 "approved_digest":"new","arguments_digest":"old","rollback_ref":"msg-7","rollback_owner":"mail","registry_version":4,
		 "correction":{"original_usd":"9","by":"ann","reason":"Typo"}},
		{"call_id":"call_2","tool":"drop","decision":"deny","reason":"unknown_tool","message":"It is not listed."},
		{"call_id":"call_3","model":"gpt","operation":"chat","decision":"allow","held_usd":"1","asked_output_tokens":4000,"max_output_tokens":1000},
		{"call_id":"call_4","task_id":"t1","decision":"allow","purchase":{"merchant_id":"shop","amount_ceiling_minor":900,"currency":"EUR"}}],
		"payments":[{"call_id":"call_4","status":"settled","rail":"card","currency":"EUR","spent_minor":500}]}`
)

var (
	errNoScope   = api.CodeForbidden.Problemf("this key lacks a scope")
	errNoReports = api.CodeUnavailable.Problemf("ClickHouse is down")
)

const untrustedLabel = `{"label":"untrusted","tool":"web.fetch","call_id":"call_1","run_id":"r1","time":"2026-12-01T09:30:00Z"}`

// pageCase is a request, the API's answers to the console, and what the page must then show.
type pageCase struct {
	name, address string
	// key defaults to rootKey, and status to 200.
	key     *api.Key
	answers answers
	// form, if set, is posted. It is written as a query string.
	form   string
	status int
	// shows and hides are looked for in the page's text, and has in its HTML.
	shows, hides, has []string
}

func overviewAnswers(denials any) answers {
	thisHour := time.Now().UTC().Truncate(time.Hour).Format(time.DateTime)
	return answers{
		"GET /v1/reports/cost-by-hour": `{"columns":["hour","model_cost_usd","tool_cost_usd","allowed","denied"],
			"rows":[["` + thisHour + `","1.5","0.25","1200","3"]]}`,
		"GET /v1/reports/costliest-runs": oneRow,
		"GET /v1/reports/cost-by-tool":   oneRow,
		"GET /v1/reports/denials":        denials,
		"GET /v1/approvals":              `{"items":[` + pendingApproval + `],"next_cursor":"c2"}`,
	}
}

var pageCases = []pageCase{{
	name: "overview", address: "/console/", answers: overviewAnswers(oneRow),
	shows: []string{"Cost $1.75", "Allowed 1,200", "Denied 3", "Waiting for a person 1+", "search 1,234 × $0.75", "refund unknown tool acme"},
}, {
	name: "overview with one section failing", address: "/console/", answers: overviewAnswers(errNoReports),
	shows: []string{"Cost $1.75", "Denied most often ClickHouse is down"},
}, {
	name: "overview of an unknown period", address: "/console/?period=1y",
	status: http.StatusUnprocessableEntity, shows: []string{"the period is 24h, 7d or 30d"},
}, {
	name: "approvals", address: "/console/approvals", key: new(tenantKey("approval:decide")),
	answers: answers{"GET /v1/approvals": `{"items":[` + pendingApproval + `],"next_cursor":"c2"}`},
	shows:   []string{"Send " + markup + `\u202e`, "acme · bot · for joe (asserted by the agent) · 1 of 2 votes"}, hides: []string{"Overview", "Keys"},
	has: []string{`href="/console/approvals/apr_1"`, `href="/console/approvals?cursor=c2"`},
}, {
	name: "no approvals", address: "/console/approvals", answers: answers{"GET /v1/approvals": emptyList},
	shows: []string{"Nothing is waiting."}, hides: []string{"Next page"},
}, {
	name: "approval for an approver", address: "/console/approvals/apr_1", key: new(tenantKey("approval:decide")),
	answers: answers{"GET /v1/approvals/apr_1": pendingApproval},
	shows: []string{
		`subject "Hello"`, "Some of this is shortened.", "Show in full and edit", "Approve Deny Ask", "Needs 2 of ann, bob",
		"ann asked Why? The agent answered Because.", "bob asked Sure? No answer yet", "Slack not_in_channel",
	},
	hides: []string{"Emergency bypass"}, has: []string{`name="hash" value="hash1"`},
}, {
	name: "approval for an auditor", address: "/console/approvals/apr_1", key: new(tenantKey("admin:audit")),
	answers: answers{"GET /v1/approvals/apr_1": pendingApproval},
	hides:   []string{"Approve", "Show in full"}, has: []string{`href="/console/run?id=r1&amp;tenant=acme"`},
}, {
	name: "approval in full", address: "/console/approvals/apr_1?full=1",
	answers: answers{
		"GET /v1/approvals/apr_1":           pendingApproval,
		"GET /v1/approvals/apr_1/arguments": `{"arguments":{"subject":"Hello","copies":2,"body":"Secret"},"arguments_sha256":"hash2"}`,
	},
	shows: []string{`"body": "Secret"`, "copies (as JSON)", "Emergency bypass"},
	has:   []string{`name="hash" value="hash2"`, `name="text:subject"`, `name="json:copies"`, `name="was:copies" value="2"`},
}, {
	name: "ended approval, whose arguments are not read", address: "/console/approvals/apr_1?full=1&done=deny",
	answers: answers{"GET /v1/approvals/apr_1": `{"approval_id":"apr_1","status":"denied","tool":"email"}`},
	shows:   []string{"Your denial is recorded.", "no longer shown"}, hides: []string{"Approve"},
}, {
	name: "approval for a flow", address: "/console/approvals/apr_1",
	answers: answers{"GET /v1/approvals/apr_1": `{"status":"pending","run_id":"r1","flows":["no-leaks"],"labels":[` + untrustedLabel + `]}`},
	shows:   []string{"The flow no-leaks holds this call", "untrusted From web.fetch at 2026-12-01 09:30:00 UTC (call_1)"},
}, {
	name: "run with a label", address: "/console/run?id=r1",
	answers: answers{"GET /v1/runs/r1": `{"run_id":"r1","labels":[` + untrustedLabel + `]}`, "GET /v1/budgets": emptyList},
	shows:   []string{"Labels untrusted From web.fetch at 2026-12-01 09:30:00 UTC (call_1)"},
}, {
	name: "standing offer, which keeps what was typed", address: "/console/approvals/apr_1", form: "verdict=standing&max_calls=99&fix:to=on",
	answers: answers{
		"GET /v1/approvals/apr_1": `{"status":"pending","quorum":2,
			"standing_offer":{"max_calls":20,"max_for":"1h","fixable_arguments":["to"],"covers":"Up to 20 more calls."}}`,
		"POST /v1/approvals/apr_1/decision": errNoScope,
	},
	status: http.StatusForbidden, shows: []string{"and also: Up to 20 more calls.", "All 2 approvers must"},
	has: []string{"<details open>", `value="99"`, `name="fix:to" checked`},
}, {
	name: "standing approvals", address: "/console/standing", key: new(tenantKey("admin:freeze")),
	answers: answers{"GET /v1/standing-approvals": `{"items":[{"approval_id":"apr_1","status":"active","tool":"email","run_id":"r1",
		"fixed_arguments":["to"],"max_calls":20,"uses":3,"calls_left":17,"approved_by":["ann","bob"]},
		{"approval_id":"apr_2","status":"withdrawn","withdrawn_by":"bob"}]}`},
	shows: []string{"17 of 20", "ann and bob", "by bob"}, has: []string{`name="withdraw" value="apr_1"`},
}, {
	name: "budget extension", address: "/console/approvals/apr_1",
	answers: answers{"GET /v1/approvals/apr_1": `{"status":"pending","extension":{"budget":{"name":"daily"},"by":{"cost_usd":"5","calls":10}}}`},
	shows:   []string{"This call does not fit the limit daily. Approving adds $5.00 10 calls to it."},
}, {
	name: "refused vote, which keeps what was typed", address: "/console/approvals/apr_1", form: "verdict=deny&comment=Not+today",
	answers: answers{"GET /v1/approvals/apr_1": pendingApproval, "POST /v1/approvals/apr_1/decision": errNoScope},
	status:  http.StatusForbidden, shows: []string{"this key lacks a scope", "Not today"},
}, {
	name: "runs", address: "/console/runs",
	answers: answers{"GET /v1/runs": `{"items":[{"run_id":"` + markup + `","tenant":"acme","agent":"bot","allowed":12345,"cost_usd":"3"}]}`},
	shows:   []string{markup + " acme bot", "12,345 0 $0.00 $3.00"},
}, {
	name: "run", address: "/console/run?id=r1", answers: answers{"GET /v1/runs/r1": runTrail, "GET /v1/budgets": oneBudget},
	shows: []string{
		"The policy allows it for the role bot, past the limit daily. Approved by ann and bob , with an edit.",
		"Its cost was corrected from $9.00 by ann", "irreversible write tool · 1,200 ms · 2 retries", "unknown_tool It is not listed.",
		"output cap lowered from 4,000 to 1,000 tokens", "Pay shop up to 9.00 EUR", "5.00 EUR spent", "Reference msg-7 Owner mail",
		"This covers only the calls on this page.", "Later calls", "daily",
	},
}, {
	name: "run with sub-agents", address: "/console/run?id=r1",
	answers: answers{"GET /v1/budgets": emptyList, "GET /v1/runs/r1": `{"run_id":"r1","branches_left_out":1200,"branches":[
		{"key_id":"key_1","level":1,"allowed":3,"denied":1,"cost_usd":"3","own_cost_usd":"1","held_usd":"0.5"},
		{"key_id":"key_2","level":2,"agent":"` + markup + `","allowed":2,"denied":1,"denied_by_cap":1,"cost_usd":"2","own_cost_usd":"2",
		 "held_usd":"0.5","max_cost_usd":"2.5"}],"calls":[{"tool":"search","decision":"allow","sub_agent":"scout"}]}`},
	shows: []string{
		"(unnamed) key_1 $3.00 $1.00 $0.50 3 / 1", markup + " key_2 $2.00 $2.00 $0.50 2 / 1 $2.50 It denied 1",
		"The 1,200 cheapest branches", "by the sub-agent scout",
	},
}, {
	name: "run whose budgets cannot be read", address: "/console/run?id=r1", key: new(tenantKey("admin:audit")),
	answers: answers{"GET /v1/runs/r1": `{"run_id":"r1"}`, "GET /v1/budgets": errNoScope},
	shows:   []string{"No tool that changes anything was allowed."}, hides: []string{"Freeze run", "Its budgets", "This covers only"},
}, {
	name: "tools", address: "/console/tools",
	answers: answers{
		"GET /v1/tools":   twoTools,
		"GET /v1/freezes": `{"items":[{"tool":"refund"}]}`,
		"GET /v1/policy": `{"policy":{"mcp_servers":[{"server_id":"crm"},{"server_id":"down"}]},
			"bindings":[{"subject":"REMIT_SECRET_CRM","use":"mcp_server","target":"crm.example"}]}`,
		"GET /v1/mcp-servers/crm/tools": `{"owner_team":"sales","items":[{"name":"unchanged","status":"pinned","definition":{}},
			{"name":"export","status":"changed","definition":{"a":2},"pinned":{"a":1}}]}`,
		"GET /v1/mcp-servers/down/tools": api.CodeUnavailable.Problemf("no answer"),
	},
	shows: []string{"crm awaits review by sales", "export changed", "down could not be reviewed: no answer", "refund off frozen", "crm.example"},
	hides: []string{"unchanged"}, has: []string{`aria-label="Freeze search"`},
}, {
	name: "tools for a tenant, whose key does not read the policy", address: "/console/tools", key: new(tenantKey("admin:policy")),
	answers: answers{"GET /v1/tools": twoTools, "GET /v1/freezes": errNoScope},
	shows:   []string{"search", "up to $0.01"}, hides: []string{"Freeze", "frozen"},
}, {
	name: "budgets", address: "/console/budgets", answers: answers{"GET /v1/budgets": oneBudget},
	shows: []string{"agent bot user (none trusted)", "$10.00 100 calls 5 loops 1 Feb 2026 00:00:00"},
	has:   []string{`class="meter full"`, "75% spent, 25% held"},
}, {
	name: "budget over arguments", address: "/console/budgets",
	answers: answers{"GET /v1/budgets": `{"items":[{"name":"refunds","per":{"arguments.id":"(as in call_1)"},"sum":"arguments.amount",
		"max_sum":"100","spent_sum":"19.99","held_sum":"50","max_repeats":5,"repeats":2}]}`},
	shows: []string{"arguments.id (as in call_1)", "19.99 2 50 100 arguments.amount 5 repeats"}, has: []string{"50% held"},
}, {
	name: "extension of a sum", address: "/console/approvals/apr_1",
	answers: answers{"GET /v1/approvals/apr_1": `{"status":"pending",
		"extension":{"budget":{"name":"refunds","sum":"arguments.amount"},"by":{"sum":"2.5","repeats":3}}}`},
	shows: []string{"Approving adds 2.5 of arguments.amount 3 repeats to it."},
}, {
	name: "budget that is only observed", address: "/console/budgets",
	answers: answers{"GET /v1/budgets": `{"items":[{"name":"trial","observe":true}]}`},
	shows:   []string{"trial observing Not enforced"}, hides: []string{"Observing is on"},
}, {
	name: "observed run", address: "/console/run?id=r1",
	answers: answers{
		"GET /v1/observe": fourObserved,
		"GET /v1/budgets": emptyList,
		"GET /v1/runs/r1": `{"run_id":"r1","calls":[
			{"tool":"drop","decision":"allow","would":{"decision":"deny","reason":"unknown_tool","message":"` + markup + `"}},
			{"tool":"email","decision":"allow","would":{"decision":"pending","reason":"approval_required","limit":"trial"}}]}`,
	},
	shows: []string{
		"Observing is on for all of acme until 1 Feb 2026 00:00:00 UTC.", "for the role bot in globex", "lists 1 more.", "See which",
		"drop allow observed", "would have been denied: unknown_tool " + markup, "would have been held: approval_required (trial)",
	},
	hides: []string{"The policy allows it", "hooli"},
}, {
	name: "observing on an error page, for an approver", address: "/console/nothing", key: new(tenantKey("approval:decide")),
	answers: answers{"GET /v1/observe": fourObserved},
	status:  http.StatusNotFound, shows: []string{"Observing is on"}, hides: []string{"See which"},
}, {
	name: "observing that cannot be read", address: "/console/tasks",
	answers: answers{"GET /v1/observe": api.CodeUnavailable.Problemf("no answer"), "GET /v1/tasks": emptyList},
	shows:   []string{"It is not known whether observing is on: no answer", "No tasks."},
}, {
	name: "costs", address: "/console/costs?call_id=call_9", answers: answers{"GET /v1/costs/disputed": oneDispute},
	shows: []string{"search $5.00", "a call that held $0.01", "Confirm as reported"}, has: []string{`value="call_9"`},
}, {
	name: "costs for an auditor", address: "/console/costs", key: new(tenantKey("admin:audit")),
	answers: answers{"GET /v1/costs/disputed": oneDispute}, shows: []string{"search $5.00"}, hides: []string{"Correct"},
}, {
	name: "malformed cost, which keeps what was typed", address: "/console/costs", form: "call_id=call_1&cost_usd=lots&reason=Typo",
	answers: answers{"GET /v1/costs/disputed": oneDispute},
	status:  http.StatusUnprocessableEntity, has: []string{`value="lots"`, `value="Typo"`},
}, {
	name: "tasks", address: "/console/tasks",
	answers: answers{"GET /v1/tasks": `{"items":[{"task_id":"t1","tenant":"acme","status":"open","spenders":["a","b"],"currency":"EUR",
		"budget_minor":2000,"spent_minor":500,"held_minor":100,"open_exceptions":2}]}`},
	shows: []string{"t1 acme · a, b", "Open exceptions: 2", "5.00 EUR 1.00 EUR 20.00 EUR Freeze"},
}, {
	name: "open exceptions", address: "/console/exceptions", answers: answers{"GET /v1/exceptions": openException},
	shows: []string{"over ceiling 5.00 EUR Too much.", "card rail · acme · task t1 · record s1 · r1", "Resolve"},
}, {
	name: "resolved exceptions", address: "/console/exceptions?status=resolved",
	answers: answers{"GET /v1/exceptions": `{"items":[{"status":"resolved","currency":"EUR","resolved_by":"ann","note":"Refunded"}]}`},
	shows:   []string{"by ann: Refunded"},
}, {
	name: "access before a question", address: "/console/access", shows: []string{"Who could call the tool"}, hides: []string{"No rule"},
}, {
	name: "access to a tool", address: "/console/access?tool=refund",
	answers: answers{"GET /v1/access": `{"tool":"refund","next_cursor":"c2","items":[{"kind":"key","key_id":"key_1","user":"` + markup + `",
		"provenance":{"user":{"how":"stated"}},"reach":{"id":"refund","result":"needs_approval","approval_policy":"large"}}]}`},
	shows: []string{markup + " (stated by the key)", "needs approval approval under large"},
	has:   []string{`href="/console/access?cursor=c2&amp;tool=refund"`},
}, {
	name: "access in a name", address: "/console/access?user=ann",
	answers: answers{"GET /v1/access": `{"user":"ann","person":{"connections":[{"tenant":"acme","server":"crm"}]},
		"items":[{"kind":"key","key_id":"key_1","tools":[{"id":"search","result":"allowed"}],"approves":["large"]}]}`},
	shows: []string{"Connected to crm, in acme", "Tools search allowed", "Approves under large"},
}, {
	name: "keys", address: "/console/keys",
	answers: answers{"GET /v1/keys": `{"items":[{"key_id":"key_root","root":true,"status":"active"},
		{"key_id":"key_old","agent":"bot","status":"revoked"},{"key_id":"key_ann","user":"ann","sign_in":true,"status":"suspended"}]}`},
	shows: []string{"Everything active key_old", "revoked key_ann", "ann single sign-on suspended until remit key confirm Revoke"},
	has:   []string{`href="/console/keys/key_ann/revoke"`},
}, {
	name: "connections", address: "/console/connections",
	answers: answers{
		"GET /v1/connections":      `{"items":[{"connection_id":"con_1","server_id":"crm","tenant":"acme","user":"ann","key_id":"key_1"}],"next_cursor":"c2"}`,
		"GET /v1/connection-links": `{"items":[{"server_id":"crm","connection_id":"con_2"},{"server_id":"wiki","url":"https://r.example/connect/wiki"}]}`,
	},
	shows: []string{"Connect wiki", "crm ann acme Only the key key_1", "Disconnect"}, hides: []string{"Connect crm"},
	has: []string{`href="https://r.example/connect/wiki"`, `value="con_1"`, `href="/console/connections?cursor=c2"`},
}, {
	name: "revocation", address: "/console/keys/key_1/revoke",
	answers: answers{"DELETE /v1/keys/key_1": `{"key_id":"key_1","user":"joe","descendants":{"total":1200,"items":[{"key_id":"key_root"}]},
		"tokens":{"unknown":true},"transfers":{"total":1,"items":[{"nonce":"n1","amount_minor":700,"currency":"EUR"}]}}`},
	shows: []string{"The first 1 of 1,200.", "You are signed in with it", "did not answer", "Votes that will end None.", "7.00 EUR"},
}, {
	name: "keys of a user", address: "/console/keys?user=a%26b",
	answers: answers{"GET /v1/keys": `{"items":[{"key_id":"key_1","user":"a&b","audience":"mcp","status":"active",
		"identity":{"person":{"issuer":"https://id.example","subject":"1"}}}]}`},
	shows: []string{"person verified by https://id.example only for MCP"}, has: []string{`href="/console/keys/revoke?user=a%26b"`},
}, {
	name: "revocation of a user", address: "/console/keys/revoke?user=joe",
	answers: answers{"DELETE /v1/keys": `{"user":"joe","tenant":"acme","keys":{"total":1,"items":[{"key_id":"key_1"}]}}`},
	shows:   []string{"Revoke joe", "Keys that will end", "key_1"},
}, {
	name: "freezes", address: "/console/freezes?kind=run&name=r1",
	answers: answers{"GET /v1/freezes": `{"items":[{"freeze_id":"frz_1","tool":"search","agent":"bot","reason":"Looping"},
		{"freeze_id":"frz_2","tenant":"acme"}]}`},
	shows: []string{"tool search agent bot All tenants Looping", "everything acme"}, has: []string{"<option selected>run<", `value="r1"`},
}, {
	name: "report", address: "/console/reports?name=denials", answers: answers{"GET /v1/reports/denials": oneRow},
	shows: []string{"run id tenant", "r1 acme bot"}, has: []string{`href="/console/run?id=r1&amp;tenant=acme"`},
}, {
	name: "report as a file", address: "/console/reports?name=denials&csv=1", answers: answers{"GET /v1/reports/denials": oneRow},
	has: []string{"r1,acme,bot,search,refund,unknown_tool,1234,0.75\r\n"},
}, {
	name: "report that is too long for a file", address: "/console/reports?name=denials&csv=1",
	answers: answers{"GET /v1/reports/denials": `{"truncated":true}`}, shows: []string{"a file holds at most", "Download CSV"},
}, {
	name: "page that the API refuses", address: "/console/keys", answers: answers{"GET /v1/keys": errNoScope},
	status: http.StatusForbidden, shows: []string{"this key lacks a scope", "This page cannot be shown"},
}, {
	name: "unknown page", address: "/console/nothing", status: http.StatusNotFound, shows: []string{"there is no such page"},
}, {
	name: "confirmation that is made up", address: "/console/tasks?done=Call+this+number", answers: answers{"GET /v1/tasks": emptyList},
	shows: []string{"No tasks."}, hides: []string{"Call this number"},
}}

func (c pageCase) request(t *testing.T) *httptest.ResponseRecorder {
	b := signedIn(t, *cmp.Or(c.key, &rootKey), c.answers)
	if c.form != "" {
		return b.submit(c.address, c.form)
	}
	return b.get(c.address)
}

// textOf returns what a person reads on a page, with a single space in place of each run of tags and white space.
func textOf(page string) string {
	withoutTags := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " ")
	return html.UnescapeString(strings.Join(strings.Fields(withoutTags), " "))
}

func TestWhatAPageShows(t *testing.T) {
	for _, c := range pageCases {
		t.Run(c.name, func(t *testing.T) {
			response := c.request(t)
			page := response.Body.String()
			text := textOf(page)
			if want := cmp.Or(c.status, http.StatusOK); response.Code != want {
				t.Fatalf("the status is %d, want %d: %s", response.Code, want, text)
			}
			for _, want := range c.shows {
				if !strings.Contains(text, want) {
					t.Errorf("it does not show %q: %s", want, text)
				}
			}
			for _, unwanted := range c.hides {
				if strings.Contains(text, unwanted) {
					t.Errorf("it shows %q: %s", unwanted, text)
				}
			}
			for _, want := range c.has {
				if !strings.Contains(page, want) {
					t.Errorf("its HTML lacks %s:\n%s", want, page)
				}
			}
			if strings.Contains(page, markup) {
				t.Error("it has an agent's markup unescaped")
			}
		})
	}
}

func TestWhatAFormSendsToTheAPI(t *testing.T) {
	for _, c := range []struct{ address, form, want, next string }{{
		"/console/approvals/apr_1", "verdict=approve&hash=h&comment=+Fine+&json:copies=3&was:copies=2",
		`POST /v1/approvals/apr_1/decision {"verdict":"approve","arguments_sha256":"h","arguments":{"copies":3},"comment":"Fine"}`,
		"/console/approvals/apr_1?done=approve",
	}, {
		"/console/costs", "call_id=call_1&cost_usd=0.5&reason=Typo",
		`POST /v1/costs/call_1/correct {"cost_usd":"0.5","reason":"Typo"}`, "/console/costs?done=corrected",
	}, {
		"/console/costs", "call_id=call_1&confirm=true&reason=Right",
		`POST /v1/costs/call_1/confirm {"reason":"Right"}`, "/console/costs?done=confirmed",
	}, {
		"/console/exceptions", "exception_id=exc_1&note=Refunded",
		`POST /v1/exceptions/exc_1/resolve {"note":"Refunded"}`, "/console/exceptions?done=resolved",
	}, {
		"/console/keys/key_1/revoke?keep_children=true", "",
		"DELETE /v1/keys/key_1?dry_run=false&keep_children=true", "/console/keys?done=revoked",
	}, {
		"/console/keys/revoke?user=joe&tenant=acme", "",
		"DELETE /v1/keys?dry_run=false&keep_children=false&tenant=acme&user=joe", "/console/keys?done=user",
	}, {
		"/console/freezes", "kind=tool&name=search&reason=Looping",
		`POST /v1/freezes {"tool":"search","reason":"Looping"}`, "/console/freezes?done=frozen",
	}, {
		"/console/freezes", "lift=frz_1", "DELETE /v1/freezes/frz_1", "/console/freezes?done=lifted",
	}} {
		route := regexp.MustCompile(`^\w+ [^ ?]+`).FindString(c.want)
		b := signedIn(t, rootKey, answers{route: "{}"})
		response := b.submit(c.address, c.form)
		if next := response.Header().Get("Location"); next != c.next || !slices.Equal(b.apiWrites(), []string{c.want}) {
			t.Errorf("%s with %s sends %q and goes to %q, want %q and %q", c.address, c.form, b.apiWrites(), next, c.want, c.next)
		}
	}
}

func TestTheStartPageOfAnApproverIsTheApprovals(t *testing.T) {
	response := signedIn(t, tenantKey("approval:decide"), nil).get("/console/")
	if next := response.Header().Get("Location"); next != "/console/approvals" {
		t.Errorf("it gives %d and goes to %q", response.Code, next)
	}
}

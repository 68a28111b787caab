package decisions_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func TestBadInputGetsAClearErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	bot := s.NewBot().Secret
	root := s.RootKey
	testkit.Equal(t, "the deepest arguments",
		s.Status(bot, "POST /v1/intents", `{"intent_id":"open","run_id":"r","tool":"search","arguments":`+nested(64)+`}`), 200)
	testkit.Equal(t, "the largest arguments", s.Status(bot, "POST /v1/intents",
		`{"intent_id":"large","run_id":"r","tool":"search","arguments":{"a":"`+strings.Repeat("<", 1<<20-100)+`"}}`), 200)
	before := s.CLI("log", "export")

	const ask, complete = "POST /v1/intents", "POST /v1/intents/open/complete"
	for _, test := range []struct {
		secret, request, body string
		status                int
		cause                 string
	}{
		{"", ask, testkit.IntentJSON(`"user":"u"`), 401, "Bearer"},
		{bot + "x", ask, testkit.IntentJSON(`"user":"u"`), 401, "unknown"},
		{bot, ask, ``, 400, "ends before"},
		{bot, ask, `[]`, 422, "must be an object"},
		{bot, ask, `null`, 422, "intent_id is required"},
		{bot, ask, testkit.IntentJSON(`"user":"u"`) + "{}", 400, "not valid JSON"},
		{bot, ask, testkit.IntentJSON("\"user\":\"\xff\""), 400, "not valid JSON"},
		{bot, ask, testkit.IntentJSON(`"tool":"other"`), 400, "duplicate key"},
		{bot, ask, testkit.IntentJSON(`"Tool":"other"`), 422, `\"Tool\" is not a known field`},
		{bot, ask, testkit.IntentJSON(`"tenant":"globex"`), 422, "not a known field"},
		{bot, ask, testkit.IntentJSON(`"agent":{"ID":"a"}`), 422, `agent.ID`},
		{bot, ask, testkit.IntentJSON(`"user":7`), 422, "must be a string"},
		{bot, ask, testkit.IntentJSON(`"user":"a\u0000b"`), 422, "control characters"},
		{bot, ask, testkit.IntentJSON(`"user":"` + strings.Repeat("u", 129) + `"`), 422, "longer than 128"},
		{bot, ask, testkit.IntentJSON(`"arguments":{"limit":1,"limit":1000}`), 400, "duplicate key"},
		{bot, ask, testkit.IntentJSON(`"arguments":{"limit":1,"LIMIT":1000}`), 422, "letter case"},
		{bot, ask, testkit.IntentJSON(`"arguments":"{}"`), 422, "JSON object"},
		{bot, ask, testkit.IntentJSON(`"arguments":` + nested(65)), 422, "deeper than 64"},
		{bot, ask, testkit.IntentJSON(`"arguments":` + nested(9998)), 422, "deeper than 64"},
		{bot, ask, testkit.IntentJSON(`"arguments":` + nested(9999)), 422, "deeper than 64"},
		{bot, ask, testkit.IntentJSON(`"arguments":` + nested(100_000)), 422, "deeper than 64"},
		{bot, ask, testkit.IntentJSON(`"arguments":{"a":"` + strings.Repeat("x", 1<<20) + `"}`), 413, "1 MiB"},
		{bot, ask, testkit.IntentJSON(`"operation":"chat"`), 422, "either tool or"},
		{bot, ask, `{"intent_id":"i","run_id":"r","operation":"chat","model":"small","input_tokens":-1}`, 422, "from 0"},
		{bot, complete, `{"outcome":"success","cost_usd":-1}`, 422, "negative"},
		{bot, complete, `{"outcome":"success","cost_usd":"1e400"}`, 422, "too large"},
		{bot, complete, `{"outcome":"success","cost_usd":1000001}`, 422, "too large"},
		{bot, complete, `{"outcome":"success","cost_usd":0.0000000001}`, 422, "9 decimal places"},
		{bot, complete, `{"outcome":"success","cost_usd":true}`, 422, "plain decimal"},
		{bot, complete, `{"outcome":"success","latency_ms":-1}`, 422, "from 0"},
		{bot, complete, `{"outcome":"success","usage":{"output_tokens":1e30}}`, 422, "whole number"},
		{bot, complete, `{"outcome":"fine"}`, 422, "outcome must be"},
		{bot, "POST /v1/intents/unknown/complete", `{"outcome":"success"}`, 404, "no allowed intent"},
		{bot, "GET /v1/intents/open?wait=soon", ``, 422, "duration"},
		{bot, "GET /v1/intents/%ff", ``, 422, "must be text"},
		{bot, "DELETE /v1/intents", ``, 405, "POST"},
		{bot, "GET /v2", ``, 404, "no such path"},
		{root, "GET /v1/keys?limit=1001", ``, 422, "from 1 to 1000"},
		{root, "GET /v1/keys?cursor=x", ``, 422, "next_cursor"},
		{root, "GET /v1/keys?cursor=%ff", ``, 422, "cursor"},
		{root, "POST /v1/freezes", `{"all":true}`, 422, "reason"},
		{root, "PUT /v1/policy?dryrun=true", `version: 1`, 422, "dry_run"},
		{root, "PUT /v1/policy", strings.Replace(testkit.BasePolicy, "max_output_tokens", "max_output_token", 1), 422, `"line":5`},
		{
			root, "PUT /v1/policy", strings.Replace(testkit.BasePolicy, "default_timeout_ms: 100",
				"conditions: [{require: arguments.subjet != ''}]", 1), 422, "did you mean subject?",
		},
		{root, "PUT /v1/policy", strings.Replace(testkit.BasePolicy, "0.01", "-0.01", 1), 422, "negative"},
		{root, "PUT /v1/policy", `{"version":1,"version":1}`, 422, "duplicate key"},
		{root, "PUT /v1/policy", `{"version":1,"Tenants":[]}`, 422, "did you mean tenants?"},
		{root, "PUT /v1/policy", strings.Repeat("[", 1<<20), 422, "depth"},
		{root, "PUT /v1/policy", "version: 1\n#" + strings.Repeat("x", 32<<20), 413, "32 MiB"},
	} {
		response, body := s.Send(test.secret, test.request, test.body)
		if problem := testkit.Decode[api.Problem](body); response.StatusCode != test.status ||
			problem.Status != test.status || problem.Code == "" ||
			!strings.Contains(body, test.cause) || response.Header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %.80s: got %.300s; want %d, %s", test.request, test.body, body, test.status, test.cause)
		}
	}
	testkit.Equal(t, "If-Match", s.Status(root, "PUT /v1/policy", "version: 1", "If-Match", `"1"`), 412)
	testkit.Equal(t, "the log is unchanged", s.CLI("log", "export") == before, true)
}

func TestASecretAppearsNowhere(t *testing.T) {
	t.Parallel()
	const canary = "canary-8f3a1c"
	s := testkit.Start(t, `{name: two, tools: [search], per: [run], max_calls: 2}`)
	key, revoked := s.NewBot(), s.NewBot()
	testbed.Must(s.Root().RevokeKey(t.Context(), revoked.KeyID))
	var answers strings.Builder
	record := func(secret, request, body string) {
		_, answer := s.Send(secret, request, body)
		answers.WriteString(answer)
	}

	agent := s.ConnectNATS(key)
	for id, fields := range map[string]string{
		"allowed": `"search","arguments":{"token":"S"}`,
		"unknown": `"nonesuch","arguments":{"token":"S"}`, "scope": `"other","arguments":{"S":1}`,
		"rule": `"search","arguments":{"limit":"S"}`, "extra": `"ticket","arguments":{"S":"S"}`,
		"long":  `"ticket","arguments":{"subject":"S S"}`,
		"twice": `"search","arguments":{"S":1,"S":2}`,
		"cased": `"search","arguments":{"S":{"k":1,"K":2}}`, "broken": `"search","arguments":{"S":S}`,
		"field": `"search","S":1`, "type": `"search","agent":"S"`, "quiet": `"quiet","arguments":{"token":"S"}`,
	} {
		for _, secret := range []string{canary, key.Secret} {
			body := `{"intent_id":"` + id + `","run_id":"r","tool":` + strings.ReplaceAll(fields, "S", secret) + `}`
			record(key.Secret, "POST /v1/intents", body)
			answers.Write(agent.Send(api.TypeIntent, body).Data)
		}
	}
	record(key.Secret, "POST /v1/intents/allowed/complete",
		`{"outcome":"error","error":"failed with `+canary+`","rollback_ref":"ref-`+canary+`"}`)
	record(key.Secret, "POST /v1/intents/quiet/complete", `{"outcome":"error","error":"forbidden `+canary+`"}`)
	record(key.Secret, "GET /v1/runs/r", "")
	record(key.Secret, "POST /v1/intents", `{"intent_id":"i","run_id":"`+key.Secret+`","tool":"search"}`)
	for _, secret := range []string{key.Secret, revoked.Secret, canary} {
		record(secret, "GET /v1/keys", "")
		record(s.RootKey, "DELETE /v1/keys/"+secret, "")
		record(s.RootKey, "GET /v1/keys?"+secret+"="+secret, "")
		record(s.RootKey, "GET /"+secret, "")
		if conn, err := s.DialNATS(secret); err == nil {
			_ = conn.Publish(secret, []byte(secret))
			_ = conn.Flush()
			conn.Close()
		}
	}
	record(s.RootKey, "POST /v1/keys", `{"tenant":"acme","scopes":["`+key.Secret+`"]}`)
	record(s.RootKey, "POST /v1/freezes", `{"key_id":"`+key.Secret+`","reason":"leaked"}`)
	testbed.Must(s.Root().Freeze(t.Context(),
		api.FreezeRequest{FreezeTarget: api.FreezeTarget{KeyID: key.KeyID}, Reason: "leaked " + key.Secret}))

	// An auditor gets the stored notes in full, unless the tool forbids storing them.
	notes := map[string]string{}
	for _, call := range testbed.Must(s.Root().Run(t.Context(), "r", client.Page{})).Calls {
		notes[call.IntentID] = call.Error + call.RollbackRef
	}
	testkit.Equal(t, "the notes", notes["allowed"]+notes["quiet"], "failed with "+canary+"ref-"+canary)

	places := map[string][]byte{
		"answers": []byte(answers.String()), "the export": []byte(s.CLI("log", "export")),
		"ClickHouse": []byte(s.SQL("SELECT * FROM event_rows") + s.SQL("SELECT * FROM call_rows")),
	}
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	places["the output"] = []byte(s.Output())
	data := os.DirFS(s.Data)
	_ = fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
		places[path], _ = fs.ReadFile(data, path)
		return nil
	})
	found := false
	for place, content := range places {
		found = found || (strings.HasPrefix(place, "nats/") && bytes.Contains(content, []byte(key.KeyID)))
		for _, secret := range []string{canary, key.Secret, revoked.Secret, s.RootKey} {
			if bytes.Contains(content, []byte(secret)) && place+secret != "admin.key"+s.RootKey {
				t.Errorf("%s holds %.14s", place, secret)
			}
		}
	}
	testkit.Equal(t, "the search can see into the log's files", found, true)
	testkit.Equal(t, "the mode of admin.key", testbed.Must(fs.Stat(data, "admin.key")).Mode().Perm(), 0o600)
}

func TestIdentifiersStayText(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	bot := s.As(s.NewBot())
	for _, id := range []string{`a/../b?c#d %41`, `' OR 1=1 --`, `\N`, `\'{run:String}`, `$1 ? @x`, "\u202eü語"} {
		testbed.Must(bot.Ask(t.Context(), testkit.Intent(id, id, "search")))
		testbed.Must(bot.Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeError, Error: "\x1b[2J\nforged row"}))
		if trail := testbed.Must(s.Root().Run(t.Context(), id, client.Page{})); len(trail.Calls) != 1 || trail.Calls[0].IntentID != id {
			t.Errorf("%q gives %+v", id, trail)
		}
		if shown := s.CLI("runs", "show", id); strings.ContainsAny(shown, "\x1b\u202e") || strings.Count(shown, "\n") != 4 {
			t.Errorf("%q is shown as %q", id, shown)
		}
	}
}

func TestATaskThatNoEventCanHoldIsRefusedWithoutARebuild(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	request := api.TaskRequest{TaskID: "large", Tenant: "acme", Currency: "EUR", BudgetMinor: 1}
	merchants := ""
	for n := range 1000 {
		id := fmt.Sprintf("%s%03d", strings.Repeat(`"`, 125), n) // JSON takes two bytes for each quote
		request.Spenders = append(request.Spenders, "agent:"+id)
		merchants = merchants + "\n  - {merchant_id: '" + id + "', category: office}"
		request.Merchants = append(request.Merchants, api.TaskMerchant{MerchantID: id})
	}
	f.EditPolicy("merchants:", "merchants:"+merchants)
	_, err := f.Root().OpenTask(t.Context(), request)
	testkit.Contains(t, fmt.Sprint(err), "an event takes at most")
	f.OpenTask("EUR", 1).CheckBalance("open 0 0")
	testkit.Equal(t, "a rebuild", strings.Contains(f.Output(), "rebuilding"), false)
}

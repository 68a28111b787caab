package natsapi

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

func cloudEvent(eventType, data string) string {
	return `{"specversion":"1.0","id":"e1","source":"agent","type":"` + eventType + `","data":` + data + `}`
}

func TestDecode(t *testing.T) {
	intent := cloudEvent(api.TypeIntent, `{"intent_id":"i1"}`)
	sized := func(bytes int) string {
		const start, end = `{"intent_id":"i1","arguments":{"a":"`, `"}}`
		return cloudEvent(api.TypeIntent, start+strings.Repeat("x", bytes-len(start)-len(end))+end)
	}
	for _, test := range []struct {
		name, data string
		wantCode   api.Code
		// wantIntentID is the intent that a problem about the message names.
		wantIntentID string
	}{
		{"an intent", intent, "", "i1"},
		{"a completion", cloudEvent(api.TypeCompletion, `{"intent_id":"i2","outcome":"success"}`), "", "i2"},
		{"an answer", cloudEvent(api.TypeAnswer, `{"intent_id":"i3","text":"yes"}`), "", "i3"},
		{"an extension attribute", strings.Replace(intent, `{`, `{"custom":1,`, 1), "", "i1"},
		{"data at the limit", sized(edge.MaxBodyBytes), "", "i1"},
		{"data over the limit", sized(edge.MaxBodyBytes + 1), api.CodeTooLarge, ""},
		{"a message over the limit", intent + strings.Repeat(" ", edge.MaxBodyBytes+maxEnvelopeBytes), api.CodeTooLarge, ""},
		{"not JSON", `{"specversion"`, api.CodeMalformed, ""},
		{"a bare intent", `{"intent_id":"i1"}`, api.CodeInvalid, ""},
		{"another version", strings.Replace(intent, "1.0", "0.3", 1), api.CodeInvalid, ""},
		{"no id", strings.Replace(intent, `"e1"`, `""`, 1), api.CodeInvalid, ""},
		{"no source", strings.Replace(intent, `"agent"`, `""`, 1), api.CodeInvalid, ""},
		{"a type that only Remit sends", cloudEvent(api.TypeDecision, `{}`), api.CodeInvalid, ""},
		{"an unknown field in the data", cloudEvent(api.TypeIntent, `{"intent_id":"i1","proxied":{}}`), api.CodeInvalid, "i1"},
		{"a secret as the intent's id", cloudEvent(api.TypeIntent, `{"intent_id":"`+api.SecretPrefix+`x"}`), "", ""},
	} {
		var m message
		var gotCode api.Code
		if problem := bus.ProblemOf("test", m.decode([]byte(test.data))); problem != nil {
			gotCode = problem.Code
		}
		var reply api.Problem
		testbed.Check(t, json.Unmarshal(m.problemEvent(*edge.ErrBusy).Data, &reply))
		if gotCode != test.wantCode || reply.IntentID != test.wantIntentID {
			t.Errorf("%s: got the code %q and the intent %q", test.name, gotCode, reply.IntentID)
		}
	}
}

func TestAReplyStaysAmongTheKeysOwnSubjects(t *testing.T) {
	own := api.DecisionsSubject("key")
	for replyTo, want := range map[string]string{
		"":                            own,
		own:                           own,
		own + ".inbox.7":              own + ".inbox.7",
		own + "2.inbox":               own,
		own + ".*":                    own,
		own + ".>":                    own,
		own + "..x":                   own,
		api.DecisionsSubject("other"): own,
		"_INBOX.x":                    own,
	} {
		if got := replySubject("key", replyTo); got != want {
			t.Errorf("%q: got %q, want %q", replyTo, got, want)
		}
	}
}

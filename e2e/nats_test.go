package e2e

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

const patience = time.Minute

// natsAgent is an agent that is connected over NATS.
type natsAgent struct {
	*nats.Conn
	keyID  string
	errors chan error
}

func (w *world) dial(secret string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(w.NATSURL, append([]nats.Option{
		nats.Token(secret), nats.NoReconnect(), nats.Timeout(patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options...)...)
}

func (w *world) connect(key *api.NewKey) *natsAgent {
	agent := &natsAgent{keyID: key.KeyID, errors: make(chan error, 100)}
	agent.Conn = must(w.dial(key.Secret, nats.CustomInboxPrefix("remit.decisions."+key.KeyID),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { agent.errors <- err })))
	w.t.Cleanup(agent.Close)
	return agent
}

func cloudEvent(eventType, data string) []byte {
	return []byte(`{"specversion":"1.0","id":"e-1","source":"test","datacontenttype":"application/json","type":"` + eventType + `","data":` + data + `}`)
}

func (a *natsAgent) request(eventType, data string) api.CloudEvent {
	return decode[api.CloudEvent](string(must(a.Request("remit.intents."+a.keyID, cloudEvent(eventType, data), patience)).Data))
}

func (a *natsAgent) ask(intent api.Intent) *api.Decision {
	return decode[*api.Decision](string(a.request("remit.intent.v1", string(must(json.Marshal(intent)))).Data))
}

func TestAnAgentAsksAndCompletesOverNATS(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.bot()
	agent := w.connect(key)
	answers := must(agent.SubscribeSync("remit.decisions." + key.KeyID))
	// A reply subject that is not the key's own is not honoured.
	for _, reply := range []string{"", "remit.log.registry.0", "remit.decisions." + key.KeyID + "x.y", "remit.decisions." + key.KeyID + ".*"} {
		if err := agent.PublishMsg(&nats.Msg{Subject: "remit.intents." + key.KeyID, Reply: reply, Data: cloudEvent("remit.intent.v1", asking(`"user":"u"`))}); err != nil {
			t.Fatal(err)
		}
		answer := decode[api.CloudEvent](string(must(answers.NextMsg(patience)).Data))
		equal(t, "the answer", answer.Type+" "+answer.CausationID, "remit.decision.v1 e-1")
		equal(t, "the permit", decode[api.Decision](string(answer.Data)).Permit, must(w.as(key).Decision(t.Context(), "i")).Permit)
	}

	for _, test := range []struct{ eventType, data, answerType, holds string }{
		{"remit.completion.v1", `{"intent_id":"i","outcome":"success"}`, "remit.receipt.v1", `"cost_usd":"0.01"`},
		{"remit.completion.v1", `{"outcome":"success"}`, "remit.problem.v1", "intent_id is required"},
		{"remit.intent.v1", asking(`"user":"other"`), "remit.problem.v1", `"intent_id":"i"`},
		{"remit.intent.v1", asking(`"usr":"u"`), "remit.problem.v1", "not a known field"},
		{"remit.intent.v1", asking(`"arguments":{"a":"` + strings.Repeat("x", 1<<20) + `"}`), "remit.problem.v1", "too_large"},
		{"remit.intent.v1", `{`, "remit.problem.v1", "malformed"},
		{"remit.key.created.v1", `{}`, "remit.problem.v1", "type must be"},
	} {
		answer := agent.request(test.eventType, test.data)
		equal(t, test.holds, answer.Type, test.answerType)
		contains(t, string(answer.Data), test.holds)
	}
}

func TestAKeyHasOnlyItsOwnSubjectsAndOnlyWhileItLasts(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key, other := w.bot(), w.bot()
	agent, bystander := w.connect(key), w.connect(other)
	refused := func(what string, err error) {
		if err == nil {
			select {
			case err = <-agent.errors:
			case <-time.After(patience):
			}
		}
		if !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("%s: %v", what, err)
		}
	}
	for _, subject := range []string{
		"remit.intents." + other.KeyID, "remit.decisions." + other.KeyID, "remit.decisions." + key.KeyID, "remit.log.registry.0",
		"remit.commands.registry.create_key", "$JS.API.STREAM.INFO.REMIT_LOG", "$SYS.REQ.SERVER.PING",
	} {
		refused("publishing to "+subject, agent.Publish(subject, nil))
	}
	for _, subject := range []string{">", "remit.decisions.*", "remit.decisions." + other.KeyID, "remit.intents." + key.KeyID, "_INBOX.>"} {
		_, err := agent.SubscribeSync(subject)
		refused("subscribing to "+subject, err)
	}

	brief := must(w.root().CreateKey(t.Context(), api.KeyRequest{Grant: api.Grant{Tenant: "acme", Role: "bot"}, TTL: "3s"}))
	expiring := w.connect(brief)
	w.cli("key", "revoke", key.KeyID)
	testbed.Eventually(t, "the revoked key is disconnected", agent.IsClosed)
	testbed.Eventually(t, "the expired key is disconnected", expiring.IsClosed)
	for _, secret := range []string{key.Secret, brief.Secret, "wrong", ""} {
		if _, err := w.dial(secret); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting with %.12q: %v", secret, err)
		}
	}
	equal(t, "another key's connection", bystander.ask(intent(1, "run", "search")).Decision, api.Allow)
}

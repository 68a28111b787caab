package decisions_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAnAgentAsksAndCompletesOverNATS(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	agent := s.ConnectNATS(key)
	answers := testbed.Must(agent.SubscribeSync("remit.decisions." + key.KeyID))
	// Remit ignores a reply subject that is not the key's own.
	for _, reply := range []string{
		"", "remit.log.registry.0", "remit.decisions." + key.KeyID + "x.y", "remit.decisions." + key.KeyID + ".*",
	} {
		if err := agent.PublishMsg(&nats.Msg{
			Subject: "remit.intents." + key.KeyID, Reply: reply,
			Data: testkit.CloudEvent("remit.intent.v1", testkit.IntentJSON(`"user":"u"`)),
		}); err != nil {
			t.Fatal(err)
		}
		answer := testkit.Decode[api.CloudEvent](string(testbed.Must(answers.NextMsg(testkit.Timeout)).Data))
		testkit.Equal(t, "the answer", answer.Type+" "+answer.CausationID, "remit.decision.v1 e-1")
		testkit.Equal(t, "the permit", testkit.Decode[api.Decision](string(answer.Data)).Permit,
			testbed.Must(s.As(key).Decision(t.Context(), "i")).Permit)
	}

	for _, test := range []struct{ eventType, data, answerType, holds string }{
		{"remit.completion.v1", `{"intent_id":"i","outcome":"success"}`, "remit.receipt.v1", `"cost_usd":"0.01"`},
		{"remit.completion.v1", `{"outcome":"success"}`, "remit.problem.v1", "intent_id is required"},
		{"remit.intent.v1", testkit.IntentJSON(`"user":"other"`), "remit.problem.v1", `"intent_id":"i"`},
		{"remit.intent.v1", testkit.IntentJSON(`"usr":"u"`), "remit.problem.v1", "not a known field"},
		{"remit.intent.v1", testkit.IntentJSON(`"arguments":{"a":"` + strings.Repeat("x", 1<<20) + `"}`), "remit.problem.v1", "too_large"},
		{"remit.intent.v1", `{`, "remit.problem.v1", "malformed"},
		{"remit.key.created.v1", `{}`, "remit.problem.v1", "type must be"},
	} {
		answer := agent.Send(test.eventType, test.data)
		testkit.Equal(t, test.holds, answer.Type, test.answerType)
		testkit.Contains(t, string(answer.Data), test.holds)
	}
}

func TestAKeyHasOnlyItsOwnSubjectsAndOnlyWhileItLasts(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key, other := s.NewBot(), s.NewBot()
	agent, bystander := s.ConnectNATS(key), s.ConnectNATS(other)
	refused := func(what string, err error) {
		if err == nil {
			select {
			case err = <-agent.Errors:
			case <-time.After(testkit.Timeout):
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

	shortLived := testbed.Must(s.Root().CreateKey(t.Context(), api.KeyRequest{Grant: api.Grant{Tenant: "acme", Role: "bot"}, TTL: "3s"}))
	expiring := s.ConnectNATS(shortLived)
	s.CLI("key", "revoke", key.KeyID)
	testbed.Eventually(t, "the revoked key is disconnected", agent.IsClosed)
	testbed.Eventually(t, "the expired key is disconnected", expiring.IsClosed)
	for _, secret := range []string{key.Secret, shortLived.Secret, "wrong", ""} {
		if _, err := s.DialNATS(secret); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting with %.12q: %v", secret, err)
		}
	}
	testkit.Equal(t, "another key's connection", bystander.Ask(testkit.Intent(1, "run", "search")).Decision, api.Allow)
}

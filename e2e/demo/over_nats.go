package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
)

// loopUntilStopped searches over NATS again and again, until the run's budget stops it.
func (a *agent) loopUntilStopped(ctx context.Context) error {
	conn, err := nats.Connect(*natsURL, nats.Token(a.key.Secret), nats.CustomInboxPrefix(api.DecisionsSubject(a.key.KeyID)))
	if err != nil {
		return err
	}
	defer conn.Close()

	const tool, maxSearches = "docs.search", 100
	for n := 1; n <= maxSearches; n++ {
		intent := a.intent(fmt.Sprintf("search-%d", n), tool, `{"query": "printer offline"}`)
		var decision api.Decision
		if err := a.request(ctx, conn, api.TypeIntent, intent, &decision); err != nil {
			return err
		}
		if decision.Decision != api.Allow {
			return expect(tool, &decision, api.ReasonLimitReached)
		}
		report := api.Completion{IntentID: intent.IntentID, Outcome: api.OutcomeSuccess}
		if err := errors.Join(expect(tool, &decision, ""), a.request(ctx, conn, api.TypeCompletion, report, new(api.Receipt))); err != nil {
			return err
		}
	}
	return errors.New("nothing stopped the loop")
}

func (a *agent) request(ctx context.Context, conn *nats.Conn, eventType string, data, reply any) error {
	encoded, dataErr := json.Marshal(data)
	event, eventErr := json.Marshal(api.CloudEvent{
		SpecVersion: "1.0", ID: rand.Text(), Source: "support-bot", Type: eventType, Data: encoded,
	})
	if err := errors.Join(dataErr, eventErr); err != nil {
		return err
	}
	message, err := conn.RequestWithContext(ctx, api.IntentsSubject(a.key.KeyID), event)
	if err != nil {
		return err
	}
	var answer api.CloudEvent
	if err := json.Unmarshal(message.Data, &answer); err != nil {
		return err
	}
	if answer.Type == api.TypeProblem {
		return errors.New(string(answer.Data))
	}
	return json.Unmarshal(answer.Data, reply)
}

package gateway

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/fair"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/strictjson"
	"github.com/remit-gateway/remit/internal/telemetry"
)

const (
	// keyCheckInterval is how long a connection can outlast its key. Its messages are refused from the first moment.
	keyCheckInterval = 250 * time.Millisecond
	agentsRoute      = "NATS remit.intents"
)

func (g *gateway) subscribeAgents(ctx context.Context) error {
	slots, lasting := &fair.Pool{Limit: MaxInFlight}, context.WithoutCancel(ctx)
	err := g.fromAgents.Subscribe(g.Agents.conn, api.IntentsSubject("*"), func(message *nats.Msg) {
		tenant := g.tenantOf(strings.TrimPrefix(message.Subject, api.IntentsSubject("")))
		if !slots.Take(tenant, 1) {
			g.answerAgent(lasting, message, errBusy)
			return
		}
		g.fromAgents.Go(func() {
			defer slots.Give(tenant, 1)
			g.answerAgent(lasting, message, nil)
		})
	})
	if err := errors.Join(err, g.Agents.conn.Flush()); err != nil {
		return err
	}
	g.Agents.authenticate.Store(new(func(secret string) (*catalog.Key, error) { return g.authenticate(ctx, secret) }))
	return nil
}

// watchAgents answers what has been sent before it returns.
func (g *gateway) watchAgents(ctx context.Context) error {
	for ticks := time.Tick(keyCheckInterval); ; {
		select {
		case <-ticks:
			g.dropEndedKeys()
		case <-ctx.Done():
			draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.ShutdownPatience)
			defer cancel()
			g.fromAgents.Drain(draining)
			return g.Agents.conn.Flush()
		}
	}
}

func (g *gateway) dropEndedKeys() {
	g.Agents.drop(func(keyID string) bool {
		return errors.Is(g.Peek(func(registry *catalog.Catalog, now time.Time) error {
			_, err := registry.Usable(keyID, now)
			return err
		}), catalog.ErrBadKey)
	})
}

// agentMessage is a message from an agent. Only its own key can publish to a subject, so the subject says who sent it.
type agentMessage struct {
	keyID      string
	event      api.CloudEvent
	intent     api.Intent
	completion api.Completion
	answer     api.Answer
}

// answerAgent answers every message, with a problem if it cannot be carried out or if there is a refusal.
func (g *gateway) answerAgent(ctx context.Context, message *nats.Msg, refusal error) {
	received := &agentMessage{keyID: strings.TrimPrefix(message.Subject, api.IntentsSubject(""))}
	var answer api.CloudEvent
	err, began := received.read(message.Data), time.Now()
	ctx, span := telemetry.Begin(ctx, agentsRoute, received.event.Traceparent)
	switch {
	case err != nil:
	case refusal != nil:
		err = refusal
	case received.event.Type == api.TypeIntent:
		intent := commands.TracedIntent{Intent: received.intent, TraceID: traceID(received.event.Traceparent)}
		answer.Type = api.TypeDecision
		answer.Data, err = askRaw(ctx, g, received.keyID, commands.Decide, intent)
	case received.event.Type == api.TypeAnswer:
		answer.Type = api.TypeAnswered
		answer.Data, err = askRaw(ctx, g, received.keyID, commands.Answer, received.answer)
	default:
		answer.Type = api.TypeReceipt
		answer.Data, err = askRaw(ctx, g, received.keyID, commands.Complete, commands.Report{Completion: received.completion})
	}
	failure := bus.ProblemOf(agentsRoute, err)
	if count(agentsRoute, span.End(failure), began); failure != nil {
		problem := *failure
		problem.IntentID = echo(received.intent.IntentID + received.completion.IntentID + received.answer.IntentID)
		answer.Type = api.TypeProblem
		answer.Data, _ = json.Marshal(&problem)
	}
	answer.CausationID = echo(received.event.ID)
	g.tellAgent(answerSubject(received.keyID, message.Reply), answer)
}

func (g *gateway) tellAgent(subject string, event api.CloudEvent) {
	event.SpecVersion, event.ID, event.Source = "1.0", ident.New(""), "remit"
	encoded, _ := json.Marshal(&event)
	_ = g.Agents.conn.Publish(subject, encoded) // an agent that hears nothing asks again
}

func (m *agentMessage) read(data []byte) error {
	const envelopeRoom = 4 << 10
	if len(data) > MaxBodyBytes+envelopeRoom {
		return errTooLarge(MaxBodyBytes)
	}
	if err := strictjson.DecodeKnown(data, &m.event); err != nil {
		return err
	}
	switch event := &m.event; {
	case len(event.Data) > MaxBodyBytes:
		return errTooLarge(MaxBodyBytes)
	case event.SpecVersion != "1.0" || event.ID == "" || event.Source == "" || event.Data == nil:
		return api.CodeInvalid.Problemf(`a message must be a structured CloudEvent, with specversion "1.0", id, source, type and data`)
	case event.Type == api.TypeIntent:
		return strictjson.Decode(event.Data, &m.intent)
	case event.Type == api.TypeCompletion:
		return strictjson.Decode(event.Data, &m.completion)
	case event.Type == api.TypeAnswer:
		return strictjson.Decode(event.Data, &m.answer)
	default:
		return api.CodeInvalid.Problemf("type must be %s, %s or %s", api.TypeIntent, api.TypeCompletion, api.TypeAnswer)
	}
}

// echo returns an id that is fit to be sent back.
func echo(id string) string {
	if ident.Fault(id) != "" {
		return ""
	}
	return id
}

// answerSubject honours a reply subject only among the key's own, since the sender can name any.
func answerSubject(keyID, reply string) string {
	own := api.DecisionsSubject(keyID)
	if strings.HasPrefix(reply, own+".") && server.IsValidLiteralSubject(reply) {
		return reply
	}
	return own
}

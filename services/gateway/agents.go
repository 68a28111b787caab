package gateway

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

const (
	// keyCheckInterval is how long a connection can outlast its key. Its messages are refused from the first moment.
	keyCheckInterval = 250 * time.Millisecond
	agentsRoute      = "NATS remit.intents"
)

// agentWork counts the messages that are being worked on.
type agentWork struct {
	mu       sync.RWMutex
	draining bool
	running  sync.WaitGroup
}

// start does nothing once the work is being drained.
func (w *agentWork) start(work func()) (started bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if !w.draining {
		w.running.Go(work)
	}
	return !w.draining
}

// drain returns once all that has been started has ended, or after the timeout.
func (w *agentWork) drain(timeout time.Duration) {
	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	idle := make(chan struct{})
	go func() {
		w.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(timeout):
	}
}

var errStopping = api.CodeUnavailable.Problemf("this gateway is stopping; retry, with the same id")

func (g *gateway) serveAgents(ctx context.Context) {
	slots, lasting := &fair.Pool{Limit: edge.MaxInFlight}, context.WithoutCancel(ctx)
	g.Agents.handler.Store(&agentHandler{
		authenticate: func(secret string) (*catalog.Key, error) { return g.Authenticate(ctx, secret, nil) },
		receive: func(message *agentMessage) {
			tenant := message.key.Tenant
			if !slots.Take(tenant, 1) {
				g.answerAgent(lasting, message, edge.ErrBusy)
				return
			}
			message.claim.Retain()
			finish := func(refusal error) {
				defer slots.Give(tenant, 1)
				defer message.claim.Release()
				g.answerAgent(lasting, message, refusal)
			}
			if !g.fromAgents.start(func() { finish(nil) }) {
				finish(errStopping)
			}
		},
	})
}

// watchAgents answers what has been sent before it returns.
func (g *gateway) watchAgents(ctx context.Context) error {
	for ticks := time.Tick(keyCheckInterval); ; {
		select {
		case <-ticks:
			g.dropEndedKeys()
		case <-ctx.Done():
			g.fromAgents.drain(g.ShutdownPatience)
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

// agentMessage is a message from an agent.
type agentMessage struct {
	key   *catalog.Key
	reply string
	data  []byte
	claim *fair.Claim

	// These are read from the data.
	event      api.CloudEvent
	intent     api.Intent
	completion api.Completion
	answer     api.Answer
}

// answerAgent answers every message, with a problem if it cannot be carried out or if there is a refusal.
func (g *gateway) answerAgent(ctx context.Context, received *agentMessage, refusal error) {
	var answer api.CloudEvent
	keyID, began := received.key.KeyID, time.Now()
	if refusal == nil {
		refusal = received.claim.Grow(ctx, fair.Working, arguments.Memory(received.data))
	}
	err := received.read(received.data) // also for a refusal, which names the message; the arguments stay unparsed
	ctx, span := telemetry.Begin(ctx, agentsRoute, received.event.Traceparent)
	switch {
	case err != nil:
	case refusal != nil:
		err = refusal
	case received.event.Type == api.TypeIntent:
		intent := commands.TracedIntent{Intent: received.intent, TraceID: edge.TraceID(received.event.Traceparent)}
		answer.Type = api.TypeDecision
		answer.Data, err = edge.SendRaw(ctx, g.client, keyID, commands.Decide, intent)
	case received.event.Type == api.TypeAnswer:
		answer.Type = api.TypeAnswered
		answer.Data, err = edge.SendRaw(ctx, g.client, keyID, commands.Answer, received.answer)
	default:
		answer.Type = api.TypeReceipt
		answer.Data, err = edge.SendRaw(ctx, g.client, keyID, commands.Complete, commands.Report{Completion: received.completion})
	}
	failure := bus.ProblemOf(agentsRoute, err)
	if edge.CountRequest(agentsRoute, span.End(failure), began); failure != nil {
		problem := *failure
		problem.IntentID = echo(received.intent.IntentID + received.completion.IntentID + received.answer.IntentID)
		answer.Type = api.TypeProblem
		answer.Data, _ = json.Marshal(&problem)
	}
	answer.CausationID = echo(received.event.ID)
	g.tellAgent(answerSubject(keyID, received.reply), answer)
}

func (g *gateway) tellAgent(subject string, event api.CloudEvent) {
	event.SpecVersion, event.ID, event.Source = "1.0", ident.New(""), "remit"
	encoded, _ := json.Marshal(&event)
	_ = g.Agents.conn.Publish(subject, encoded) // an agent that hears nothing asks again
}

func (m *agentMessage) read(data []byte) error {
	const envelopeRoom = 4 << 10
	if len(data) > edge.MaxBodyBytes+envelopeRoom {
		return edge.BodyTooLarge(edge.MaxBodyBytes)
	}
	if err := strictjson.DecodeKnown(data, &m.event); err != nil {
		return err
	}
	switch event := &m.event; {
	case len(event.Data) > edge.MaxBodyBytes:
		return edge.BodyTooLarge(edge.MaxBodyBytes)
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

func (g *gateway) notifyReady(key events.IntentKey) {
	if g.Agents != nil && key.TaskID == "" {
		data, _ := json.Marshal(api.Ready{IntentID: key.IntentID})
		g.tellAgent(api.DecisionsSubject(key.KeyID), api.CloudEvent{Type: api.TypeReady, Data: data})
	}
}

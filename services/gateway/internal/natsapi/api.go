package natsapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

const (
	// keyCheckInterval is how long a connection can outlast its key. The services refuse its messages at once.
	keyCheckInterval = 250 * time.Millisecond
	// routeName stands for all messages from agents in metrics, spans and logs.
	routeName = "NATS remit.intents"
)

var errStopping = api.CodeUnavailable.Problemf("this gateway is stopping; retry, with the same id")

// API handles the messages that agents publish to a Server.
type API struct {
	server       *Server
	registry     *edge.Registry
	client       *edge.Client
	drainTimeout time.Duration

	// running ends when the gateway is told to stop. Messages are handled under detached, which does not, so that
	// those in flight are still answered. Start sets both.
	running, detached context.Context

	inFlight fair.Pool
	handlers drainGroup
}

// New returns an API that does nothing until Start. When the gateway stops, messages in flight have drainTimeout to finish.
func New(server *Server, registry *edge.Registry, client *edge.Client, drainTimeout time.Duration) *API {
	return &API{server: server, registry: registry, client: client, drainTimeout: drainTimeout, inFlight: fair.Pool{Limit: edge.MaxInFlight}}
}

// Start lets agents connect. The context is the gateway's.
func (a *API) Start(ctx context.Context) {
	a.running = ctx
	a.detached = context.WithoutCancel(ctx)
	a.server.api.Store(a)
}

// delivery is a message as a connection has read it, before it is decoded.
type delivery struct {
	key *catalog.Key
	// replyTo is the reply subject that the agent has named, or "".
	replyTo string
	data    []byte
	// claim is the message's memory. The connection releases it when receive returns.
	claim *fair.Claim
}

// receive handles a message in a goroutine of its own, so that the connection can read the next one. A message that
// cannot be admitted is refused at once.
func (a *API) receive(d *delivery) {
	tenant := d.key.Tenant
	if !a.inFlight.Take(tenant, 1) {
		a.handle(d, edge.ErrBusy)
		return
	}
	d.claim.Retain()
	handleAndRelease := func(refusal error) {
		defer a.inFlight.Release(tenant, 1)
		defer d.claim.Release()
		a.handle(d, refusal)
	}
	if !a.handlers.start(func() { handleAndRelease(nil) }) {
		handleAndRelease(errStopping)
	}
}

// handle decodes a message, sends its command, and publishes the reply or a problem. Every message gets one or the
// other. If refusal is set, no command is sent.
func (a *API) handle(d *delivery, refusal error) {
	started := time.Now()
	if refusal == nil {
		refusal = d.claim.Grow(a.detached, fair.Working, arguments.Memory(d.data))
	}
	// A refused message is decoded too, because the problem must name it. That leaves its arguments unparsed, so it
	// takes little memory.
	var m message
	err := cmp.Or(m.decode(d.data), refusal)

	ctx, span := telemetry.Begin(a.detached, routeName, m.event.Traceparent)
	var reply api.CloudEvent
	if err == nil {
		reply, err = a.send(ctx, d.key.KeyID, &m)
	}
	problem := bus.ProblemOf(routeName, err)
	edge.CountRequest(routeName, span.End(problem), started)

	if problem != nil {
		reply = m.problemEvent(*problem)
	}
	reply.CausationID = echoID(m.event.ID)
	a.publish(replySubject(d.key.KeyID, d.replyTo), reply)
}

// send sends the command for a decoded message, and returns the type and the data of the reply.
func (a *API) send(ctx context.Context, keyID string, m *message) (reply api.CloudEvent, err error) {
	switch m.event.Type {
	case api.TypeIntent:
		intent := commands.TracedIntent{Intent: m.intent, TraceID: edge.TraceID(m.event.Traceparent)}
		reply.Type = api.TypeDecision
		reply.Data, err = edge.SendRaw(ctx, a.client, keyID, commands.Decide, intent)
	case api.TypeAnswer:
		reply.Type = api.TypeAnswered
		reply.Data, err = edge.SendRaw(ctx, a.client, keyID, commands.Answer, m.answer)
	default: // decode admits no other type than api.TypeCompletion
		reply.Type = api.TypeReceipt
		reply.Data, err = edge.SendRaw(ctx, a.client, keyID, commands.Complete, commands.CompletionReport{Completion: m.completion})
	}
	return reply, err
}

// publish completes an event's envelope and sends it. A failure is ignored: an agent that gets no reply asks again.
func (a *API) publish(subject string, event api.CloudEvent) {
	event.SpecVersion = specVersion
	event.ID = ident.New("")
	event.Source = "remit"
	encoded, _ := json.Marshal(&event)
	_ = a.server.publisher.Publish(subject, encoded)
}

// NotifyReady tells an agent that its pending intent is worth sending again. Purchases are not asked for over NATS, so
// it ignores those.
func (a *API) NotifyReady(intent events.IntentKey) {
	if intent.TaskID != "" {
		return
	}
	data, _ := json.Marshal(api.Ready{IntentID: intent.IntentID})
	a.publish(api.DecisionsSubject(intent.KeyID), api.CloudEvent{Type: api.TypeReady, Data: data})
}

// Maintain disconnects ended keys until the context ends. It then answers the messages in flight before it returns.
func (a *API) Maintain(ctx context.Context) error {
	ticks := time.Tick(keyCheckInterval)
	for {
		select {
		case <-ticks:
			a.DisconnectEndedKeys()
		case <-ctx.Done():
			a.handlers.drain(a.drainTimeout)
			return a.server.publisher.Flush()
		}
	}
}

// DisconnectEndedKeys closes the connections whose key or secret is no longer valid. While the registry is being
// rebuilt, it closes none.
func (a *API) DisconnectEndedKeys() {
	a.server.disconnect(func(secretSHA256 string) bool {
		err := a.registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
			_, _, err := registry.ActiveKeyWithSecret(secretSHA256, now)
			return err
		})
		return errors.Is(err, catalog.ErrBadKey)
	})
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// MaxInFlight bounds the requests of one command that an instance works on at once. Past it, they are refused.
const MaxInFlight = 16_384

// Route joins a command to the function that answers it.
type Route struct {
	service events.Service
	name    string
	timeout time.Duration
	handle  func(context.Context, []byte) ([]byte, error)
	// typed is handle for a request that has not been encoded.
	typed any
}

// Intake is subscriptions, and the work on what they have brought.
type Intake struct {
	subscriptions []*nats.Subscription
	// work counts each subscription too, until it has closed.
	work sync.WaitGroup
}

// Subscribe gives messages to a function, one at a time, which passes to Go what it is to work on.
func (i *Intake) Subscribe(conn *nats.Conn, subject string, take nats.MsgHandler) error {
	subscription, err := conn.Subscribe(subject, take)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	i.work.Add(1)
	subscription.SetClosedHandler(func(string) { i.work.Done() })
	i.subscriptions = append(i.subscriptions, subscription)
	return nil
}

// Go works beside the subscriptions.
func (i *Intake) Go(work func()) { i.work.Go(work) }

// Drain takes nothing new, and returns once all that was sent has been worked on, or the context ends.
func (i *Intake) Drain(ctx context.Context) {
	for _, subscription := range i.subscriptions {
		_ = subscription.Drain() // it fails only without a connection
	}
	idle, done := context.WithCancel(ctx)
	go func() {
		i.work.Wait()
		done()
	}()
	<-idle.Done()
}

// Serve answers the routes' commands until the intake is drained, which it must be even after an error.
// It returns as soon as they can be sent.
func (b *Bus) Serve(intake *Intake, routes ...Route) error {
	for _, route := range routes {
		b.served.Store(route.name, route)
		slots := make(chan struct{}, MaxInFlight)
		if err := intake.Subscribe(b.Conn, subject(route.name, b.Members.ID), func(request *nats.Msg) {
			if !wantsReply(request) || !b.Members.IsCurrent() {
				return
			}
			select {
			case slots <- struct{}{}:
				intake.Go(func() {
					defer func() { <-slots }()
					route.answer(b.Conn, request)
				})
			default:
				route.reply(b.Conn, request, nil, api.CodeOverloaded.Problemf("%d requests are already being worked on; retry shortly", MaxInFlight))
			}
		}); err != nil {
			return err
		}
	}
	return b.Flush()
}

// wantsReply is false for a sender that would have the reply land elsewhere, such as in the log.
func wantsReply(request *nats.Msg) bool { return strings.HasPrefix(request.Reply, "_INBOX") }

func (r Route) answer(conn *nats.Conn, request *nats.Msg) {
	body, err := r.work(context.Background(), request.Header.Get(traceHeader), func(ctx context.Context) ([]byte, error) {
		body, err := unpack(ctx, conn, request)
		if err != nil {
			return nil, err
		}
		return r.handle(ctx, body)
	})
	r.reply(conn, request, body, ProblemOf(r.name, err))
}

// work gives a command its time and its span. Every error is an *api.Problem.
func (r Route) work(ctx context.Context, traceparent string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	ctx, span := telemetry.Begin(ctx, r.name, traceparent)
	body, err := do(ctx)
	problem := ProblemOf(r.name, err)
	if telemetry.Commands.WithLabelValues(r.name, span.End(problem)).Inc(); problem != nil {
		return nil, problem
	}
	return body, nil
}

// reply sends the body or the problem. If that fails, the caller's time-out tells it so.
func (r Route) reply(conn *nats.Conn, request *nats.Msg, body []byte, problem *api.Problem) {
	if problem != nil {
		body, _ = json.Marshal(problem, jsontext.AllowInvalidUTF8(true))
	}
	message, withdraw, err := pack(conn, r.service, body)
	if err != nil {
		return
	}
	if message.Subject = request.Reply; message.Header != nil {
		time.AfterFunc(r.timeout, withdraw)
	}
	if problem != nil {
		setHeader(message, problemHeader, "true")
	}
	_ = conn.PublishMsg(message)
}

// logged has the second in which each kind of request last failed.
var logged sync.Map

// ProblemOf returns the *api.Problem in an error, or nil for none. Any other error is Remit's own failure: it is logged,
// and the caller is told only to retry.
func ProblemOf(doing string, err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok || err == nil {
		return problem
	}
	if last, _ := logged.Swap(doing, time.Now().Unix()); last != time.Now().Unix() { // an outage fails them all
		slog.Error("a request failed", "request", doing, "cause", err)
	}
	return api.CodeUnavailable.Problemf("the request could not be carried out; retry, with the same id if there is one")
}

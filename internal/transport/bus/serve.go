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

// MaxInFlight limits the requests of one command that an instance works on at once. Past it, they are refused.
//
//remit:limit Requests | count | Requests of one kind in flight at a service
const MaxInFlight = 16_384

// Route joins a command to the function that answers it.
type Route struct {
	service events.Service
	name    string
	timeout time.Duration
	handle  func(context.Context, []byte) ([]byte, error)
	// typed is like handle, for a request that has not been encoded.
	typed any
}

// Receiver holds subscriptions and the goroutines that work on their messages, so that they can be drained together.
type Receiver struct {
	subscriptions []*nats.Subscription
	// work counts the goroutines, and also each subscription until it has closed.
	work sync.WaitGroup
}

// Subscribe calls a function with each message, one at a time. The function should start any slow work with Go.
func (i *Receiver) Subscribe(conn *nats.Conn, subject string, handle nats.MsgHandler) error {
	subscription, err := conn.Subscribe(subject, handle)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	i.work.Add(1)
	subscription.SetClosedHandler(func(string) { i.work.Done() })
	i.subscriptions = append(i.subscriptions, subscription)
	return nil
}

// Go runs work in a goroutine that Drain waits for.
func (i *Receiver) Go(work func()) { i.work.Go(work) }

// Drain stops receiving, and returns once every message already sent has been handled, or the context ends.
func (i *Receiver) Drain(ctx context.Context) {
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

// Serve subscribes to the routes' commands, and returns as soon as they can be sent. They are answered until the
// receiver is drained. The caller must drain it even if Serve fails.
func (b *Bus) Serve(receiver *Receiver, routes ...Route) error {
	for _, route := range routes {
		b.served.Store(route.name, route)
		slots := make(chan struct{}, MaxInFlight)
		if err := receiver.Subscribe(b.Conn, subject(route.name, b.Members.ID), func(request *nats.Msg) {
			if !repliesToInbox(request) || !b.Members.IsCurrent() {
				return
			}
			select {
			case slots <- struct{}{}:
				receiver.Go(func() {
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

// repliesToInbox guards against a sender that names another subject for the reply, such as the log's, to make a service
// publish there.
func repliesToInbox(request *nats.Msg) bool { return strings.HasPrefix(request.Reply, "_INBOX") }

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

// work runs a command with its timeout, trace span and metric. Every error is an *api.Problem.
func (r Route) work(ctx context.Context, traceparent string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	ctx, span := telemetry.Begin(ctx, r.name, traceparent)
	body, err := do(ctx)
	problem := ProblemOf(r.name, err)
	telemetry.Commands.WithLabelValues(r.name, span.End(problem)).Inc()
	if problem != nil {
		return nil, problem
	}
	return body, nil
}

// reply sends the body or the problem. If that fails, the caller times out.
func (r Route) reply(conn *nats.Conn, request *nats.Msg, body []byte, problem *api.Problem) {
	if problem != nil {
		body, _ = json.Marshal(problem, jsontext.AllowInvalidUTF8(true))
	}
	message, withdraw, err := pack(conn, r.service, body)
	if err != nil {
		return
	}
	message.Subject = request.Reply
	if message.Header != nil { // the body is fetched in parts
		time.AfterFunc(r.timeout, withdraw)
	}
	if problem != nil {
		setHeader(message, problemHeader, "true")
	}
	_ = conn.PublishMsg(message)
}

// logged holds the second in which each kind of request last failed. An outage fails every request, so only one failure
// a second is logged.
var logged sync.Map

// ProblemOf returns the *api.Problem in an error, or nil for nil. Any other error is Remit's own failure. It is logged,
// and the caller is told only to retry.
func ProblemOf(request string, err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok || err == nil {
		return problem
	}
	if last, _ := logged.Swap(request, time.Now().Unix()); last != time.Now().Unix() {
		slog.Error("a request failed", "request", request, "cause", err)
	}
	return api.CodeUnavailable.Problemf("the request could not be carried out; retry, with the same id if there is one")
}

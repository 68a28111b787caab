// Package bus carries commands from the edge to the services, as NATS requests. They are never stored.
package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

const (
	problemHeader, traceHeader = "Remit-Problem", "traceparent"
	// takeoverPatience is how long a command waits for a standby to take over.
	takeoverPatience = election.Lease + 4*election.Beat
)

// Gateway is the service that sends commands. It writes no log.
const Gateway events.Service = "gateway"

// Bus is a process's connection, and who can be reached on it.
type Bus struct {
	*nats.Conn
	Members *election.Members

	served sync.Map // of Route, by name: those that this process has answered at some time
}

// Command is a request that one service answers.
type Command[Request, Reply any] struct {
	Service events.Service
	// Name is the service's, a dot, and its own.
	Name string
	// Timeout is how long the service works on it.
	Timeout time.Duration
}

// subject ends in the id of the instance that a command is for, since one that is paused stays subscribed.
func subject(name, instance string) string { return "remit.commands." + name + "." + instance }

// Decode reads what Call has returned.
func (c Command[Request, Reply]) Decode(encoded []byte, err error) (reply Reply, _ error) {
	if err == nil && json.Unmarshal(encoded, &reply) != nil {
		err = c.unanswered()
	}
	return reply, err
}

// Call sends the command, and returns its reply's JSON. Every error is an *api.Problem.
func (c Command[Request, Reply]) Call(ctx context.Context, b *Bus, request Request) ([]byte, error) {
	const replyTime = time.Second
	if route, handle := c.here(b, &request); handle != nil {
		defer crashOnPanic()
		return route.work(context.WithoutCancel(ctx), "", func(ctx context.Context) ([]byte, error) { return handle(ctx, request) })
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout+replyTime)
	defer cancel()
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, strictjson.ErrTooDeep // nothing else can be decoded at the edge and then not be encoded
	}
	message, withdraw, err := pack(b.Conn, Gateway, encoded)
	if err != nil {
		return nil, c.unanswered()
	}
	defer withdraw()
	if traceparent := telemetry.Traceparent(ctx); traceparent != "" {
		setHeader(message, traceHeader, traceparent)
	}
	answer, err := c.deliver(ctx, cancel, b, message)
	if err != nil {
		return nil, err
	}
	body, err := unpack(ctx, b.Conn, answer)
	if err != nil {
		return nil, c.unanswered()
	}
	if answer.Header.Get(problemHeader) == "" {
		return body, nil
	}
	problem := new(api.Problem)
	if json.Unmarshal(body, problem) != nil {
		return nil, c.unanswered()
	}
	return nil, problem
}

// crashOnPanic ends the process, as a panic in any other command does. net/http would go on, with the service's state locked for ever.
func crashOnPanic() {
	if cause := recover(); cause != nil {
		report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
		go func() { panic(report) }()
		select {}
	}
}

// Plain is a request that can say that it is as it would be after JSON had carried it. One that cannot be written as JSON,
// as with a text that is not UTF-8, must never reach a service.
type Plain interface{ IsPlain() bool }

// here returns the function that answers a plain request if this process is where it goes, which spares it the way through NATS.
func (c Command[Request, Reply]) here(b *Bus, request *Request) (route Route, handle func(context.Context, Request) ([]byte, error)) {
	if plain, ok := any(request).(Plain); ok && plain.IsPlain() && b.Members.Leadership(c.Service).Active.ID == b.Members.ID {
		served, _ := b.served.Load(c.Name)
		route, _ = served.(Route)
		handle, _ = route.typed.(func(context.Context, Request) ([]byte, error))
	}
	return route, handle
}

// deliver gives a message to the active instance. It waits for a takeover, but sends again only what NATS says that nobody got.
func (c Command[Request, Reply]) deliver(ctx context.Context, giveUp context.CancelFunc, b *Bus, message *nats.Msg) (*nats.Msg, error) {
	var late <-chan time.Time
	for b.IsConnected() {
		outlook := b.Members.Leadership(c.Service)
		if active := outlook.Active; active.ID != "" {
			message.Subject = subject(c.Name, active.ID)
			stop := context.AfterFunc(active.Serving, giveUp)
			answer, err := b.RequestMsgWithContext(ctx, message)
			if stop(); err == nil {
				return answer, nil
			} else if !errors.Is(err, nats.ErrNoResponders) {
				return nil, c.unanswered()
			}
		}
		if !outlook.Hopeful {
			break
		} else if late == nil {
			late = time.After(takeoverPatience)
		}
		select {
		case <-outlook.Changed:
			continue
		case <-time.After(election.Beat):
			continue
		case <-late:
		case <-ctx.Done():
		}
		break
	}
	return nil, api.CodeUnavailable.Problemf("no instance of %s can be reached; retry, with the same id if there is one", c.Service)
}

func (c Command[Request, Reply]) unanswered() error {
	return api.CodeUnavailable.Problemf("%s did not answer; retry, with the same id if there is one", c.Service)
}

// Handle returns the route by which Serve gives this command to a function.
func (c Command[Request, Reply]) Handle(handle func(context.Context, Request) (Reply, error)) Route {
	typed := func(ctx context.Context, request Request) ([]byte, error) {
		reply, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(&reply)
		if err != nil {
			return nil, fmt.Errorf("encode the reply: %w", err)
		}
		return encoded, nil
	}
	return Route{service: c.Service, name: c.Name, timeout: c.Timeout, typed: typed, handle: func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if json.Unmarshal(body, &request) != nil {
			return nil, errors.New("the command cannot be decoded") // the decoder's own error may quote arguments
		}
		return typed(ctx, request)
	}}
}

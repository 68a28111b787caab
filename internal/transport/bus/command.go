// Package bus carries commands from the gateway to the services, as NATS requests that are never stored. Package
// commands declares each Command. The gateway sends one with Call, and a service answers it with Handle and Serve.
//
// A command goes to the service's active instance, which package election names. If that instance is in the same
// process, intents and completions skip NATS and become a function call.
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
	// takeoverTimeout is how long a command waits for a standby to take over.
	takeoverTimeout = election.Lease + 4*election.HeartbeatInterval
)

// Gateway is the name of the service that sends commands. It appends nothing to the log.
const Gateway events.Service = "gateway"

// Bus is a process's connection to NATS, with the instances that can be reached over it.
type Bus struct {
	*nats.Conn
	Members *election.Members

	// served holds every Route that this process has served, by name, for calls within the process.
	served sync.Map
}

// Command is a request that one service answers.
type Command[Request, Reply any] struct {
	Service events.Service
	// Name is the service's name and the command's, joined by a dot.
	Name string
	// Timeout is how long the service works on it.
	Timeout time.Duration
}

// subject includes the id of the instance that a command is for. A paused instance stays subscribed, so on a shared
// subject it would go on receiving commands after it was replaced.
func subject(name, instance string) string { return "remit.commands." + name + "." + instance }

// Decode turns the results of Call into the reply.
func (c Command[Request, Reply]) Decode(encoded []byte, err error) (reply Reply, _ error) {
	if err == nil && json.Unmarshal(encoded, &reply) != nil {
		err = c.unanswered()
	}
	return reply, err
}

// Call sends the command, and returns its reply's JSON. Every error is an *api.Problem.
func (c Command[Request, Reply]) Call(ctx context.Context, b *Bus, request Request) ([]byte, error) {
	const replyTime = time.Second
	if route, handle := c.local(b, &request); handle != nil {
		defer crashOnPanic()
		return route.work(context.WithoutCancel(ctx), "", func(ctx context.Context) ([]byte, error) { return handle(ctx, request) })
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout+replyTime)
	defer cancel()
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, strictjson.ErrTooDeep // the only way for a request that was decoded to fail to encode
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

// crashOnPanic ends the process if a command that was called in-process panics. Otherwise net/http would recover, and
// the service's state would stay locked for ever.
func crashOnPanic() {
	if cause := recover(); cause != nil {
		report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
		go func() { panic(report) }()
		select {}
	}
}

// Direct is a request that may be passed to a service in the same process without being encoded. Encoding also rejects
// strings that are not UTF-8, which must never reach the log. So IsDirect may return true only if the service checks
// every string that did not come from JSON.
type Direct interface{ IsDirect() bool }

// local returns the route and its handler if the request is Direct and the active instance is in this process.
// Otherwise the handler is nil.
func (c Command[Request, Reply]) local(b *Bus, request *Request) (route Route, handle func(context.Context, Request) ([]byte, error)) {
	if direct, ok := any(request).(Direct); ok && direct.IsDirect() && b.Members.Leadership(c.Service).Active.ID == b.Members.ID {
		served, _ := b.served.Load(c.Name)
		route, _ = served.(Route)
		handle, _ = route.typed.(func(context.Context, Request) ([]byte, error))
	}
	return route, handle
}

// deliver sends a message to the active instance, and waits for a takeover if there is none. It sends the message again
// only if NATS reports that nobody received it.
func (c Command[Request, Reply]) deliver(ctx context.Context, giveUp context.CancelFunc, b *Bus, message *nats.Msg) (*nats.Msg, error) {
	var deadline <-chan time.Time
	for b.IsConnected() {
		leadership := b.Members.Leadership(c.Service)
		if active := leadership.Active; active.ID != "" {
			message.Subject = subject(c.Name, active.ID)
			stop := context.AfterFunc(active.Serving, giveUp)
			answer, err := b.RequestMsgWithContext(ctx, message)
			stop()
			if err == nil {
				return answer, nil
			}
			if !errors.Is(err, nats.ErrNoResponders) {
				return nil, c.unanswered()
			}
		}
		if !leadership.CanTakeOver {
			break
		}
		if deadline == nil {
			deadline = time.After(takeoverTimeout)
		}
		select {
		case <-leadership.Changed:
			continue
		case <-time.After(election.HeartbeatInterval):
			continue
		case <-deadline:
		case <-ctx.Done():
		}
		break
	}
	return nil, api.CodeUnavailable.Problemf("no instance of %s can be reached; retry, with the same id if there is one", c.Service)
}

func (c Command[Request, Reply]) unanswered() error {
	return api.CodeUnavailable.Problemf("%s did not answer; retry, with the same id if there is one", c.Service)
}

// Handle binds the command to the function that answers it. Pass the result to Serve.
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
	decoding := func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if json.Unmarshal(body, &request) != nil {
			return nil, errors.New("the command cannot be decoded") // the decoder's own error may quote arguments
		}
		return typed(ctx, request)
	}
	return Route{service: c.Service, name: c.Name, timeout: c.Timeout, typed: typed, handle: decoding}
}

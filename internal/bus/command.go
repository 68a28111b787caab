// Package bus carries commands from the edge to the services, as NATS requests. They are never stored.
package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/strictjson"
)

const problemHeader = "Remit-Problem"

// Command is a request that one service answers.
type Command[Request, Reply any] struct {
	Subject string
	// Timeout is how long the service works on it.
	Timeout time.Duration
}

// Call sends the command and waits for its reply. Every error is an *api.Problem.
func (c Command[Request, Reply]) Call(ctx context.Context, conn *nats.Conn, request Request) (reply Reply, err error) {
	encoded, err := c.CallRaw(ctx, conn, request)
	if err == nil && json.Unmarshal(encoded, &reply) != nil {
		err = c.unanswered()
	}
	return reply, err
}

// CallRaw is Call for a caller that only passes the reply's JSON on.
func (c Command[Request, Reply]) CallRaw(ctx context.Context, conn *nats.Conn, request Request) ([]byte, error) {
	const replyTime = time.Second
	ctx, cancel := context.WithTimeout(ctx, c.Timeout+replyTime)
	defer cancel()
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, strictjson.ErrTooDeep // nothing else can be decoded at the edge and then not be encoded
	}
	message, withdraw, err := pack(conn, c.Subject, encoded)
	if err != nil {
		return nil, c.unanswered()
	}
	defer withdraw()
	answer, err := conn.RequestMsgWithContext(ctx, message)
	if err != nil {
		return nil, c.unanswered()
	}
	body, err := unpack(ctx, conn, answer)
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

func (c Command[Request, Reply]) unanswered() error {
	return api.CodeUnavailable.Problemf("%s did not answer; retry, with the same id if there is one", c.Subject)
}

// Handle returns the route by which Serve gives this command to a function.
func (c Command[Request, Reply]) Handle(handle func(context.Context, Request) (Reply, error)) Route {
	return Route{subject: c.Subject, timeout: c.Timeout, handle: func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if json.Unmarshal(body, &request) != nil {
			return nil, errors.New("the command cannot be decoded") // the decoder's own error may quote arguments
		}
		reply, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(reply)
		if err != nil {
			return nil, fmt.Errorf("encode the reply: %w", err)
		}
		return encoded, nil
	}}
}

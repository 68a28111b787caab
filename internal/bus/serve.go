package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
)

// MaxInFlight bounds the requests of one command that an instance works on at once. Past it, they are refused.
const MaxInFlight = 4096

// Route joins a command to the function that answers it.
type Route struct {
	subject string
	timeout time.Duration
	handle  func(context.Context, []byte) ([]byte, error)
}

// Serve answers the routes' commands until the context ends. It returns as soon as they can be sent.
func Serve(ctx context.Context, conn *nats.Conn, routes ...Route) error {
	for _, route := range routes {
		slots := make(chan struct{}, MaxInFlight)
		subscription, err := conn.QueueSubscribe(route.subject, "remit", func(request *nats.Msg) {
			select {
			case slots <- struct{}{}:
				go func() {
					defer func() { <-slots }()
					body, err := route.answer(conn, request)
					route.reply(conn, request, body, err)
				}()
			default:
				route.reply(conn, request, nil, api.CodeOverloaded.Problemf("%d requests are already being worked on; retry shortly", MaxInFlight))
			}
		})
		if err != nil {
			return fmt.Errorf("subscribe to %s: %w", route.subject, err)
		}
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
	return conn.Flush()
}

func (r Route) answer(conn *nats.Conn, request *nats.Msg) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	body, err := unpack(ctx, conn, request)
	if err != nil {
		return nil, err
	}
	return r.handle(ctx, body)
}

// reply sends the body or the error. If that fails, the caller's time-out tells it so.
func (r Route) reply(conn *nats.Conn, request *nats.Msg, body []byte, failure error) {
	if failure != nil {
		body, _ = json.Marshal(ProblemOf(r.subject, failure), jsontext.AllowInvalidUTF8(true))
	}
	message, withdraw, err := pack(conn, request.Reply, body)
	if err != nil {
		return
	}
	if message.Header != nil {
		time.AfterFunc(r.timeout, withdraw)
	}
	if failure != nil {
		setHeader(message, problemHeader, "true")
	}
	_ = conn.PublishMsg(message)
}

// ProblemOf returns the *api.Problem in an error. Any other error is Remit's own failure: it is logged,
// and the caller is told only to retry.
func ProblemOf(doing string, err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	slog.Error("a request failed", "request", doing, "cause", err)
	return api.CodeUnavailable.Problemf("the request could not be carried out; retry, with the same id if there is one")
}

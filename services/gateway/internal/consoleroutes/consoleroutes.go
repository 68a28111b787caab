// Package consoleroutes serves the requests of package consoleapi, which only the console can make.
package consoleroutes

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// bodyCopies is how many times a request's size it takes to decode, decrypt and parse it.
const bodyCopies = 8

// errNotFromConsole is not an unauthorized error, which the console would take for the end of a person's session.
var errNotFromConsole = api.CodeUnavailable.Problemf(
	"only Remit's console can make this request; it needs the gateway's console.key, and a clock that agrees with the gateway's")

// Routes returns the routes, given the console key.
func Routes(key [32]byte, client *edge.Client, sessions *consoleapi.Store) []router.Route {
	admit := func(ctx context.Context, visitor commands.ConsoleVisitor) (commands.ConsoleAccess, error) {
		return edge.Send(ctx, client, "", commands.AdmitToConsole, visitor)
	}
	return []router.Route{
		route(key, consoleapi.Admit, admit),
		route(key, consoleapi.LoadSession, sessions.Load),
		route(key, consoleapi.SaveSession, sessions.Save),
		route(key, consoleapi.EndSession, sessions.End),
	}
}

func route[Input, Reply any](
	key [32]byte, operation consoleapi.Operation[Input, Reply], serve func(context.Context, Input) (Reply, error),
) router.Route {
	sealer := operation.Sealer(key)
	handler := func(x *router.Exchange) (reply Reply, err error) {
		body, err := x.ReadBody(consoleapi.MaxRequestBytes, func(body []byte) int { return bodyCopies * len(body) })
		if err != nil {
			return reply, err
		}
		input, isGenuine := sealer.Open(string(body), time.Now())
		if !isGenuine || key == [32]byte{} {
			return reply, errNotFromConsole
		}
		ctx, cancel := context.WithTimeout(x.Context(), commands.Quick)
		defer cancel()
		return serve(ctx, input)
	}
	return router.Route{Pattern: "POST " + operation.Path(), Public: true, Handler: router.JSON(handler)}
}

package router

import (
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Route declares one HTTP operation. The router serves it, and /openapi.json is generated from it.
type Route struct {
	// Pattern is the method and the path, as http.ServeMux takes them.
	Pattern string
	// Aliases are further patterns for the same operation. The OpenAPI description leaves them out.
	Aliases []string
	// Name is the OpenAPI operationId, and Summary its description.
	Name    string
	Summary string

	// Public is set if the route needs no key.
	Public bool
	// Audience is set if the route also accepts the keys that are for it alone.
	Audience api.Audience
	// Query lists the query parameters. Any other is refused, so that a misspelt dry_run does not apply a change.
	Query []string
	// Body is a value of the request body's type, or nil. Only the OpenAPI description uses it.
	Body any
	// Status is the status of a success, if that is not 200.
	Status int

	// MaxInFlight replaces edge.MaxInFlight, if it is set.
	MaxInFlight int
	// MaxRows replaces api.MaxPageSize, if it is set, as the largest limit parameter that memory is claimed for.
	MaxRows int
	// ResponseMemory is claimed before the handler runs, for a response that can be large.
	ResponseMemory int

	// Passthrough is set if the route speaks a model provider's protocol. Its query is not checked against Query, and
	// another method on its path does not get Remit's own 405.
	Passthrough bool
	// FindSecret, if set, looks for the key in other headers when the bearer token is not one of Remit's.
	FindSecret func(http.Header) string
	// WriteProblem, if set, writes errors in the route's own format in place of application/problem+json.
	WriteProblem func(http.ResponseWriter, *http.Request, *api.Problem)

	Handler
}

// Handler is the code of a route, with the type of its response.
type Handler struct {
	// Reply is a value of the response's type, if that is JSON with a schema. Otherwise Media is its media type.
	Reply any
	Media string
	// Serve either writes a response, or returns an error and writes nothing. An *api.Problem is sent to the caller.
	// Any other error is logged, and the caller is told to retry.
	Serve func(*Exchange) error
}

// JSON returns the handler that responds with a function's result, as JSON.
func JSON[Reply any](serve func(*Exchange) (Reply, error)) Handler {
	var zero Reply
	return Handler{Reply: zero, Serve: func(x *Exchange) error {
		reply, err := serve(x)
		if err != nil {
			return err
		}
		return x.RespondJSON(reply)
	}}
}

// Static returns the handler that always responds with the same body. The body is shared, so it claims no memory.
func Static(media string, body []byte) Handler {
	return Handler{Media: media, Serve: func(x *Exchange) error {
		WriteHeader(x.Writer, http.StatusOK, media)
		_, _ = x.Writer.Write(body) // it fails only if the caller has gone
		return nil
	}}
}

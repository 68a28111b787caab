package router

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// The media types of most responses.
const (
	MediaJSON = "application/json"
	MediaText = "text/plain; charset=utf-8"
)

// Exchange is an HTTP request that the router has admitted, with the means to respond to it.
type Exchange struct {
	*http.Request
	Writer http.ResponseWriter
	Route  *Route

	// Secret is the credential that the caller sent, and KeyID and Tenant are those of its key. On a public route the
	// first two are empty, and Tenant is edge.NoTenant.
	Secret string
	KeyID  string
	Tenant string
	// Query has been checked against Route.Query. It is nil on a public or a passthrough route.
	Query url.Values
	// Claim is the request's part of the memory budget. The router releases it when the handler returns.
	Claim *fair.Claim

	// decoder is nil unless the body is compressed.
	decoder *decoder
}

// Respond writes a successful response. A write fails only if the caller has gone, so there is no error to return.
func (x *Exchange) Respond(media string, body []byte) {
	if len(body) > rowMemory { // a slow reader keeps the body in memory
		x.Claim.Add(len(body))
	}
	WriteHeader(x.Writer, cmp.Or(x.Route.Status, http.StatusOK), media)
	_, _ = x.Writer.Write(body)
}

// RespondJSON is Respond for a value. If that cannot be encoded, it writes nothing and returns the error.
func (x *Exchange) RespondJSON(value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	x.Respond(MediaJSON, body)
	return nil
}

// WriteHeader starts a response.
func WriteHeader(w http.ResponseWriter, status int, media string) {
	header := w.Header()
	header["Content-Type"] = []string{media}
	SetSecurityHeaders(header)
	w.WriteHeader(status)
}

// All responses share these header values, which saves two allocations each.
var (
	noStore = []string{"no-store"}
	noSniff = []string{"nosniff"}
)

// SetSecurityHeaders forbids caching a response, and guessing its media type.
func SetSecurityHeaders(header http.Header) {
	header["Cache-Control"] = noStore
	header["X-Content-Type-Options"] = noSniff
}

// WriteProblem responds with an error, as application/problem+json.
func WriteProblem(w http.ResponseWriter, problem *api.Problem) {
	SetProblemHeaders(w.Header(), problem)
	WriteHeader(w, problem.Status, "application/problem+json")
	_ = json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true))
}

// SetProblemHeaders sets the headers that go with a problem's status, whatever the format of the body.
func SetProblemHeaders(header http.Header, problem *api.Problem) {
	switch problem.Status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
}

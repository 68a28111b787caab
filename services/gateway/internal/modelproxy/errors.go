package modelproxy

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// proxyError is an error that comes from Remit itself, and not from the provider.
type proxyError struct {
	status        int
	code, message string
	// decision is set if the error is a refusal.
	decision *api.Decision
	// final is set if repeating the request would only get the same error.
	final bool
	// retryAfter is the value of the Retry-After header in seconds, or 0 for none.
	retryAfter int
}

// refusalOf returns the error for a decision that does not let the call run.
func refusalOf(decision *api.Decision, client modelClient, now time.Time) proxyError {
	refusal := proxyError{
		status:   http.StatusForbidden,
		code:     string(cmp.Or(decision.Reason, api.ReasonFrozen)), // An allow that may not run has no reason; see mayRun.
		message:  decision.Message,
		decision: decision,
		final:    true,
	}
	heldByOthers := decision.Continuation != nil && decision.Continuation.HeldByOthers
	switch {
	case decision.Decision == api.Pending:
		refusal.status = http.StatusTooManyRequests
		refusal.retryAfter = int(max(math.Ceil(decision.RetryAt.Sub(now).Seconds()), 1))
	case heldByOthers && client != otherClient: // A coding agent retries a 429 by itself, and the holds may be gone by then.
		refusal.status = http.StatusTooManyRequests
		refusal.retryAfter = 1
		refusal.final = false
	}
	return refusal
}

// writeProblem writes one of the gateway's ordinary problems in a provider's shape.
func writeProblem(w http.ResponseWriter, r *http.Request, provider modelapi.Provider, problem *api.Problem) {
	router.SetProblemHeaders(w.Header(), problem)
	final := problem.Status < http.StatusTooManyRequests
	failure := proxyError{status: problem.Status, code: string(problem.Code), message: problem.Detail, final: final}
	failure.write(w, r.Header, provider)
}

// write sends the error in the provider's shape. request holds the request's headers.
func (e proxyError) write(w http.ResponseWriter, request http.Header, provider modelapi.Provider) {
	if e.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(e.retryAfter))
	}
	if e.final {
		w.Header().Set("X-Should-Retry", "false")
	}
	status, code := e.statusFor(clientOf(request))
	router.WriteHeader(w, status, router.MediaJSON)
	_, _ = w.Write(modelapi.ErrorBody(provider, status, code, "Remit: "+e.message, e.decision))
}

// statusFor returns the status and the code to send. A final error gets those that make the client show its message once
// and not retry.
func (e proxyError) statusFor(client modelClient) (status int, code string) {
	status = e.status
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest // The providers answer an invalid request with 400.
	}
	switch {
	case !e.final:
		return status, e.code
	case client == claudeCode && (status == http.StatusBadRequest || status == http.StatusForbidden || status == http.StatusBadGateway):
		// After one of these, Claude Code tries other models, and shows only the last one's error.
		return http.StatusPaymentRequired, e.code
	case client == codex && status != http.StatusNotFound:
		// Codex retries any other error six times, or shows it as raw JSON.
		return http.StatusBadRequest, "invalid_prompt"
	default:
		return status, e.code
	}
}

package tokenexchange

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// reason says why an exchange was refused. It is the label of the metric.
type reason string

const (
	malformed        reason = "malformed"
	unsupportedGrant reason = "grant_type"
	scopeRequested   reason = "scope"
	badAlgorithm     reason = "algorithm"
	unknownIssuer    reason = "issuer"
	badSignature     reason = "signature"
	wrongAudience    reason = "audience"
	expired          reason = "expired"
	notYetValid      reason = "not_yet_valid"
	notEntitled      reason = "not_entitled"
	overloaded       reason = "overloaded"
	issuerDown       reason = "issuer_down"
	unavailable      reason = "unavailable"
)

// refusal is an exchange's error. Its description never quotes a whole token.
type refusal struct {
	reason      reason
	description string
}

func refusef(why reason, format string, args ...any) *refusal {
	return &refusal{why, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.description }

// about puts the name of a parameter before the description.
func (r *refusal) about(parameter string) *refusal {
	return &refusal{r.reason, parameter + " " + r.description}
}

// refusalOf returns the refusal for any error, including those of the router and the registry.
func refusalOf(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	switch problem := bus.ProblemOf("token exchange", err); {
	case problem.Status >= http.StatusInternalServerError:
		return &refusal{unavailable, problem.Detail}
	case problem.Code == api.CodeOverloaded:
		return &refusal{overloaded, problem.Detail}
	case problem.Code == api.CodeMalformed || problem.Code == api.CodeTooLarge:
		return &refusal{malformed, problem.Detail}
	default:
		return &refusal{notEntitled, problem.Detail}
	}
}

// WriteProblem writes a problem as an OAuth error.
func WriteProblem(w http.ResponseWriter, _ *http.Request, problem *api.Problem) {
	refusalOf(problem).write(w)
}

// write sends the refusal. RFC 8693 has one code, invalid_request, for everything that can be wrong with a token.
func (r *refusal) write(w http.ResponseWriter) {
	status, code := http.StatusBadRequest, "invalid_request"
	switch r.reason {
	case unsupportedGrant:
		code = "unsupported_grant_type"
	case scopeRequested:
		code = "invalid_scope"
	case overloaded:
		status, code = http.StatusTooManyRequests, "temporarily_unavailable"
	case issuerDown, unavailable:
		status, code = http.StatusServiceUnavailable, "temporarily_unavailable"
	}
	router.SetProblemHeaders(w.Header(), &api.Problem{Status: status})
	router.WriteHeader(w, status, router.MediaJSON)
	_ = json.MarshalWrite(w, api.OAuthError{Code: code, Description: strings.Map(descriptionRune, r.description)})
}

// descriptionRune keeps to the characters that RFC 6749 allows in an error's description.
func descriptionRune(letter rune) rune {
	switch {
	case letter == '"':
		return '\''
	case letter < ' ' || letter > '~' || letter == '\\':
		return '?'
	default:
		return letter
	}
}

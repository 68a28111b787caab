// Package api defines what Remit's HTTP and NATS interfaces send and receive.
package api

import (
	"fmt"
	"net/http"
	"strings"
)

// Code names a kind of fault. Codes are stable; the text beside them is not.
type Code string

// The codes of a Problem.
const (
	CodeMalformed            Code = "malformed"
	CodeUnauthorized         Code = "unauthorized"
	CodeForbidden            Code = "forbidden"
	CodeNotFound             Code = "not_found"
	CodeMethodNotAllowed     Code = "method_not_allowed"
	CodeConflict             Code = "conflict"
	CodePolicyChanged        Code = "policy_changed"
	CodeTooLarge             Code = "too_large"
	CodeInvalid              Code = "invalid"
	CodeInvalidPolicy        Code = "invalid_policy"
	CodeQueryFailed          Code = "query_failed"
	CodeOverloaded           Code = "overloaded"
	CodeUnavailable          Code = "unavailable"
	CodeAnalyticsUnavailable Code = "analytics_unavailable"
)

var statuses = map[Code]int{
	CodeMalformed:            http.StatusBadRequest,
	CodeUnauthorized:         http.StatusUnauthorized,
	CodeForbidden:            http.StatusForbidden,
	CodeNotFound:             http.StatusNotFound,
	CodeMethodNotAllowed:     http.StatusMethodNotAllowed,
	CodeConflict:             http.StatusConflict,
	CodePolicyChanged:        http.StatusPreconditionFailed,
	CodeTooLarge:             http.StatusRequestEntityTooLarge,
	CodeInvalid:              http.StatusUnprocessableEntity,
	CodeInvalidPolicy:        http.StatusUnprocessableEntity,
	CodeQueryFailed:          http.StatusUnprocessableEntity,
	CodeOverloaded:           http.StatusTooManyRequests,
	CodeUnavailable:          http.StatusServiceUnavailable,
	CodeAnalyticsUnavailable: http.StatusServiceUnavailable,
}

// Problem is a request that could not be carried out, in the form of RFC 9457. A denial is a Decision, never a Problem.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Errors lists each fault of a policy file.
	Errors []Finding `json:"errors,omitempty"`
	// IntentID says over NATS which message is meant, where that could be read.
	IntentID string `json:"intent_id,omitempty"`
}

// Problemf returns the Problem with this code and detail.
func (c Code) Problemf(format string, args ...any) *Problem {
	status := statuses[c]
	return &Problem{Title: http.StatusText(status), Status: status, Code: c, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string {
	lines := []string{p.Detail}
	for _, finding := range p.Errors {
		lines = append(lines, "  "+finding.String())
	}
	return strings.Join(lines, "\n")
}

// Finding is a fault or a risk at one place in a policy file.
type Finding struct {
	// Path is the place, such as tools[2].risk_tier.
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	text := f.Message
	if f.Path != "" {
		text = f.Path + ": " + text
	}
	if f.Line > 0 {
		text = fmt.Sprintf("line %d: %s", f.Line, text)
	}
	return text
}

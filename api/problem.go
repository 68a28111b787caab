package api

import (
	"fmt"
	"net/http"
	"strings"
)

// Code identifies a kind of Problem. Codes are stable, so programs can test for them. The text of a problem may change.
type Code string

// The codes of a Problem. Each has a fixed HTTP status.
const (
	// CodeMalformed (400) means that the request could not be parsed.
	CodeMalformed Code = "malformed"
	// CodeUnauthorized (401) means that the key is missing or not valid.
	CodeUnauthorized Code = "unauthorized"
	// CodeForbidden (403) means that the key may not make this request.
	CodeForbidden Code = "forbidden"
	// CodeNotFound (404) means that the object does not exist, or that the key may not see it.
	CodeNotFound Code = "not_found"
	// CodeMethodNotAllowed (405) means that the path does not take this HTTP method.
	CodeMethodNotAllowed Code = "method_not_allowed"
	// CodeConflict (409) means that the request contradicts the current state, as when an id is reused with other
	// content.
	CodeConflict Code = "conflict"
	// CodePolicyChanged (412) means that another policy was applied after the version in If-Match.
	CodePolicyChanged Code = "policy_changed"
	// CodeTooLarge (413) means that the request exceeds a size limit.
	CodeTooLarge Code = "too_large"
	// CodeInvalid (422) means that a field is missing or has an invalid value.
	CodeInvalid Code = "invalid"
	// CodeInvalidPolicy (422) means that a policy file has errors, which the problem's Errors lists.
	CodeInvalidPolicy Code = "invalid_policy"
	// CodeQueryFailed (422) means that ClickHouse rejected a query.
	CodeQueryFailed Code = "query_failed"
	// CodeOverloaded (429) means that Remit has no capacity for the request now. Retry after a pause.
	CodeOverloaded Code = "overloaded"
	// CodeUnavailable (503) means that a service did not answer. Retry after a pause.
	CodeUnavailable Code = "unavailable"
	// CodeAnalyticsUnavailable (503) means that ClickHouse cannot answer. Decisions do not depend on it.
	CodeAnalyticsUnavailable Code = "analytics_unavailable"
)

// statuses gives the HTTP status of each code.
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

// Problem describes a request that could not be carried out, in the format of RFC 9457. A denied call is not a Problem:
// it gets a Decision.
type Problem struct {
	// Title is the standard text of the HTTP status.
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	// Detail explains the problem to a person.
	Detail string `json:"detail"`
	// Errors lists each error in a policy file.
	Errors []Finding `json:"errors,omitempty"`
	// IntentID is set over NATS, to the intent id of the message that failed, if that could be read.
	IntentID string `json:"intent_id,omitempty"`
}

// Problemf returns a Problem with this code, its HTTP status, and a detail that is formatted as by [fmt.Sprintf].
func (c Code) Problemf(format string, args ...any) *Problem {
	status := statuses[c]
	return &Problem{Title: http.StatusText(status), Status: status, Code: c, Detail: fmt.Sprintf(format, args...)}
}

// Error returns the detail, followed by one line for each finding.
func (p *Problem) Error() string {
	lines := []string{p.Detail}
	for _, finding := range p.Errors {
		lines = append(lines, "  "+finding.String())
	}
	return strings.Join(lines, "\n")
}

// Finding is an error or a warning about one place in a policy file.
type Finding struct {
	// File is the file's name. It is empty if the policy was sent as one text without a name.
	File string `json:"file,omitempty"`
	// Path is the place in that file, such as tools[2].risk_tier.
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
}

// String returns the message, preceded by the file, the line and the path if they are known.
func (f Finding) String() string {
	text := f.Message
	if f.Path != "" {
		text = f.Path + ": " + text
	}
	switch {
	case f.File != "":
		text = fmt.Sprintf("%s:%d: %s", f.File, f.Line, text)
	case f.Line > 0:
		text = fmt.Sprintf("line %d: %s", f.Line, text)
	}
	return text
}

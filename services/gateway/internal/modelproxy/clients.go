package modelproxy

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// modelClient is a program that calls models, as far as it must be treated in a way of its own.
type modelClient int

const (
	otherClient modelClient = iota
	claudeCode
	codex
	opencode
)

// clientOf goes by what the client says of itself. That grants it nothing.
func clientOf(header http.Header) modelClient {
	agent := strings.ToLower(header.Get("User-Agent"))
	switch {
	case strings.HasPrefix(agent, "claude-cli/") || header.Get("X-Claude-Code-Session-Id") != "":
		return claudeCode
	case strings.HasPrefix(agent, "opencode/") || header.Get("X-Opencode-Session-Id") != "":
		return opencode
	case strings.HasPrefix(agent, "codex") || strings.HasPrefix(header.Get("Originator"), "codex") || header.Get("X-Codex-Turn-Metadata") != "":
		return codex
	default:
		return otherClient
	}
}

// subagentHeaders mark a call of a subagent in Claude Code, Codex and opencode. Its prompt is from a model, not a person.
var subagentHeaders = []string{"X-Claude-Code-Agent-Id", "X-Openai-Subagent", "X-Parent-Session-Id"}

// promptID names the human prompt that the call serves, or is "" if the call does not show one.
func (c *modelCall) promptID() string {
	if id := c.Header.Get("Remit-Prompt-Id"); id != "" {
		return id
	}
	for _, name := range subagentHeaders {
		if c.Header.Get(name) != "" {
			return ""
		}
	}
	if c.Header.Get("X-Claude-Code-Request-Class") == "subagent" {
		return ""
	}
	var turn struct {
		ID string `json:"turn_id"`
	}
	if metadata := c.Header.Get("X-Codex-Turn-Metadata"); metadata != "" {
		_ = json.Unmarshal([]byte(metadata), &turn) // without it, the body says
	}
	if id := cmp.Or(c.Header.Get("X-Claude-Code-Prompt-Id"), turn.ID); id != "" && ident.Fault(id) == "" {
		return id
	}
	// After a refused call, opencode sends the next prompt in one message with the last tool's result.
	return c.plan.HumanPromptID(c.models.hasher, clientOf(c.Header) == opencode)
}

// modelError is Remit's own answer to a request in a provider's protocol.
type modelError struct {
	status        int
	code, message string
	decision      *api.Decision
	// final is set if the same request would only be refused again.
	final bool
}

// refuse answers with a decision that does not let the call run.
func (c *modelCall) refuse(decision *api.Decision) {
	refusal := modelError{
		status: http.StatusForbidden, code: string(cmp.Or(decision.Reason, api.ReasonFrozen)), message: decision.Message, decision: decision, final: true,
	}
	switch next := decision.Continuation; {
	case decision.Decision == api.Pending:
		refusal.status = http.StatusTooManyRequests
		c.Writer.Header().Set("Retry-After", strconv.Itoa(int(max(math.Ceil(time.Until(decision.RetryAt).Seconds()), 1))))
	case next != nil && next.HeldByOthers && clientOf(c.Header) != otherClient: // a coding agent tries again by itself
		refusal.status, refusal.final = http.StatusTooManyRequests, false
		c.Writer.Header().Set("Retry-After", "1")
	}
	refusal.write(c.Writer, c.Header, c.protocol)
}

// write answers in the provider's error shape. A final error gets the status that its client shows once, and does not try again.
func (e modelError) write(w http.ResponseWriter, request http.Header, protocol policy.ModelAPI) {
	if e.status == http.StatusUnprocessableEntity {
		e.status = http.StatusBadRequest // as both providers answer
	}
	if e.final {
		w.Header().Set("X-Should-Retry", "false")
	}
	switch client := clientOf(request); {
	case !e.final:
	case client == claudeCode && (e.status == http.StatusBadRequest || e.status == http.StatusForbidden || e.status == http.StatusBadGateway):
		e.status = http.StatusPaymentRequired // after these it tries other models, and shows only the last one's error
	case client == codex && e.status != http.StatusNotFound:
		e.status, e.code = http.StatusBadRequest, "invalid_prompt" // it repeats any other six times, or shows it as raw JSON
	}
	router.WriteHeader(w, e.status, router.MediaJSON)
	_, _ = w.Write(modelapi.ErrorBody(protocol, e.status, e.code, "Remit: "+e.message, e.decision))
}

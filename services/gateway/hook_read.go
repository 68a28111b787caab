package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
)

// The events that Remit acts on. Codex and Remit's plugin for opencode use Claude Code's names.
const (
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
)

// maxHookLatencyMS is the ledger's bound on a reported latency.
const maxHookLatencyMS = 1_000_000_000

// hook is what Remit reads of a coding agent's hook.
type hook struct {
	event, sessionID, toolName, toolUseID string
	// cwd and toolInput are read only before a call.
	cwd       string
	toolInput map[string]json.RawMessage
	// These are read only after a call.
	latencyMS int64
	failure   string
}

// hookMembers holds each value that a hook's body gives for a name.
type hookMembers map[string][]jsontext.Value

// readHook is strict only about the members that a decision depends on. The rest of the body only has to be JSON.
// Invalid UTF-8 and lone surrogates are read as U+FFFD, which is also what the agents write to a file or a shell for them.
func readHook(body []byte) (*hook, error) {
	members, err := splitHook(body)
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the body is not one JSON object")
	}
	h := new(hook)
	if err := members.decode("hook_event_name", &h.event); err != nil {
		return nil, err
	}
	switch h.event {
	case "":
		return nil, api.CodeInvalid.Problemf("hook_event_name is required")
	case preToolUse:
		if given := members["tool_input"]; given != nil && len(given[0]) > edge.MaxBodyBytes {
			return nil, edge.CheckArgumentsSize(json.RawMessage(given[0]))
		}
		return h, cmp.Or(
			members.decode("session_id", &h.sessionID), members.decode("tool_use_id", &h.toolUseID), members.decode("cwd", &h.cwd),
			members.decode("tool_name", &h.toolName), members.decode("tool_input", &h.toolInput))
	case postToolUse, postToolUseFailure:
		// These two are only recorded, so a malformed one is left out.
		var latency float64
		_ = members.decode("duration_ms", &latency)
		_ = members.decode("error", &h.failure)
		h.latencyMS = int64(max(0, min(latency, maxHookLatencyMS)))
		return h, members.decode("tool_use_id", &h.toolUseID)
	default:
		return h, nil
	}
}

// readMembers are the only members that splitHook keeps, which bounds its memory by the size of the body.
var readMembers = []string{"hook_event_name", "session_id", "tool_use_id", "cwd", "tool_name", "tool_input", "duration_ms", "error"}

func splitHook(body []byte) (hookMembers, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errors.New("no object")
	}
	members := hookMembers{}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		if slices.Contains(readMembers, name) && len(members[name]) < 2 { // two are enough to show a duplicate
			members[name] = append(members[name], value.Clone())
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text after the object")
	}
	return members, nil
}

// decode leaves the target as it is if the member is missing. It refuses a duplicate of the member, or of any name in it.
func (m hookMembers) decode(name string, target any) error {
	if len(m[name]) == 0 {
		return nil
	}
	value := m[name][0]
	if len(m[name]) > 1 || value.Format(jsontext.AllowInvalidUTF8(true)) != nil {
		return api.CodeMalformed.Problemf("%s is given twice, or has a duplicate key", name)
	}
	if jsonv2.Unmarshal(value, target) != nil {
		return api.CodeInvalid.Problemf("%s is of the wrong type", name)
	}
	return nil
}

package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// These are the events that Remit acts on. Codex, and Remit's plugin for opencode, use Claude Code's names.
const (
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
)

// maxLatencyMS is the largest latency that the ledger accepts in a completion.
const maxLatencyMS = 1_000_000_000

// hook is the part of a hook's body that Remit reads.
type hook struct {
	event     string
	toolUseID string

	// These are read only before a call.
	sessionID string
	toolName  string
	toolInput map[string]json.RawMessage
	cwd       string

	// These are read only after a call.
	latencyMS int64
	failure   string
}

// readHook parses a hook's body. It is strict only about the members that a decision depends on, and the rest only has
// to be JSON. Invalid UTF-8 and lone surrogates are read as U+FFFD, which is also what the agents pass to a file or a
// shell in their place.
func readHook(body []byte) (*hook, error) {
	members, err := splitMembers(body)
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
		if inputs := members["tool_input"]; inputs != nil {
			if err := edge.CheckArgumentsSize(json.RawMessage(inputs[0])); err != nil {
				return nil, err
			}
		}
		return h, cmp.Or(
			members.decode("session_id", &h.sessionID),
			members.decode("tool_use_id", &h.toolUseID),
			members.decode("cwd", &h.cwd),
			members.decode("tool_name", &h.toolName),
			members.decode("tool_input", &h.toolInput),
		)
	case postToolUse, postToolUseFailure:
		// The duration and the error are only recorded, so a malformed one is left out.
		var latency float64
		_ = members.decode("duration_ms", &latency)
		_ = members.decode("error", &h.failure)
		h.latencyMS = int64(max(0, min(latency, maxLatencyMS)))
		return h, members.decode("tool_use_id", &h.toolUseID)
	default:
		return h, nil
	}
}

// rawMembers holds the undecoded values of a body's members, by name. A name has two values if it is duplicated.
type rawMembers map[string][]jsontext.Value

// knownMembers are the only members that splitMembers keeps. So a body with very many members takes no more memory
// than its size.
var knownMembers = []string{"hook_event_name", "session_id", "tool_use_id", "cwd", "tool_name", "tool_input", "duration_ms", "error"}

// splitMembers checks that a body is exactly one JSON object, and returns its known members.
func splitMembers(body []byte) (rawMembers, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errors.New("no object")
	}
	members := rawMembers{}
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
		if slices.Contains(knownMembers, name) && len(members[name]) < 2 { // two are enough to show a duplicate
			members[name] = append(members[name], value.Clone())
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text after the object")
	}
	return members, nil
}

// decode decodes one member, and leaves the target unchanged if it is missing. It refuses a duplicate of the member, or
// of any name inside it, because the agent might act on another value than the one that was judged.
func (m rawMembers) decode(name string, target any) error {
	if len(m[name]) == 0 {
		return nil
	}
	value := m[name][0]
	// Format replaces invalid UTF-8, and fails on a duplicate name.
	if len(m[name]) > 1 || value.Format(jsontext.AllowInvalidUTF8(true)) != nil {
		return api.CodeMalformed.Problemf("%s is given twice, or has a duplicate key", name)
	}
	if jsonv2.Unmarshal(value, target) != nil {
		return api.CodeInvalid.Problemf("%s is of the wrong type", name)
	}
	return nil
}

// contextArgument is the name under which a callContext is added to a call's arguments.
const contextArgument = "remit_context"

// callContext lets a policy's condition resolve a call's paths, and compare them with Remit's own. Because it is one of
// the arguments, an approval holds only in the working directory that it was given for.
type callContext struct {
	Cwd          string   `json:"cwd"`
	PrivatePaths []string `json:"private_paths"`
}

// withContext returns the arguments to judge. The context replaces any argument of that name from the agent.
func withContext(toolInput map[string]json.RawMessage, context callContext) json.RawMessage {
	members := map[string]json.RawMessage{}
	maps.Copy(members, toolInput)
	members[contextArgument], _ = jsonv2.Marshal(context, jsontext.AllowInvalidUTF8(true))
	return edge.EncodeMembers(members)
}

// withoutContext returns judged arguments as the tool takes them.
func withoutContext(judged json.RawMessage) json.RawMessage {
	members := preview.Members(judged)
	delete(members, contextArgument)
	return edge.EncodeMembers(members)
}

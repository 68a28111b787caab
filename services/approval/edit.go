package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

const (
	// maxEdits limits how often a call's arguments are edited in one approval.
	//remit:limit Approvals | count | Edits in one approval
	maxEdits = 20
	// maxEditedBytes limits the size of edited arguments to what the agent could have sent itself.
	maxEditedBytes = 1 << 20
)

// changesFunc returns an approver's new values for some arguments, by name, given the call's current arguments.
type changesFunc func(current []byte) (map[string]json.RawMessage, error)

// editedArguments are all of a call's arguments after an edit, both parsed and as JSON.
type editedArguments struct {
	arguments.Arguments
	raw []byte
}

// editableArguments returns the names of the arguments that the current policy lets an approver change.
func (v *view) editableArguments() []string {
	tool := v.registry.Policy.Tools[v.request.Call.Tool]
	if tool == nil || !v.hasArguments() {
		return nil
	}
	return tool.EditableArguments
}

// applyChanges merges an approver's changes into the current arguments, and judges the result as if the agent had sent
// it. The changes may include an argument that is not editable, provided that its value is the same. If they change
// nothing, the result is nil.
func (v *view) applyChanges(current []byte, changes map[string]json.RawMessage) (*editedArguments, error) {
	members := preview.Members(current)
	editable := v.editableArguments()
	changed := false
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if equalJSON(members[name], changes[name]) {
			continue
		}
		if !slices.Contains(editable, name) {
			return nil, api.CodeInvalid.Problemf("The edit changes an argument that is not editable. Those that are: %s.",
				cmp.Or(strings.Join(editable, ", "), "none"))
		}
		members[name] = changes[name]
		changed = true
	}
	if !changed {
		return nil, nil
	}

	raw, err := jsonv2.Marshal(members, jsonv2.Deterministic(true))
	if err != nil || len(raw) > maxEditedBytes {
		return nil, api.CodeTooLarge.Problemf("The edited arguments are larger than %d MiB.", maxEditedBytes>>20)
	}
	parsed, err := arguments.Parse(raw)
	if err != nil {
		return nil, api.CodeInvalid.Problemf("The edited arguments %v.", err)
	}
	if denial := judge.Call(v.registry, v.agentKey, &v.request.Call, parsed.Values, nil).Denial; denial != nil {
		return nil, api.CodeInvalid.Problemf("The policy would deny the edited call (%s). %s", denial.Reason, denial.Message)
	}
	return &editedArguments{Arguments: parsed, raw: raw}, nil
}

// equalJSON reports whether two values are valid JSON with the same canonical form.
func equalJSON(a, b json.RawMessage) bool {
	first, firstErr := arguments.Canonical(a)
	second, secondErr := arguments.Canonical(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// editForm returns the editable ones among the current arguments, for a channel to show in a form.
func (v *view) editForm(current []byte) channel.EditForm {
	form := channel.EditForm{ApprovalID: v.ApprovalID}
	members := preview.Members(current)
	for _, name := range v.editableArguments() {
		form.Arguments = append(form.Arguments, argumentOf(name, members[name]))
	}
	return form
}

// argumentOf returns an argument as text. A missing argument, whose value is empty, is treated as an empty string.
func argumentOf(name string, value json.RawMessage) channel.Argument {
	return channel.Argument{Name: name, Text: preview.Text(value), IsJSON: len(value) > 0 && value[0] != '"'}
}

// formChanges reads what was typed into an edit form, and returns the values that differ from the current arguments.
// The text for a string argument stays a string, whatever it looks like. The text for any other argument must be JSON.
func formChanges(current []byte, typed map[string]string) (map[string]json.RawMessage, error) {
	members := preview.Members(current)
	changes := map[string]json.RawMessage{}
	for name, text := range typed {
		shown := argumentOf(name, members[name])
		if text == shown.Text {
			continue
		}
		var err error
		if shown.IsJSON {
			changes[name], err = arguments.Canonical([]byte(text))
		} else {
			changes[name], err = jsonv2.Marshal(text)
		}
		if err != nil {
			return nil, api.CodeInvalid.Problemf(`%s must be JSON, such as 5, true or ["a", "b"].`, name)
		}
	}
	return changes, nil
}

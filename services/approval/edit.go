package approval

import (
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
)

// maxEditedBytes is what an agent could have sent itself.
const maxEditedBytes = 1 << 20

// edited is a call's arguments with an approver's changes.
type edited struct {
	arguments.Arguments
	raw []byte
}

// editable lists the arguments that the policy, as it is now, lets an approver change.
func (c *snapshot) editable() []string {
	if tool := c.registry.Policy.Tools[c.request.Call.Tool]; tool != nil && c.hasArguments() {
		return tool.EditableArguments
	}
	return nil
}

// merge judges the changed call as if the agent had sent it. It returns nil if the changes change nothing.
// An argument that is not editable may be given as it already is.
func (c *snapshot) merge(current []byte, changes map[string]json.RawMessage) (*edited, error) {
	members, changed := preview.Members(current), false
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if isSame(members[name], changes[name]) {
			continue
		} else if !slices.Contains(c.editable(), name) {
			return nil, api.CodeInvalid.Problemf("The edit changes an argument that is not editable. Those that are: %s.",
				cmp.Or(strings.Join(c.editable(), ", "), "none"))
		}
		members[name], changed = changes[name], true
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
	if denied := judge.Call(c.registry, c.requester, &c.request.Call, parsed.Values, nil).Denial; denied != nil {
		return nil, api.CodeInvalid.Problemf("The policy would deny the edited call (%s). %s", denied.Reason, denied.Message)
	}
	return &edited{parsed, raw}, nil
}

func isSame(a, b json.RawMessage) bool {
	first, firstErr := arguments.Canonical(a)
	second, secondErr := arguments.Canonical(b)
	return firstErr == nil && secondErr == nil && string(first) == string(second)
}

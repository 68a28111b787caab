package policy

import (
	"slices"

	"github.com/remit-gateway/remit/events"
)

// NeedValue makes authorization record an argument of each of the tool's calls, as a digest of the form events.AsExact.
// The path is such as order_id or order.id. Only New may call it, while it builds the policy.
func (t *ToolRules) NeedValue(path string) {
	t.values = withValue(t.values, events.ValueName{Path: path, As: events.AsExact})
}

// ValuesNeeded returns the arguments that the policy's rules need of a call. The caller must not change the list.
func (p *Policy) ValuesNeeded(call *events.Call) (needed []events.ValueName) {
	if tool := p.Tools[call.Tool]; tool != nil {
		needed = slices.Clip(tool.values)
	}
	return p.withValuesOfLimits(needed, call)
}

func withValue(names []events.ValueName, name events.ValueName) []events.ValueName {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

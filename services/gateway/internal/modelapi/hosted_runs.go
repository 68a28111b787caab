package modelapi

import (
	"slices"
	"strings"
)

// hostedRuns is what an answer shows of the hosted tools that ran.
type hostedRuns struct {
	// A stream shows each run in an event of its own, and may show them all again in its last.
	inEvents, inAnswer runCounts
	// billed has the provider's own counts of what it bills for, by label. They win over the others.
	billed map[string]int64
}

// runCounts has the runs that a provider bills for, by the label of their tool. Each is a container's id, or "".
type runCounts map[string][]string

// add counts an item of an answer, if it is a billed run of one of the request's hosted tools.
func (r *runCounts) add(offered []*HostedTool, kind string, item *node) {
	label := labelOf(kind, item)
	if !slices.ContainsFunc(offered, func(tool *HostedTool) bool { return tool.label == label }) || len((*r)[label]) >= maxCount {
		return
	}
	action, container := item.at("action").at("type").text(), item.at("container_id").text()
	switch {
	case label == "web_search" && (item.at("status").text() == "failed" || (action != "" && action != "search")):
		// Opening a page and looking in one are free, and so is a search that failed.
	case container != "" && slices.Contains((*r)[label], container):
		// A container is billed once, however much code runs in it.
	case *r == nil:
		*r = runCounts{label: {container}}
	default:
		(*r)[label] = append((*r)[label], container)
	}
}

func labelOf(kind string, item *node) string {
	switch name := item.at("name").text(); {
	case kind == "mcp_call" || kind == "mcp_tool_use":
		return "mcp:" + item.at("server_label").text() + item.at("server_name").text()
	case kind == "server_tool_use" && strings.HasSuffix(name, "_code_execution"):
		return "code_execution"
	case kind == "server_tool_use":
		return name
	default:
		return strings.TrimSuffix(kind, "_call")
	}
}

func (h *hostedRuns) readBilled(report *node, label, path string) {
	if count, given := countAt(report, path); given && count >= 0 {
		if h.billed == nil {
			h.billed = map[string]int64{}
		}
		h.billed[label] = min(count, maxCount)
	}
}

// of returns how many runs of a tool the provider bills for.
func (h *hostedRuns) of(label string) int64 {
	if label == alwaysUsed {
		return 1
	}
	if count, given := h.billed[label]; given {
		return count
	}
	return int64(max(len(h.inEvents[label]), len(h.inAnswer[label])))
}

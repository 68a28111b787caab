package modelapi

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// hostedRuns is what a response shows about the hosted tools that ran.
type hostedRuns struct {
	// A stream shows each run in an event of its own, and may repeat them all in the response that closes it. The two
	// are counted apart, and the larger count is used.
	inEvents, inResponse runsByTool
	// reported has the provider's own counts of billed runs, by the tool's label. They take precedence.
	reported map[string]int64
}

// runsByTool lists the billed runs of each tool, by its label. A run is its container's id, or "" if it has none.
type runsByTool map[string][]string

// add counts an item of a response, if it is a billed run of one of the request's hosted tools.
func (r *runsByTool) add(offered []*HostedTool, kind string, item *jsondoc.Node) {
	label := labelOf(kind, item)
	if !slices.ContainsFunc(offered, func(tool *HostedTool) bool { return tool.label == label }) || len((*r)[label]) >= maxCount {
		return
	}
	action := item.Get("action").Get("type").Text()
	container := item.Get("container_id").Text()
	switch {
	case label == "web_search" && (item.Get("status").Text() == "failed" || (action != "" && action != "search")):
		// Opening a page and searching within one are free, and so is a search that failed.
	case container != "" && slices.Contains((*r)[label], container):
		// A container is billed once, however much code runs in it.
	case *r == nil:
		*r = runsByTool{label: {container}}
	default:
		(*r)[label] = append((*r)[label], container)
	}
}

// labelOf returns the HostedTool.label of the tool that an item is a run of.
func labelOf(kind string, item *jsondoc.Node) string {
	switch name := item.Get("name").Text(); {
	case kind == "mcp_call" || kind == "mcp_tool_use":
		return "mcp:" + item.Get("server_label").Text() + item.Get("server_name").Text()
	case kind == "server_tool_use" && strings.HasSuffix(name, "_code_execution"):
		return "code_execution"
	case kind == "server_tool_use":
		return name
	default:
		return strings.TrimSuffix(kind, "_call")
	}
}

// readReported takes the provider's count of one tool's runs from a dotted path in a report, if it is there.
func (h *hostedRuns) readReported(report *jsondoc.Node, label, path string) {
	if count, given := countAt(report, path); given && count >= 0 {
		if h.reported == nil {
			h.reported = map[string]int64{}
		}
		h.reported[label] = min(count, maxCount)
	}
}

// billedRuns returns how many runs of a tool the provider charges for.
func (h *hostedRuns) billedRuns(label string) int64 {
	if label == alwaysUsed {
		return 1
	}
	if count, given := h.reported[label]; given {
		return count
	}
	return int64(max(len(h.inEvents[label]), len(h.inResponse[label])))
}

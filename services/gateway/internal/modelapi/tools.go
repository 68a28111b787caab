package modelapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

const (
	// DefaultUses is how often a hosted tool may run in one call, where the request does not say.
	DefaultUses = 5
	// maxHostedTools limits the hosted tools of one request, because each needs a decision of its own.
	//remit:limit Models | count | Hosted tools in a model call
	maxHostedTools = 16
)

// HostedTool is a tool that the provider runs itself, during the call.
type HostedTool struct {
	*policy.ToolRules
	// Uses is the number of runs that are held.
	Uses int64
	// label is the name by which the tool's runs are found in the response; see labelOf.
	label string
}

var versionSuffix = regexp.MustCompile(`(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$`)

// toolType returns a tool's type without its version: web_search for both web_search_20250305 and web_search_preview.
func toolType(tool *jsondoc.Node) string {
	kind := tool.Get("type").Text()
	if !strings.Contains(kind, "_") {
		return kind
	}
	return versionSuffix.ReplaceAllString(kind, "")
}

// runsAtClient reports whether the agent runs a tool itself. The model then only asks for a run, and the agent asks
// Remit about each one.
func (p *Plan) runsAtClient(tool *jsondoc.Node) bool {
	if tool.Kind() != '{' || (tool.Get("type").IsSet() && tool.Get("type").Kind() != '"') {
		return false
	}
	switch kind := toolType(tool); kind {
	case "shell":
		environment := tool.Get("environment")
		return !environment.IsSet() || environment.Get("type").Text() == "local"
	case "tool_search":
		return tool.Get("execution").Text() == "client"
	default:
		return slices.Contains(p.conventions.ClientToolTypes, kind)
	}
}

// readInlineTools checks tools that are defined inside the conversation or inside another tool. They must all be the
// agent's own.
func (p *Plan) readInlineTools(tools *jsondoc.Node) {
	for _, tool := range tools.Items() {
		// Where every tool has a type, an entry without one is only part of a listing of an MCP server's tools.
		if tool.Get("type").IsSet() || slices.Contains(p.conventions.ClientToolTypes, "") {
			p.content.clientTools = true
			if !p.runsAtClient(tool) {
				p.Refuse(api.ReasonUnknownTool,
					"A tool that the provider runs must be listed in the request's own tools, where it can be checked.")
			}
		}
		p.readInlineTools(tool.Get("tools"))
	}
}

// readTools finds the hosted tools, and makes sure that the provider has a limit on their runs where it takes one.
func (p *Plan) readTools() {
	uses := int64(DefaultUses)
	if p.ToolCallCap != "" {
		uses = cmp.Or(p.Get(p.ToolCallCap).Int(), uses)
	}
	for _, tool := range p.Get("tools").Items() {
		p.readTool(tool, uses)
	}
	for _, server := range p.Get("mcp_servers").Items() {
		p.addHostedServer(server.Get("url").Text(), server.Get("name").Text(), uses)
	}
	if p.Has("web_search_options") {
		p.addHostedByType("web_search", alwaysUsed, 1)
	}
	if p.ToolCallCap != "" && p.Hosted != nil && !p.Has(p.ToolCallCap) {
		p.edits = append(p.edits, setInt(p.root, p.ToolCallCap, uses))
	}

	p.content.clientTools = p.content.clientTools || len(p.Get("functions").Items()) > 0
	if p.content.clientTools || p.Hosted != nil {
		choice := p.Get("tool_choice")
		p.WithTools = cmp.Or(choice.Text(), choice.Get("type").Text()) != "none" || p.Has("functions") || p.Has("web_search_options")
		p.content.extraTokens += toolsPromptTokens
	}
}

func (p *Plan) readTool(tool *jsondoc.Node, uses int64) {
	p.readCacheControl(tool.Get("cache_control"))
	switch kind := toolType(tool); {
	case p.runsAtClient(tool):
		p.content.clientTools = true
		p.readInlineTools(tool.Get("tools"))
		if kind != "" && kind != "custom" && kind != "function" && kind != "namespace" {
			p.content.extraTokens += builtInToolTokens
		}
	case kind == "":
		p.cannotMeter("this tool", "it is not written as the provider documents")
	case kind == "advisor":
		p.cannotMeter("the advisor tool", "it calls another model, as often as it likes")
	case kind == "mcp_toolset": // It only selects among the tools of mcp_servers, which are checked.
	case kind == "mcp" && !tool.Get("connector_id").IsSet():
		p.addHostedServer(tool.Get("server_url").Text(), tool.Get("server_label").Text(), uses)
	case kind == "mcp" && tool.Get("server_url").IsSet():
		p.cannotMeter("this tool", "it has both a connector_id and a server_url")
	case kind == "mcp":
		p.addHostedByType(tool.Get("connector_id").Text(), "mcp:"+tool.Get("server_label").Text(), uses)
	default:
		p.addHostedByType(kind, kind, p.capUses(tool, kind, uses))
	}
}

// capUses returns how many runs to hold for a hosted tool. If the tool's definition can limit its runs, that limit
// applies, and is set to DefaultUses where it is missing or out of range. Otherwise the request's limit applies.
func (p *Plan) capUses(tool *jsondoc.Node, kind string, requestLimit int64) int64 {
	field := p.conventions.ToolUseCaps[kind]
	if field == "" {
		return requestLimit
	}
	if limit := tool.Get(field).Int(); limit >= 1 && limit <= maxCount {
		return limit
	}
	p.edits = append(p.edits, setInt(tool, field, DefaultUses))
	return DefaultUses
}

// alwaysUsed is the label of a tool that runs once in every call, although the response does not show it.
const alwaysUsed = "always"

// addHostedByType adds one of the provider's own tools. The policy may name it with the API, as "openai.web_search", or
// without, as "web_search".
func (p *Plan) addHostedByType(kind, label string, uses int64) {
	id := string(p.API()) + "." + kind
	if tool := cmp.Or(p.policy.Tools[id], p.policy.Tools[kind]); tool != nil && tool.ExecutionType == policy.Hosted {
		p.addHosted(&HostedTool{tool, uses, label})
		return
	}
	if p.observed {
		p.addUnlistedHosted(kind, label, uses)
		return
	}
	p.Refuse(api.ReasonUnknownTool,
		"The provider would run %s itself. To allow that, register %s.%[1]s with execution_type: hosted.", loggable(kind), p.API())
}

// urlOf returns a tool's server_url, or the URL in the credential that it refers to.
func (p *Plan) urlOf(tool *policy.Tool) string {
	switch {
	case policy.AddressCredential(tool.ServerURL) == "":
		return tool.ServerURL
	case p.ToolURL == nil:
		return ""
	default:
		return p.ToolURL(tool)
	}
}

// addHostedServer adds an MCP server that the provider would call. The policy names it by its server_url.
func (p *Plan) addHostedServer(url, name string, uses int64) {
	for _, tool := range p.policy.Document.Tools {
		if tool.ExecutionType == policy.Hosted && url != "" && p.urlOf(&tool) == url {
			p.addHosted(&HostedTool{p.policy.Tools[tool.ToolID], uses, "mcp:" + name})
			return
		}
	}
	p.Refuse(api.ReasonUnknownTool,
		"The provider would call an MCP server itself. To allow that, register a tool with execution_type: hosted and that server_url.")
}

func (p *Plan) addHosted(tool *HostedTool) {
	if len(p.Hosted) == maxHostedTools {
		p.Refuse(api.ReasonInvalidArguments, "Offer at most %d hosted tools in one request.", maxHostedTools)
		return
	}
	p.Hosted = append(p.Hosted, tool)
	p.content.hasHiddenInput = true // The tool's results become input.
}

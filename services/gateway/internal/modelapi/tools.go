package modelapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// DefaultUses is how often a hosted tool may run in one call, where the request does not say.
	DefaultUses = 5
	// maxHostedTools bounds those in one request, since each is a decision of its own.
	maxHostedTools = 16
)

// HostedTool is a tool that the provider runs itself, during the call.
type HostedTool struct {
	*policy.ToolRules
	// Uses is how many runs are held.
	Uses int64
	// label is what the provider's answer calls it.
	label string
}

// clientKinds are the tools that the provider only asks for, and the agent runs. The agent asks Remit about each such call.
var clientKinds = map[policy.ModelAPI][]string{
	policy.OpenAI:    {"function", "custom", "namespace", "computer", "computer_use", "local_shell", "apply_patch"},
	policy.Anthropic: {"", "custom", "bash", "text_editor", "memory", "computer", "computer_toolset", "browser_toolset"},
}

var versionSuffix = regexp.MustCompile(`(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$`)

// kindOf is a tool's type without its version: web_search for web_search_20250305 and web_search_preview alike.
func kindOf(tool *node) string {
	kind := tool.at("type").text()
	if !strings.Contains(kind, "_") {
		return kind
	}
	return versionSuffix.ReplaceAllString(kind, "")
}

func (p *Plan) runsAtClient(tool *node) bool {
	if tool.kind() != '{' || (tool.at("type").isSet() && tool.at("type").kind() != '"') {
		return false
	}
	switch kind := kindOf(tool); kind {
	case "shell":
		environment := tool.at("environment")
		return !environment.isSet() || environment.at("type").text() == "local"
	case "tool_search":
		return tool.at("execution").text() == "client"
	default:
		return slices.Contains(clientKinds[p.API], kind)
	}
}

// readInlineTools is for tools that are defined inside the conversation, or inside another tool.
func (p *Plan) readInlineTools(tools *node) {
	for _, tool := range tools.items() {
		if tool.at("type").isSet() || p.API == policy.Anthropic { // a listing of an MCP server's tools has no types
			p.content.clientTools = true
			if !p.runsAtClient(tool) {
				p.Refuse(api.ReasonUnknownTool, "A tool that the provider runs must be listed in the request's own tools, where it can be checked.")
			}
		}
		p.readInlineTools(tool.at("tools"))
	}
}

func (p *Plan) readTools() {
	uses := int64(DefaultUses)
	if p.Endpoint == Responses {
		uses = cmp.Or(p.get("max_tool_calls").count(), uses)
	}
	for _, tool := range p.get("tools").items() {
		p.readTool(tool, uses)
	}
	for _, server := range p.get("mcp_servers").items() {
		p.hostServer(server.at("url").text(), server.at("name").text(), uses)
	}
	if p.has("web_search_options") {
		p.host("web_search", alwaysUsed, 1)
	}
	if p.Endpoint == Responses && p.Hosted != nil && !p.has("max_tool_calls") {
		p.set(p.root, "max_tool_calls", integer(uses))
	}

	p.content.clientTools = p.content.clientTools || len(p.get("functions").items()) > 0
	if p.content.clientTools || p.Hosted != nil {
		choice := p.get("tool_choice")
		p.WithTools = cmp.Or(choice.text(), choice.at("type").text()) != "none" || p.has("functions") || p.has("web_search_options")
		p.content.extraTokens += toolsPromptTokens
	}
}

func (p *Plan) readTool(tool *node, uses int64) {
	p.noteCache(tool.at("cache_control"))
	switch kind := kindOf(tool); {
	case p.runsAtClient(tool):
		p.content.clientTools = true
		p.readInlineTools(tool.at("tools"))
		if kind != "" && kind != "custom" && kind != "function" && kind != "namespace" {
			p.content.extraTokens += builtInToolTokens
		}
	case kind == "":
		p.cannotMeter("this tool", "it is not written as the provider documents")
	case kind == "advisor":
		p.cannotMeter("the advisor tool", "it calls another model, as often as it likes")
	case kind == "mcp_toolset": // it only chooses among the tools of mcp_servers
	case kind == "mcp" && !tool.at("connector_id").isSet():
		p.hostServer(tool.at("server_url").text(), tool.at("server_label").text(), uses)
	case kind == "mcp" && tool.at("server_url").isSet():
		p.cannotMeter("this tool", "it has both a connector_id and a server_url")
	case kind == "mcp":
		p.host(tool.at("connector_id").text(), "mcp:"+tool.at("server_label").text(), uses)
	case p.API == policy.Anthropic && (kind == "web_search" || kind == "web_fetch"):
		limit := tool.at("max_uses").count()
		if limit < 1 || limit > maxCount {
			limit = DefaultUses
			p.set(tool, "max_uses", integer(limit))
		}
		p.host(kind, kind, limit)
	default:
		p.host(kind, kind, uses)
	}
}

// alwaysUsed is the label of a tool that runs once in every call, without the answer saying so.
const alwaysUsed = "always"

// host looks a provider's tool up as "openai.web_search", and then as "web_search".
func (p *Plan) host(kind, label string, uses int64) {
	id := string(p.API) + "." + kind
	if tool := cmp.Or(p.policy.Tools[id], p.policy.Tools[kind]); tool != nil && tool.ExecutionType == policy.Hosted {
		p.add(&HostedTool{tool, uses, label})
		return
	}
	p.Refuse(api.ReasonUnknownTool, "The provider would run %s itself. To allow that, register %s.%[1]s with execution_type: hosted.", shown(kind), p.API)
}

func (p *Plan) hostServer(url, name string, uses int64) {
	for _, tool := range p.policy.Document.Tools {
		if tool.ExecutionType == policy.Hosted && url != "" && tool.ServerURL == url {
			p.add(&HostedTool{p.policy.Tools[tool.ToolID], uses, "mcp:" + name})
			return
		}
	}
	p.Refuse(api.ReasonUnknownTool, "The provider would call an MCP server itself. To allow that, register a tool with execution_type: hosted and that server_url.")
}

func (p *Plan) add(tool *HostedTool) {
	if len(p.Hosted) == maxHostedTools {
		p.Refuse(api.ReasonInvalidArguments, "Offer at most %d hosted tools in one request.", maxHostedTools)
		return
	}
	p.Hosted, p.content.unseen = append(p.Hosted, tool), true
}

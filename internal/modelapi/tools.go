package modelapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/policy"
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
func kindOf(tool node) string { return versionSuffix.ReplaceAllString(tool.at("type").text(), "") }

func (p *Plan) runsAtClient(tool node) bool {
	fields, isObject := tool.value.(map[string]any)
	if !isObject || isMiscased(fields, "type", "tools", "environment", "execution") {
		return false
	}
	switch kind, environment := kindOf(tool), tool.at("environment"); kind {
	case "shell":
		return environment.value == nil || environment.at("type").text() == "local"
	case "tool_search":
		return tool.at("execution").text() == "client"
	default:
		return slices.Contains(clientKinds[p.API], kind)
	}
}

// isMiscased reports whether an object has one of these keys in another letter case, which some servers would read as it.
func isMiscased(fields map[string]any, names ...string) bool {
	for key := range fields {
		if slices.ContainsFunc(names, func(name string) bool { return key != name && strings.EqualFold(key, name) }) {
			return true
		}
	}
	return false
}

// readInlineTools is for tools that are defined inside the conversation, or inside another tool.
func (p *Plan) readInlineTools(tools node) {
	for _, tool := range tools.items() {
		if tool.at("type").value != nil || p.API == policy.Anthropic { // a listing of an MCP server's tools has no types
			if p.WithTools = true; !p.runsAtClient(tool) {
				p.Refuse(api.ReasonUnknownTool, "A tool that the provider runs must be listed in the request's own tools, where it can be checked.")
			}
		}
		p.readInlineTools(tool.at("tools"))
	}
}

func (p *Plan) readTools() {
	tools, uses := p.get("tools"), cmp.Or(p.get("max_tool_calls").count(), DefaultUses)
	var written []jsontext.Value
	for i, tool := range tools.items() {
		p.noteCache(tool.at("cache_control"))
		fields, _ := tool.value.(map[string]any)
		switch kind := kindOf(tool); {
		case p.runsAtClient(tool):
			p.readInlineTools(tool.at("tools"))
			if kind != "" && kind != "custom" && kind != "function" {
				p.content.extraTokens += builtInToolTokens
			}
		case fields == nil || isMiscased(fields, "type", "server_url", "connector_id", "max_uses"):
			p.cannotMeter("this tool", "it is not written as the provider documents")
		case kind == "advisor":
			p.cannotMeter("the advisor tool", "it calls another model, as often as it likes")
		case kind == "mcp_toolset": // it only chooses among the tools of mcp_servers
		case kind == "mcp" && tool.at("connector_id").value == nil:
			p.hostServer(tool.at("server_url").text(), tool.at("server_label").text(), uses)
		case kind == "mcp":
			p.host(tool.at("connector_id").text(), "mcp:"+tool.at("server_label").text(), uses)
		case p.API == policy.Anthropic && (kind == "web_search" || kind == "web_fetch"):
			limit := tool.at("max_uses").count()
			if limit < 1 || limit > maxCount {
				limit, fields["max_uses"] = DefaultUses, DefaultUses
				written = p.rewriteTool(written, i, fields)
			}
			p.host(kind, kind, limit)
		default:
			p.host(kind, kind, uses)
		}
	}
	for _, server := range p.get("mcp_servers").items() {
		if fields, _ := server.value.(map[string]any); isMiscased(fields, "url") {
			p.cannotMeter("this MCP server", "it is not written as the provider documents")
		}
		p.hostServer(server.at("url").text(), server.at("name").text(), uses)
	}
	if p.has("web_search_options") {
		p.host("web_search", alwaysUsed, 1)
	}
	if p.Endpoint == Responses && p.Hosted != nil {
		p.changes["max_tool_calls"] = uses
	}

	offered := p.WithTools || len(tools.items()) > 0 || len(p.get("functions").items()) > 0 || p.Hosted != nil
	choice := p.get("tool_choice")
	p.WithTools = offered && (cmp.Or(choice.text(), choice.at("type").text()) != "none" || p.has("functions") || p.has("web_search_options"))
	if offered {
		p.content.extraTokens += toolsPromptTokens
	}
}

// alwaysUsed is the label of a tool that runs once in every call, without the answer saying so.
const alwaysUsed = "always"

// rewriteTool replaces one tool, and leaves the others as they were written: the order of a schema's keys steers the model.
func (p *Plan) rewriteTool(written []jsontext.Value, index int, fields map[string]any) []jsontext.Value {
	if written == nil && json.Unmarshal(p.members["tools"], &written) != nil {
		p.cannotMeter("these tools", "they are not a list")
		return nil
	}
	written[index], _ = json.Marshal(fields, json.Deterministic(true)) // it was decoded from JSON
	p.changes["tools"] = written
	return written
}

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

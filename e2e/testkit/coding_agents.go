package testkit

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// CodingAgent describes a real coding agent: how to start it, and what its model replies to make it use each kind of
// tool.
type CodingAgent struct {
	Name string
	// program is a glob for the agent's binary in e2e/node_modules, with %s for the machine's architecture.
	program string
	// API names the provider whose key the agent's user has, as the prefix of its variables.
	API string
	// Start has the arguments for a new conversation, and Resume those for another prompt in the last one.
	Start, Resume []string
	Shell, Read   func(string) fakes.Turn
	Write         func(path, text string) fakes.Turn
	// MCP calls the tool my-files.read.
	MCP []fakes.Turn
	// Delegate starts a subagent, and waits for it.
	Delegate []fakes.Turn
}

// Arguments are the input of a tool call.
type Arguments = map[string]any

// ToolTurn returns a model's reply that calls a tool.
func ToolTurn(tool string, input Arguments) fakes.Turn { return fakes.Turn{Tool: tool, Input: input} }

// CodexTurn returns a reply that calls a tool from JavaScript, as Codex's models do.
func CodexTurn(tool string, input any) fakes.Turn {
	return fakes.Turn{Tool: "exec", Input: fmt.Sprintf("text(await tools.%s(%s))", tool, testbed.Must(json.Marshal(input)))}
}

// AddFilePatch returns the input with which an apply_patch tool creates a file.
func AddFilePatch(path, text string) string {
	return "*** Begin Patch\n*** Add File: " + path + "\n+" + text + "\n*** End Patch"
}

var (
	// claudeArguments and codexArguments make the agents run one prompt without asking their user anything.
	claudeArguments = []string{"--permission-mode=default", "--allowedTools=Bash,Read,Write,WebSearch,mcp__remit", "-p"}
	codexArguments  = []string{
		"exec", "--skip-git-repo-check", "-s", "danger-full-access", "--disable", "plugins", "-c", "analytics.enabled=false",
	}

	// Claude is Claude Code.
	Claude = CodingAgent{
		Name: "claude", program: "@anthropic-ai/claude-code-linux-%s/claude", API: "ANTHROPIC",
		Start: claudeArguments, Resume: append([]string{"--continue"}, claudeArguments...),
		Shell: func(command string) fakes.Turn { return ToolTurn("Bash", Arguments{"command": command}) },
		Read:  func(path string) fakes.Turn { return ToolTurn("Read", Arguments{"file_path": path}) },
		Write: func(path, text string) fakes.Turn {
			return ToolTurn("Write", Arguments{"file_path": path, "content": text})
		},
		MCP: []fakes.Turn{
			ToolTurn("ToolSearch", Arguments{"query": "select:mcp__remit__my-files__read"}),
			ToolTurn("mcp__remit__my-files__read", Arguments{"n": 7}),
		},
		Delegate: []fakes.Turn{
			ToolTurn("Agent", Arguments{"description": "Look", "prompt": fakes.SubagentTask, "run_in_background": false}),
		},
	}
	// Codex is OpenAI's Codex CLI.
	Codex = CodingAgent{
		Name: "codex", program: "@openai/codex-linux-%s/vendor/*/bin/codex", API: "OPENAI",
		Start: codexArguments, Resume: slices.Concat(codexArguments, []string{"resume", "--last"}),
		Shell: func(command string) fakes.Turn { return CodexTurn("exec_command", Arguments{"cmd": command}) },
		Read:  func(path string) fakes.Turn { return CodexTurn("view_image", Arguments{"path": path}) },
		Write: func(path, text string) fakes.Turn { return CodexTurn("apply_patch", AddFilePatch(path, text)) },
		MCP:   []fakes.Turn{CodexTurn("mcp__remit__my_files__read", Arguments{"n": 7})},
		Delegate: []fakes.Turn{
			{Namespace: "collaboration", Tool: "spawn_agent", Input: Arguments{"task_name": "look", "message": fakes.SubagentTask}},
			{Namespace: "collaboration", Tool: "wait_agent", Input: Arguments{}},
		},
	}
	// Opencode is opencode with an Anthropic model.
	Opencode = CodingAgent{
		Name: "opencode", program: "opencode-linux-%s/bin/opencode", API: "ANTHROPIC",
		Start: []string{"run"}, Resume: []string{"run", "--continue"},
		Shell: func(command string) fakes.Turn {
			return ToolTurn("bash", Arguments{"command": command, "description": "Run it"})
		},
		Read: func(path string) fakes.Turn { return ToolTurn("read", Arguments{"filePath": path}) },
		Write: func(path, text string) fakes.Turn {
			return ToolTurn("write", Arguments{"filePath": path, "content": text})
		},
		MCP: []fakes.Turn{ToolTurn("remit_my-files__read", Arguments{"n": 7})},
		Delegate: []fakes.Turn{
			ToolTurn("task", Arguments{"description": "Look", "prompt": fakes.SubagentTask, "subagent_type": "general"}),
		},
	}
)

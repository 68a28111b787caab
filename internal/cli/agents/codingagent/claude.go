package codingagent

import (
	"context"
	"errors"
	"maps"
	"strings"
)

// ClaudeSettings returns the content of Claude Code's settings.json, with the hooks that have its own tools judged.
func (r Remit) ClaudeSettings() map[string]any {
	headers := bearer("$REMIT_KEY")
	if len(r.PrivatePaths) > 0 {
		headers[PrivatePathsHeader] = EncodePaths(r.PrivatePaths)
	}
	hook := func(extra object) []object {
		handler := object{
			"type":           "http",
			"url":            r.URL + "/hooks/claude",
			"headers":        headers,
			"allowedEnvVars": []string{"REMIT_KEY"},
		}
		maps.Copy(handler, extra)
		return []object{{"matcher": "*", "hooks": []object{handler}}}
	}
	return object{
		// This makes each model call name the user's prompt that it belongs to, so that loop depth restarts at each
		// prompt.
		"env": object{"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"},
		"hooks": object{
			// Without onFailure, Claude Code goes on with a call when Remit cannot be reached.
			"PreToolUse":         hook(object{"onFailure": "block", "timeout": hookTimeoutSeconds, "statusMessage": r.waitingMessage()}),
			"PostToolUse":        hook(nil),
			"PostToolUseFailure": hook(nil),
		},
	}
}

// otherClaudeProviders are the switches with which Claude Code calls a cloud's API in place of ANTHROPIC_BASE_URL.
var otherClaudeProviders = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
}

const (
	turnsOffHooks = "would turn off Remit's hooks"
	leavesProcess = "would go on in another process after the run's key is revoked; use `remit connect`"
)

// refusedClaudeFlags has the flags that `remit exec` refuses, each with the reason.
var refusedClaudeFlags = map[string]string{
	"--settings":   turnsOffHooks + "; put your settings in .claude/settings.local.json",
	"--bare":       turnsOffHooks,
	"--safe-mode":  turnsOffHooks,
	"--bg":         leavesProcess,
	"--background": leavesProcess,
	"--desktop":    leavesProcess,
}

// launchClaude passes Claude Code a settings file and Remit's MCP server. The variables are repeated in that file,
// because any in the user's own settings.json would override the process's environment.
func launchClaude(_ context.Context, s *Session, launch *Launch) error {
	for _, argument := range launch.Args {
		if argument == "--" {
			break
		}
		flag, _, _ := strings.Cut(argument, "=")
		if reason, refused := refusedClaudeFlags[flag]; refused {
			return errors.New(flag + " " + reason)
		}
	}
	// The key is passed as a token, because Claude Code would ask its user to confirm each new ANTHROPIC_API_KEY.
	variables := object{"ANTHROPIC_BASE_URL": s.AnthropicURL(), "ANTHROPIC_AUTH_TOKEN": s.Key, "ANTHROPIC_API_KEY": "", "REMIT_KEY": s.Key}
	for _, name := range otherClaudeProviders {
		variables[name] = ""
	}
	for _, name := range []string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} { // the last two turn off hooks
		delete(launch.Env, name)
	}
	launch.Env["ANTHROPIC_AUTH_TOKEN"] = s.Key

	settings := s.ClaudeSettings()
	merge(settings, object{"env": variables, "disableAllHooks": false})
	file := launch.addFile(s.Folder, "claude-settings.json", compactJSON(settings))
	launch.prepend("--settings="+file, "--mcp-config="+compactJSON(s.MCPServers()))
	return nil
}

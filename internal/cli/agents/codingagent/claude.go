package codingagent

import (
	"context"
	"errors"
	"maps"
	"strings"
)

// ClaudeSettings is Claude Code's settings.json, with the hooks for its own tools.
func (r Remit) ClaudeSettings() map[string]any {
	hook := func(extra object) []object {
		handler := object{"type": "http", "url": r.URL + "/hooks/claude", "headers": bearer("$REMIT_KEY"), "allowedEnvVars": []string{"REMIT_KEY"}}
		maps.Copy(handler, extra)
		return []object{{"matcher": "*", "hooks": []object{handler}}}
	}
	return object{
		// With this, a model call names the prompt that it answers, and loop depth starts again at each.
		"env": object{"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"},
		"hooks": object{
			// Without onFailure, Claude Code goes on with a call when Remit cannot be reached.
			"PreToolUse":  hook(object{"onFailure": "block", "timeout": hookTimeoutSeconds, "statusMessage": r.waitingMessage()}),
			"PostToolUse": hook(nil), "PostToolUseFailure": hook(nil),
		},
	}
}

// otherClaudeProviders are the switches with which Claude Code calls a cloud's API in place of ANTHROPIC_BASE_URL.
var otherClaudeProviders = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
}

const turnsOffHooks, leavesProcess = "would turn off Remit's hooks", "would go on in another process after the run's key is revoked; use `remit connect`"

// refusedClaudeFlags gives the reason for each.
var refusedClaudeFlags = map[string]string{
	"--settings": turnsOffHooks + "; put your settings in .claude/settings.local.json", "--bare": turnsOffHooks, "--safe-mode": turnsOffHooks,
	"--bg": leavesProcess, "--background": leavesProcess, "--desktop": leavesProcess,
}

// launchClaude repeats the variables in the settings, because those in the user's settings.json would win over the process's.
func launchClaude(_ context.Context, s *Session, launch *Launch) error {
	for _, argument := range launch.Args {
		if argument == "--" {
			break
		}
		if flag, _, _ := strings.Cut(argument, "="); refusedClaudeFlags[flag] != "" {
			return errors.New(flag + " " + refusedClaudeFlags[flag])
		}
	}
	// Claude Code asks its user to confirm each new ANTHROPIC_API_KEY, and takes a token without asking.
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
	file := launch.addFile(s.Folder, "claude-settings.json", compact(settings))
	launch.prepend("--settings="+file, "--mcp-config="+compact(s.MCPServers()))
	return nil
}

package codingagent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// codexFlagsSource is Codex's name for the settings that it is given with -c.
const codexFlagsSource = "/<session-flags>/config.toml"

// These follow the source in Codex's names for its first hook of each event.
const preToolUseKey, postToolUseKey = ":pre_tool_use:0:0", ":post_tool_use:0:0"

// CodexSettings gives the lines of Codex's config.toml. The source is the path of the file that they will be in.
//
// Codex runs a hook only if the settings have its hash under its source, so the lines vouch for Remit's hooks and no others.
func (r Remit) CodexSettings(source string) []string {
	command := "REMIT_URL=" + ShellQuote(r.URL) + " " + ShellQuote(r.Program) + " hook codex"
	after := object{"type": "command", "command": command, "timeout": hookTimeoutSeconds, "async": false}
	before := object{"onFailure": "block", "statusMessage": r.waitingMessage()}
	maps.Copy(before, after)
	trust := func(event string, handler object) object {
		hash := sha256.Sum256([]byte(compact(object{"event_name": event, "hooks": []object{handler}})))
		return object{"trusted_hash": fmt.Sprintf("sha256:%x", hash)}
	}
	state := object{source + preToolUseKey: trust("pre_tool_use", before), source + postToolUseKey: trust("post_tool_use", after)}
	return []string{
		`model_provider = "remit"`,
		"model_providers.remit = " + toml(object{"name": "Remit", "base_url": r.OpenAIURL(), "env_key": "REMIT_KEY"}),
		"mcp_servers.remit = " + toml(object{"url": r.URL + "/mcp", "bearer_token_env_var": "REMIT_KEY"}),
		"hooks.PreToolUse = [" + toml(object{"hooks": []object{before}}) + "]",
		"hooks.PostToolUse = [" + toml(object{"hooks": []object{after}}) + "]",
		"hooks.state = " + toml(state),
	}
}

var bareKey = regexp.MustCompile(`^\w+$`)

// toml writes a value on one line, as -c needs it. JSON's strings, integers and booleans are TOML's too.
func toml(value any) string {
	var parts []string
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key := name
			if !bareKey.MatchString(name) {
				key = compact(name)
			}
			parts = append(parts, key+" = "+toml(value[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []object:
		for _, item := range value {
			parts = append(parts, toml(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return compact(value)
	}
}

func launchCodex(ctx context.Context, s *Session, launch *Launch) error {
	var flags []string
	for _, line := range append(s.CodexSettings(codexFlagsSource), "features.hooks = true") {
		flags = append(flags, "-c", line)
	}
	launch.prepend(flags...)
	return checkCodexHook(ctx, append([]string{launch.Args[0]}, flags...), launch.Environ())
}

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

// Codex names a hook by its source, followed by one of these for the first hook of an event.
const (
	preToolUseKey  = ":pre_tool_use:0:0"
	postToolUseKey = ":post_tool_use:0:0"
)

// CodexSettings returns the lines for Codex's config.toml. The source is the path of the file that they will be in.
//
// Codex runs a hook only if its settings have the hook's hash under the hook's source. So the lines include the hashes
// of Remit's two hooks, which makes Codex trust those and no others.
func (r Remit) CodexSettings(source string) []string {
	command := "REMIT_URL=" + ShellQuote(r.URL) + " " + ShellQuote(r.Program) + " hook codex"
	after := object{"type": "command", "command": command, "timeout": hookTimeoutSeconds, "async": false}
	before := object{"onFailure": "block", "statusMessage": r.waitingMessage()}
	maps.Copy(before, after)
	trust := func(event string, handler object) object {
		hash := sha256.Sum256([]byte(compactJSON(object{"event_name": event, "hooks": []object{handler}})))
		return object{"trusted_hash": fmt.Sprintf("sha256:%x", hash)}
	}
	state := object{source + preToolUseKey: trust("pre_tool_use", before), source + postToolUseKey: trust("post_tool_use", after)}
	return []string{
		`model_provider = "remit"`,
		"model_providers.remit = " + inlineTOML(object{"name": "Remit", "base_url": r.OpenAIURL(), "env_key": "REMIT_KEY"}),
		"mcp_servers.remit = " + inlineTOML(object{"url": r.URL + "/mcp", "bearer_token_env_var": "REMIT_KEY"}),
		"hooks.PreToolUse = [" + inlineTOML(object{"hooks": []object{before}}) + "]",
		"hooks.PostToolUse = [" + inlineTOML(object{"hooks": []object{after}}) + "]",
		"hooks.state = " + inlineTOML(state),
	}
}

// bareKey matches the TOML keys that need no quotes.
var bareKey = regexp.MustCompile(`^\w+$`)

// inlineTOML returns a value as TOML on one line, which is what -c takes. JSON's strings, integers and booleans are
// valid TOML.
func inlineTOML(value any) string {
	var parts []string
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key := name
			if !bareKey.MatchString(name) {
				key = compactJSON(name)
			}
			parts = append(parts, key+" = "+inlineTOML(value[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []object:
		for _, item := range value {
			parts = append(parts, inlineTOML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return compactJSON(value)
	}
}

// launchCodex passes Remit's settings to Codex as -c flags, and checks that Codex would run the hook.
func launchCodex(ctx context.Context, s *Session, launch *Launch) error {
	var flags []string
	for _, line := range append(s.CodexSettings(codexFlagsSource), "features.hooks = true") {
		flags = append(flags, "-c", line)
	}
	launch.prepend(flags...)
	return checkCodexHook(ctx, append([]string{launch.Args[0]}, flags...), launch.Environ())
}

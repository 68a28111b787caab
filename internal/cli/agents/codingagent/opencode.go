package codingagent

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

//go:embed opencode_plugin.js
var opencodePlugin string

// OpencodePlugin returns the source of the plugin that asks Remit before each of opencode's own tools runs, and tells
// Remit which run a model call belongs to.
func (r Remit) OpencodePlugin() string {
	return strings.NewReplacer(
		`"http://127.0.0.1:7420"`, compactJSON(r.URL),
		`privatePaths = ""`, "privatePaths = "+compactJSON(EncodePaths(r.PrivatePaths)),
	).Replace(opencodePlugin)
}

// OpencodeSettings returns the content of opencode.json, which sends opencode's model calls and MCP calls to Remit.
func (r Remit) OpencodeSettings() map[string]any {
	const key = "{env:REMIT_KEY}"
	provider := func(address string) object { return object{"options": object{"baseURL": address, "apiKey": key}} }
	return object{
		"provider": object{"anthropic": provider(r.AnthropicURL() + "/v1"), "openai": provider(r.OpenAIURL())},
		"mcp":      object{"remit": object{"type": "remote", "url": r.URL + "/mcp", "oauth": false, "headers": bearer(key)}},
	}
}

// launchOpencode adds Remit's settings and plugin to those that the user has in OPENCODE_CONFIG_CONTENT. It enables
// only the providers that Remit can call, because opencode would otherwise choose among all those that it has a key
// for.
func launchOpencode(_ context.Context, s *Session, launch *Launch) error {
	const variable = "OPENCODE_CONFIG_CONTENT"
	settings := object{}
	if own := launch.Env[variable]; own != "" && (json.Unmarshal([]byte(own), &settings) != nil || settings == nil) {
		return fmt.Errorf("%s must be a plain JSON object, for Remit's settings to be added to it", variable)
	}
	if slices.Contains(launch.Args, "--pure") {
		return errors.New("--pure would turn off Remit's plugin")
	}
	delete(launch.Env, "OPENCODE_PURE")
	plugin := url.URL{Scheme: "file", Path: launch.addFile(s.Folder, "remit.js", s.OpencodePlugin())}
	plugins, _ := settings["plugin"].([]any)
	merge(settings, s.OpencodeSettings())
	merge(settings, object{"plugin": append(plugins, plugin.String()), "enabled_providers": s.APIs})
	launch.Env[variable] = compactJSON(settings)
	return nil
}

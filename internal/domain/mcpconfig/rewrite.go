package mcpconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// Hidden stands, in a rewritten file, for a value that may be a secret.
const Hidden = "<copy this from the old file>"

// Remit says how a client reaches Remit.
type Remit struct {
	// URL has no slash at its end.
	URL string
	// Program is the path of the remit command.
	Program string
}

// Rewrite returns the file with an entry for Remit in place of the imported servers. Whatever else may be a secret is
// replaced by Hidden. Comments are left out, since they often hold old secrets. The File cannot be used afterwards.
func (f *File) Rewrite(imported []*Server, remit Remit, exists func(path string) bool) (string, error) {
	for _, server := range imported {
		delete(server.list, server.Name)
	}
	c := classifier{exists: exists}
	for _, input := range f.inputs {
		input := objectAt(input)
		if value := textOf(input["default"]); value != "" && (input["password"] == true || !c.isPlain(textOf(input["id"]), value)) {
			input["default"] = Hidden
		}
	}
	c.hide("", f.root)

	for _, server := range imported {
		hasRemit := slices.ContainsFunc(slices.Collect(maps.Values(server.list)), func(entry any) bool {
			return (&Server{entry: objectAt(entry)}).IsRemit(remit.URL + "/mcp")
		})
		name := "remit"
		for server.list[name] != nil {
			name += "-gateway"
		}
		if !hasRemit {
			server.list[name] = f.Client.entryFor(remit)
		}
	}
	if f.Client == Codex {
		encoded, err := toml.Marshal(f.root)
		return string(encoded), err
	}
	encoded, err := json.Marshal(f.root, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return string(encoded) + "\n", err
}

func (c Client) entryFor(remit Remit) object {
	endpoint := remit.URL + "/mcp"
	switch c {
	case Codex:
		return object{"url": endpoint, "bearer_token_env_var": "REMIT_KEY"}
	case ClaudeDesktop:
		env := object{"REMIT_URL": remit.URL, "REMIT_KEY": "<the agent's key>"}
		return object{"command": remit.Program, "args": []any{"mcp", "stdio"}, "env": env}
	case Cursor:
		return object{"url": endpoint, "headers": object{"Authorization": "Bearer ${env:REMIT_KEY}"}}
	case VSCode:
		return object{"type": "http", "url": endpoint, "headers": object{"Authorization": "Bearer ${env:REMIT_KEY}"}}
	default:
		return object{"type": "http", "url": endpoint, "headers": object{"Authorization": "Bearer ${REMIT_KEY}"}}
	}
}

// hide returns a named value with Hidden in place of each secret in it. It changes objects and lists in place.
func (c classifier) hide(name string, value any) any {
	switch value := value.(type) {
	case object:
		holdsVariables := slices.Contains([]string{"env", "headers", "http_headers", "set"}, name) || strings.Contains(name, ".env.")
		for key, member := range value {
			switch text := textOf(member); {
			case holdsVariables && text != "":
				if !isOnlyReferences(text) && !c.isPlain(key, withoutReferences(text)) {
					value[key] = Hidden
				}
			case key == "args" && textsOf(member) != nil:
				c.hideArguments(textOf(value["command"]), member.([]any))
			case key == "command" && strings.Contains(text, " ") && !c.exists(text):
				value[key] = c.hideCommandLine(text)
			case key != "env_http_headers" && key != "env_vars": // These have the names of variables.
				value[key] = c.hide(key, member)
			}
		}
	case []any:
		for i, element := range value {
			value[i] = c.hide(name, element)
		}
	case string:
		if !isOnlyReferences(value) && c.isSecretSetting(name, withoutReferences(value)) {
			return Hidden
		}
	}
	return value
}

func (c classifier) hideArguments(program string, elements []any) {
	texts := textsOf(elements)
	bare := make([]string, len(texts))
	for i, text := range texts {
		bare[i] = withoutReferences(text)
	}
	for i, a := range c.arguments(program, bare) {
		value, hasPrefix := strings.CutPrefix(texts[i], a.prefix)
		switch {
		case texts[i] == "":
			elements[i] = c.hide("env", elements[i])
		case a.isPlain || isOnlyReferences(value):
		case hasPrefix:
			elements[i] = a.prefix + Hidden
		default:
			elements[i] = Hidden
		}
	}
}

// hideCommandLine hides a whole command line if one of its words looks like a secret, or follows a flag for one.
func (c classifier) hideCommandLine(line string) string {
	words := strings.Fields(withoutReferences(line))
	isSecretFlag := func(word string) bool { return strings.HasPrefix(word, "-") && secretlike.Name(word) }
	isSecret := func(word string) bool { return c.isSecretSetting("", word) }
	if slices.ContainsFunc(words, isSecretFlag) || slices.ContainsFunc(words, isSecret) || embeddedSecret.MatchString(line) {
		return Hidden
	}
	return line
}

// isSecretSetting judges one of the client's other settings. Most are not secrets, so it needs a sign of one.
func (c classifier) isSecretSetting(name, value string) bool {
	words := secretlike.Words(name)
	last := ""
	if len(words) > 0 {
		last = words[len(words)-1]
	}
	switch {
	case value == "" || name == "env_key" || last == "var" || (IsPath(value) && c.exists(value)):
		return false
	case last == "url" || (strings.HasPrefix(value, "http") && strings.ContainsAny(value, "?@")):
		return !strings.HasPrefix(value, "http") || !isPlainURL(value)
	case last == "id" || last == "uuid" || last == "hash":
		return false
	default:
		return (secretlike.Name(name) && !switchValue.MatchString(value)) || secretlike.Value(value) || embeddedSecret.MatchString(value)
	}
}

// withoutReferences replaces each variable by its default, or by nothing.
func withoutReferences(text string) string { return reference.ReplaceAllString(text, "$3") }

// isOnlyReferences reports whether a text has nothing but variables, perhaps after a word such as Bearer.
func isOnlyReferences(text string) bool {
	return authScheme.ReplaceAllString(withoutReferences(text), "") == ""
}

package mcpentry

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

const (
	// These keep a summary short enough to read at a glance, and an entry short enough to review.
	maxTitle             = 80
	maxRequiredInSummary = 6
	maxOptionalInSummary = 3
	maxVisible           = 40
)

// plainArgument matches the names that a placeholder can have. A dot would be read as a path.
var plainArgument = regexp.MustCompile(`^[\w-]{1,64}$`)

// summarize returns a summary with a tool's title and its required arguments, or its first few if it requires none. It
// also returns the arguments that approvers may see. Neither has an argument that looks like a secret.
func summarize(item api.MCPDefinition) (summary string, visible []string) {
	properties := preview.Members(member(item.Definition, "inputSchema", "properties"))
	var required []string
	_ = json.Unmarshal(member(item.Definition, "inputSchema", "required"), &required) // a malformed list counts as empty

	var shown []string
	for i, name := range slices.Concat(required, slices.Sorted(maps.Keys(properties))) {
		if len(visible) == maxVisible {
			break
		}
		if !plainArgument.MatchString(name) || slices.Contains(visible, name) || holdsSecret(name, properties[name]) {
			continue
		}
		visible = append(visible, name)
		if i < len(required) && len(shown) < maxRequiredInSummary {
			shown = append(shown, name)
		}
	}
	if shown == nil {
		shown = visible[:min(len(visible), maxOptionalInSummary)]
	}

	summary = titleOf(item)
	separator := ": "
	for _, name := range shown {
		summary += separator + name + " {" + name + "}"
		separator = ", "
	}
	return summary, visible
}

// holdsSecret reports whether an argument, or anything inside it, is named or marked as a secret.
func holdsSecret(name string, schema []byte) bool {
	var decoded any
	_ = json.Unmarshal(schema, &decoded) // an argument without a schema is judged by its name
	return secretlike.Name(name) || describesSecret(decoded)
}

func describesSecret(schema any) bool {
	switch schema := schema.(type) {
	case []any:
		return slices.ContainsFunc(schema, describesSecret)
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		return schema["writeOnly"] == true || schema["format"] == "password" ||
			slices.ContainsFunc(slices.Collect(maps.Keys(properties)), secretlike.Name) ||
			slices.ContainsFunc(slices.Collect(maps.Values(schema)), describesSecret)
	default:
		return false
	}
}

// titleOf returns a tool's title, or else its name, on one line.
func titleOf(item api.MCPDefinition) string {
	var title, olderTitle string
	_ = json.Unmarshal(member(item.Definition, "title"), &title) // a title that is not text counts as none
	_ = json.Unmarshal(member(item.Definition, "annotations", "title"), &olderTitle)
	shortened, _ := preview.Shorten(cmp.Or(asText(title), asText(olderTitle), asText("Call "+item.Name)), maxTitle)
	return shortened
}

// asText removes from a server's text what is not printable, and the braces with which it could show any argument.
func asText(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '{':
			return '('
		case r == '}':
			return ')'
		case !unicode.IsPrint(r):
			return ' '
		default:
			return r
		}
	}, text)
	return strings.Join(strings.Fields(text), " ")
}

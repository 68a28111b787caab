package mcpconfig

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// reference matches ${NAME} and ${NAME:-default}, where the name may start with env: or input:.
var reference = regexp.MustCompile(`\$\{([^{}]+?)(:-([^{}]*))?\}`)

// unsetMark matches what expand leaves for a variable that has no value. Its group is the variable's name. The marks are
// in Unicode's private area, so no real value has them.
var unsetMark = regexp.MustCompile("\uE000([^\uE001]*)\uE001")

// expand fills in the variables of a text as its client would. Codex and Claude Desktop have none.
func (t *translation) expand(text string) string {
	if t.file.Client == Codex || t.file.Client == ClaudeDesktop {
		return text
	}
	return t.expandWith(text, nil)
}

// expandWith fills in a text's variables, from own if they are there.
func (t *translation) expandWith(text string, own map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(whole string) string {
		match := reference.FindStringSubmatch(whole)
		name, hasDefault, fallback := match[1], match[2] != "", match[3]
		if value, isOwn := own[name]; isOwn {
			return value
		}
		switch name {
		case "workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR":
			return t.project()
		case "workspaceFolderBasename":
			return filepath.Base(t.project())
		case "userHome":
			return t.Home
		case "pathSeparator", "/":
			return "/"
		}
		if id, isInput := strings.CutPrefix(name, "input:"); isInput {
			return t.input(id)
		}
		name = strings.TrimPrefix(name, "env:")
		if hasDefault && t.getenv(name) == "" {
			return t.noteIfSecret(secretlike.Name(name), fallback)
		}
		return t.variable(name)
	})
}

// getenv never returns one of Remit's own variables, so a file cannot have the user's key sent to a server.
func (t *translation) getenv(name string) string {
	if strings.HasPrefix(name, "REMIT_") {
		return ""
	}
	return t.Getenv(name)
}

// variable returns the value of a variable of the environment, or a mark if it has none.
func (t *translation) variable(name string) string {
	return t.noteIfSecret(secretlike.Name(name), cmp.Or(t.getenv(name), unset("$"+name)))
}

// input returns the default of a value that VS Code asks for, or a mark. VS Code keeps the answers to itself.
func (t *translation) input(id string) string {
	for _, declared := range t.file.inputs {
		if input := objectAt(declared); input["id"] == id && textOf(input["default"]) != "" {
			return t.noteIfSecret(input["password"] == true || secretlike.Name(id), textOf(input["default"]))
		}
	}
	return unset("the input " + id)
}

func unset(name string) string {
	return "\uE000" + invalidInMark.ReplaceAllString(name, "_") + "\uE001"
}

// invalidInMark matches what would be taken for a separator of a URL's parts.
var invalidInMark = regexp.MustCompile(`[^\w$ .-]`)

// noteIfSecret remembers a variable's value if it is a secret, so that it stays one wherever it is put.
func (t *translation) noteIfSecret(isSecret bool, value string) string {
	if isSecret && !t.isPlain("secret", value) {
		t.fromSecretVariables = append(t.fromSecretVariables, value)
	}
	return value
}

// withHome replaces the ~ at the start of a path.
func (t *translation) withHome(value string) string {
	if value == "~" || strings.HasPrefix(value, "~/") {
		return t.Home + value[1:]
	}
	return value
}

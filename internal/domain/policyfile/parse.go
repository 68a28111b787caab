package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

var (
	yamlError     = regexp.MustCompile(`^(?s)yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// syntaxError is why a file cannot be parsed. Its line is 0 if the parser gives none.
type syntaxError struct {
	line    int
	message string
}

// parse returns the root node of a file's only document, or nil if it has none.
func parse(source []byte) (*yaml.Node, *syntaxError) {
	root := yamledit.ParseJSON(bytes.TrimPrefix(source, []byte("\ufeff")))
	if root != nil {
		return root, nil
	}
	documents := yaml.NewDecoder(bytes.NewReader(source))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(err, source)
		case len(document.Content) == 0 || isNull(document.Content[0]):
			// An empty document, as after a final ---, is ignored.
		case root != nil:
			return nil, &syntaxError{document.Line, "a second YAML document starts here; a policy is one document, so remove the ---"}
		default:
			root = document.Content[0]
		}
	}
}

// commonMistakes lists what pasting and editors leave in a file, and for which the YAML parser's message does not name
// the cause.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, and YAML takes only spaces"},
	{regexp.MustCompile(`(?m)(^ *|:|-)\x{a0}`), "has a no-break space, where a plain one is needed"},
	{regexp.MustCompile(`(?m)^\s*//`), "has a // comment; comments start with #"},
}

func explainSyntax(err error, source []byte) *syntaxError {
	line := 0
	cause := err.Error()
	if parts := yamlError.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // digits, or none
		cause = parts[2]
	}
	if parts := unknownAnchor.FindStringSubmatch(cause); parts != nil {
		before, _, found := bytes.Cut(source, []byte("*"+parts[1]))
		if found && line == 0 {
			line = bytes.Count(before, []byte("\n")) + 1
		}
		cause += " (an anchor must come earlier in the same file)"
	}
	return &syntaxError{line, "this is not valid YAML or JSON: " + cause + SyntaxHints(source)}
}

// SyntaxHints names the common mistakes in a file that is not valid YAML, as text to append to the parser's message.
func SyntaxHints(source []byte) (hints string) {
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindIndex(source); at != nil {
			hints += fmt.Sprintf(" (line %d %s)", bytes.Count(source[:at[1]], []byte("\n"))+1, mistake.advice)
		}
	}
	return hints
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

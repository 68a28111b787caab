package shell

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-gateway/remit/internal/domain/paths"
)

// word is a program, an argument or a target, with its quotes removed. Any word may be a path.
type word = paths.Path

var (
	escape       = regexp.MustCompile(`(?s)\\(.)`)
	quotedEscape = regexp.MustCompile("\\\\([$`\"\\\\])")
	braces       = regexp.MustCompile(`\{.*(,|\.\.).*\}`)
	// zshParameter matches what is plain text in bash but an expansion in zsh, in which some agents run their commands.
	zshParameter = regexp.MustCompile(`\$[=~^+]`)
)

// word removes the quotes and escapes from a word. An expansion is kept as it was written; visit marks the script as
// opaque when it reaches that node.
func (r *reader) word(written *syntax.Word) word {
	// unquoted collects only the characters that the shell may still expand.
	var text, unquoted strings.Builder
	for _, part := range written.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escape.ReplaceAllString(part.Value, "$1"))
			unquoted.WriteString(escape.ReplaceAllString(part.Value, "_"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(r.doubleQuoted(part))
		default:
			text.WriteString(r.written(part))
		}
	}
	active := unquoted.String()
	r.opaqueIf(braces.MatchString(active) || strings.Contains(active, "$"))
	return word{Text: text.String(), Glob: strings.ContainsAny(active, "*?[")}
}

func (r *reader) doubleQuoted(quoted *syntax.DblQuoted) string {
	var text strings.Builder
	for _, part := range quoted.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			text.WriteString(quotedEscape.ReplaceAllString(literal.Value, "$1"))
		} else {
			text.WriteString(r.written(part))
		}
	}
	r.opaqueIf(zshParameter.MatchString(text.String()))
	return text.String()
}

// written returns a node's source text.
func (r *reader) written(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.source))
	return r.source[min(int(node.Pos().Offset()), end):end]
}

// withOptionValues returns the words, and also what follows the = in each, as in --file=PATH.
func withOptionValues(words []word) (all []word) {
	for _, argument := range words {
		all = append(all, argument)
		if _, value, found := strings.Cut(argument.Text, "="); found && value != "" {
			all = append(all, word{Text: value, Glob: argument.Glob})
		}
	}
	return all
}

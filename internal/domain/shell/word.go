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
	// zshParameter finds what is text to bash and an expansion to zsh, in which some agents run their commands.
	zshParameter = regexp.MustCompile(`\$[=~^+]`)
)

// word removes the quotes from a word. It keeps an expansion as it was written, and visit finds that opaque.
func (r *reader) word(written *syntax.Word) word {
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
	for _, whole := range words {
		all = append(all, whole)
		if _, value, found := strings.Cut(whole.Text, "="); found && value != "" {
			all = append(all, word{Text: value, Glob: whole.Glob})
		}
	}
	return all
}

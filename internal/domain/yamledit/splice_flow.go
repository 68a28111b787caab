package yamledit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// spliceFlow adds the splices of a list in [] or a mapping in {}.
func (s *splicer) spliceFlow(node *yaml.Node, c change) {
	lastKept := -1
	for i, before := range c.written {
		now, kept := c.kept[before[0]]
		if !kept {
			s.removeFromFlow(before)
			continue
		}
		lastKept = i
		if now.value() != before.value() {
			start := s.starts[before[0]]
			s.replaceValue(before, " "+s.flowValue(now.value(), start))
			s.commentAbove(start, s.commentsWithin(now.value()))
		}
	}
	if lastKept < 0 {
		s.addToFlow(node, c, min(s.body(node)+1, len(s.source)), "")
		return
	}
	end := s.unitEnd(c.written[lastKept])
	_, hasTrailingComma := s.afterComma(c.written[len(c.written)-1])
	afterComma, hasComma := s.afterComma(c.written[lastKept])
	switch {
	case hasTrailingComma:
		s.addToFlow(node, c, afterComma, ",")
	case len(c.added) > 0 && !hasComma:
		if isOmitted(c.kept[c.written[lastKept][0]].value()) {
			s.insert(end, " ") // a colon that a comma follows is part of the key
		}
		s.insert(end, ",")
		s.addToFlow(node, c, end, "")
	case hasComma:
		// The units after this one are removed, and the spaces that led to them go too.
		s.replace(afterComma, s.afterSpaces(afterComma), "")
		if len(c.added) == 0 {
			s.replace(afterComma-1, afterComma, "")
		}
		s.addToFlow(node, c, afterComma, "")
	}
}

// afterComma returns the offset after the comma that follows a unit. If none does, it returns the unit's end and false.
func (s *splicer) afterComma(u unit) (int, bool) {
	end := s.unitEnd(u)
	if comma := s.nextToken(end); s.at(comma) == ',' {
		return comma + 1, true
	}
	return end, false
}

// afterSpaces skips spaces, unless a comment follows, which needs them.
func (s *splicer) afterSpaces(offset int) int {
	if next := s.skip(offset, " \t"); s.at(next) != '#' {
		return next
	}
	return offset
}

func (s *splicer) removeFromFlow(u unit) {
	start := s.starts[u[0]]
	end, _ := s.afterComma(u)
	if s.startsLine(start) && s.endsLine(end) {
		s.removeLines(start, end)
	} else {
		s.replace(start, s.afterSpaces(end), "")
	}
}

// addToFlow writes the added units at an offset, which follows the opening bracket or a comma, and then a suffix.
func (s *splicer) addToFlow(node *yaml.Node, c change, at int, suffix string) {
	if len(c.added) == 0 {
		return
	}
	indent, ownLines := s.flowIndent(node, c)
	var parts []string
	for _, u := range c.added {
		comments := slices.Clone(s.commentsWithin(u[0]))
		if len(u) == 2 {
			comments = append(comments, s.commentsWithin(u[1])...)
		}
		switch {
		case !ownLines:
			s.commentAbove(at, comments)
			parts = append(parts, " "+inlineUnit(u, s.isJSON))
		case s.isJSON && len(u) == 2:
			parts = append(parts, "\n"+indent+inline(u[0], true)+": "+s.indentedJSON(u[1], indent))
		case s.isJSON:
			parts = append(parts, "\n"+indent+s.indentedJSON(u[0], indent))
		default:
			parts = append(parts, "\n"+s.commentLines(comments, indent)+indent+inlineUnit(u, false))
		}
	}
	if ownLines && s.endsLine(at) {
		at = s.lineEnd(at) // a comment at the end of the line stays with the unit that it follows
	}
	text := strings.Join(parts, ",") + suffix
	if len(c.kept) == 0 {
		text = strings.TrimPrefix(text, " ")
	}
	s.insert(at, text)
}

// flowIndent reports whether added units get their own lines, and with what indentation. They do if the last written
// unit has its own line, or if they are entries that have comments or are too long for one line.
func (s *splicer) flowIndent(node *yaml.Node, c change) (string, bool) {
	if len(c.written) > 0 {
		if last := s.starts[c.written[len(c.written)-1][0]]; s.startsLine(last) {
			return s.indentAt(last), true
		}
	}
	if s.isJSON || c.added[0][0].Kind != yaml.MappingNode {
		return "", false
	}
	width := s.end(node) - s.lineStart(s.starts[node])
	for _, u := range c.added {
		width += len(inlineUnit(u, false))
		if width > lineWidth || s.commentsWithin(u[0]) != nil {
			return s.indentAt(s.starts[node]) + "    ", true
		}
	}
	return "", false
}

// flowValue returns the new value of the key that starts at an offset.
func (s *splicer) flowValue(value *yaml.Node, key int) string {
	if s.isJSON && s.startsLine(key) {
		return s.indentedJSON(value, s.indentAt(key))
	}
	return inline(value, s.isJSON)
}

// indentedJSON returns a new node over several lines, indented by the same steps as the file's first key.
func (s *splicer) indentedJSON(node *yaml.Node, indent string) string {
	step := cmp.Or(s.indentAt(s.nextToken(s.starts[s.root]+1)), "  ")
	value := jsontext.Value(inline(node, true))
	_ = value.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(step)) // a value that fails stays on one line
	return string(value)
}

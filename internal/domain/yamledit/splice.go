package yamledit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// splice replaces a range of the source. Its text has \n for each line end.
type splice struct {
	from, to int
	text     string
}

// splicer turns the differences between the edited nodes and the source into splices.
type splicer struct {
	*Editor
	// splices that insert at the same offset are applied in this order.
	splices []splice
	// above has the comments to write above the line that starts at each offset.
	above map[int][]string
}

func (s *splicer) replace(from, to int, text string) {
	s.splices = append(s.splices, splice{from, to, text})
}
func (s *splicer) insert(at int, text string) { s.replace(at, at, text) }

// apply returns the edited source.
func (s *splicer) apply() string {
	if header := s.comments[s.root]; header != nil {
		s.insert(0, s.commentLines(header, ""))
		for line := 0; s.isSigned(line); line = s.nextLine(line) {
			s.replace(line, s.nextLine(line), "")
		}
	}
	if s.isWritten(s.root) {
		s.visit(s.root, nil)
	} else {
		s.insert(len(s.source), strings.TrimPrefix(s.sections(unitsOf(s.root, s.root.Content), ""), "\n"))
	}
	s.spliceComments()

	slices.SortStableFunc(s.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	var out strings.Builder
	done := 0
	for _, next := range s.splices {
		out.WriteString(s.source[done:max(done, next.from)]) // ranges that are removed may overlap
		out.WriteString(strings.ReplaceAll(next.text, "\n", s.newline))
		done = max(done, next.to)
	}
	return out.String() + s.source[done:]
}

// change is how the units of a list or a mapping differ from the source.
type change struct {
	// written has the units of the source. kept maps the first node of each one that remains to the unit as it is now.
	written []unit
	kept    map[*yaml.Node]unit
	added   []unit
}

// visit adds the splices within a node that is written in the source. key is the key whose value the node is, or nil.
// The splices of inner nodes come first, because what is added to them goes before what is added after them.
func (s *splicer) visit(node, key *yaml.Node) {
	_, touched := s.original[node]
	c := change{kept: map[*yaml.Node]unit{}}
	for _, u := range unitsOf(node, node.Content) {
		if !s.isWritten(u[0]) {
			c.added = append(c.added, u)
			continue
		}
		if touched {
			c.kept[u[0]] = u
		}
		if s.isWritten(u.value()) {
			s.visit(u.value(), u[0])
		}
	}
	c.written = s.units(node)
	s.placeComments(node, c.written)
	switch {
	case !touched:
	case node.Style&yaml.FlowStyle != 0:
		s.spliceFlow(node, c)
	default:
		s.spliceBlock(node, key, c)
	}
}

// unitStart returns the start of one of a node's written units, which for an item of a block list is its dash.
func (s *splicer) unitStart(node *yaml.Node, units []unit, index int) int {
	switch {
	case node.Kind == yaml.MappingNode || node.Style&yaml.FlowStyle != 0:
		return s.starts[units[index][0]]
	case index == 0:
		return s.body(node)
	default:
		return s.nextToken(s.unitEnd(units[index-1]))
	}
}

func (s *splicer) spliceBlock(node, key *yaml.Node, c change) {
	first := s.unitStart(node, c.written, 0)
	indent := strings.Repeat(" ", first-s.lineStart(first))
	for i, before := range c.written {
		now, kept := c.kept[before[0]]
		switch {
		case !kept:
			s.removeLines(s.unitStart(node, c.written, i), s.unitEnd(before))
		case now.value() != before.value():
			rest, below := s.blockValue(now.value(), indent)
			s.replaceValue(before, rest)
			s.insert(s.nextLine(s.unitEnd(before)), below)
		}
	}
	last := len(c.written) - 1
	end := s.afterIndentedComments(s.nextLine(s.unitEnd(c.written[last])), indent)
	switch {
	case node == s.root:
		s.insert(end, s.sections(c.added, indent))
	case len(node.Content) == 0 && s.afterProperties(node) > s.starts[node]:
		s.insert(s.afterProperties(node), " []")
	case len(node.Content) == 0:
		s.insert(s.afterColon(key), " []")
	default:
		gap := ""
		if node.Kind == yaml.SequenceNode && last > 0 && s.isBlank(s.nextLine(s.unitEnd(c.written[last-1]))) {
			gap = "\n" // the list has blank lines between its entries
		}
		for i := range c.added {
			s.insert(end, gap+s.blockUnits(c.added[i:i+1], indent))
		}
	}
}

// sections returns new top-level keys, each after a blank line.
func (s *splicer) sections(added []unit, indent string) string {
	var out strings.Builder
	for i := range added {
		out.WriteString("\n" + s.blockUnits(added[i:i+1], indent))
	}
	return out.String()
}

// replaceValue replaces the value of a key with a text that is empty or starts with a space.
func (s *splicer) replaceValue(pair unit, text string) {
	key, value := pair[0], pair[1]
	if text != "" && !isOmitted(value) && (s.isJSON || s.lineStart(s.starts[value]) == s.lineStart(s.starts[key])) {
		s.replace(s.starts[value], s.end(value), text[1:])
	} else {
		s.replace(s.end(key), s.unitEnd(pair), ":"+text)
	}
}

// removeLines removes the lines from one offset to another, with the signed comments above them.
func (s *splicer) removeLines(from, to int) {
	s.removeSignedAbove(s.lineStart(from))
	s.replace(s.lineStart(from), s.nextLine(to), "")
}

func (s *splicer) isBlank(line int) bool { return s.skip(line, " \t") == s.lineEnd(line) }

// afterIndentedComments skips the comment lines that are indented further than a list or a mapping, and so belong to its
// last value.
func (s *splicer) afterIndentedComments(line int, indent string) int {
	for own := s.indentAt(line); len(own) > len(indent) && s.at(line+len(own)) == '#'; own = s.indentAt(line) {
		line = s.nextLine(line)
	}
	return line
}

// placeComments places the comments on those of a node's written units that remain.
func (s *splicer) placeComments(node *yaml.Node, written []unit) {
	for i, u := range written {
		if comments := s.comments[u[0]]; comments != nil && slices.Contains(node.Content, u[0]) {
			s.commentAbove(s.unitStart(node, written, i), comments)
		}
	}
}

// commentAbove places comments above the line of an offset or, if that line continues a scalar, above the scalar.
func (s *splicer) commentAbove(offset int, comments []string) {
	if len(comments) == 0 {
		return
	}
	line := s.lineStart(offset)
	for s.isInScalar(line) {
		line = s.lineStart(line - 1)
	}
	s.above[line] = append(s.above[line], comments...)
}

func (s *splicer) spliceComments() {
	for _, line := range slices.Sorted(maps.Keys(s.above)) {
		s.removeSignedAbove(line)
		s.insert(line, s.commentLines(s.above[line], s.indentAt(line)))
	}
	for _, line := range s.lines {
		if s.removesSigned && s.isSigned(line) {
			s.replace(line, s.nextLine(line), "")
		}
	}
}

func (s *splicer) removeSignedAbove(line int) {
	for line > 0 && s.isSigned(s.lineStart(line-1)) {
		s.replace(s.lineStart(line-1), line, "")
		line = s.lineStart(line - 1)
	}
}

package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
)

const (
	// lineBreaks has the characters that end a line for the YAML parser.
	lineBreaks = "\r\n\u0085\u2028\u2029"
	whitespace = " \t" + lineBreaks

	blockScalar = yaml.LiteralStyle | yaml.FoldedStyle
)

// text is a parsed file. It finds where each node is written: the parser gives only where a node starts, so the ends
// are found by reading on from there. All positions are offsets into source.
type text struct {
	// source is the file in UTF-8. It is empty or ends in a line break.
	source            string
	encoding          encoding.Encoding
	newline           string
	lacksFinalNewline bool
	isJSON            bool
	// lines has the start of each line, and last the end of the source.
	lines []int

	root *yaml.Node
	// starts has the start of each node that is written in the source, including its anchor or tag.
	starts map[*yaml.Node]int
	// original has what the source gives as the content of each list or mapping that has been edited.
	original map[*yaml.Node][]*yaml.Node
	// aliases has, for each node that is referred to, an alias that does so.
	aliases map[*yaml.Node]*yaml.Node
	// continued has the start of each line that continues a scalar. It is filled on first use.
	continued map[int]bool
}

func (t *text) isWritten(node *yaml.Node) bool {
	_, written := t.starts[node]
	return written
}

// touch must be called before a node's content is changed.
func (t *text) touch(node *yaml.Node) {
	if _, touched := t.original[node]; !touched {
		t.original[node] = slices.Clone(node.Content)
	}
}

// written returns a node's content as the source has it.
func (t *text) written(node *yaml.Node) []*yaml.Node {
	if content, touched := t.original[node]; touched {
		return content
	}
	return node.Content
}

// at returns the byte at an offset, or 0 past the end.
func (t *text) at(offset int) byte {
	if offset >= len(t.source) {
		return 0
	}
	return t.source[offset]
}

func (t *text) lineIndex(offset int) int {
	index, exact := slices.BinarySearch(t.lines, offset)
	if exact {
		return index
	}
	return index - 1
}

func (t *text) lineStart(offset int) int { return t.lines[t.lineIndex(offset)] }
func (t *text) nextLine(offset int) int  { return t.lines[min(t.lineIndex(offset)+1, len(t.lines)-1)] }

// lineEnd returns the offset of the line break that follows an offset.
func (t *text) lineEnd(offset int) int {
	return offset + len(strings.TrimRight(t.source[offset:t.nextLine(offset)], lineBreaks))
}

// indentAt returns the spaces and tabs with which an offset's line starts.
func (t *text) indentAt(offset int) string {
	start := t.lineStart(offset)
	return t.source[start:t.skip(start, " \t")]
}

// startsLine reports whether only indentation comes before an offset on its line.
func (t *text) startsLine(offset int) bool {
	return t.lineStart(offset)+len(t.indentAt(offset)) == offset
}

// endsLine reports whether only spaces and a comment come after an offset on its line.
func (t *text) endsLine(offset int) bool {
	next := t.skip(offset, " \t")
	return next == t.lineEnd(next) || t.at(next) == '#'
}

// skip returns the first offset from the given one that does not have one of the characters.
func (t *text) skip(offset int, characters string) int {
	return len(t.source) - len(strings.TrimLeft(t.source[offset:], characters))
}

// nextToken skips whitespace and comments.
func (t *text) nextToken(offset int) int {
	offset = t.skip(offset, whitespace)
	for t.at(offset) == '#' {
		offset = t.skip(t.nextLine(offset), whitespace)
	}
	return offset
}

// afterProperties returns the end of a node's anchor and tag, or its start if it has neither.
func (t *text) afterProperties(node *yaml.Node) int {
	offset := t.starts[node]
	for _, has := range []bool{node.Anchor != "", node.Style&yaml.TaggedStyle != 0} {
		if !has {
			continue
		}
		offset = t.nextToken(offset)
		if t.at(offset) == '&' {
			offset = min(offset+1+len(node.Anchor), len(t.source))
		} else {
			offset += max(strings.IndexAny(t.source[offset:], whitespace), 0)
		}
	}
	return offset
}

// body returns the start of a node's value, after its anchor and tag.
func (t *text) body(node *yaml.Node) int { return t.nextToken(t.afterProperties(node)) }

// end returns the offset after a node's last character.
func (t *text) end(node *yaml.Node) int {
	switch node.Kind {
	case yaml.AliasNode:
		return min(t.starts[node]+1+len(node.Value), len(t.source))
	case yaml.ScalarNode:
		return t.scalarEnd(node)
	}
	offset := min(t.body(node)+1, len(t.source))
	if units := t.units(node); len(units) > 0 {
		offset = t.unitEnd(units[len(units)-1])
	}
	if !t.hasBrackets(node) {
		return offset
	}
	offset = t.nextToken(offset)
	if t.at(offset) == ',' {
		offset = t.nextToken(offset + 1)
	}
	return min(offset+1, len(t.source))
}

// hasBrackets reports whether a list or a mapping is written in [] or {}. The mapping in [a: b] is not.
func (t *text) hasBrackets(node *yaml.Node) bool {
	return node.Style&yaml.FlowStyle != 0 && (node.Kind == yaml.SequenceNode || t.at(t.body(node)) == '{')
}

// unit is one item of a list, or one key of a mapping with its value.
type unit []*yaml.Node

func unitsOf(parent *yaml.Node, content []*yaml.Node) (units []unit) {
	size := 1
	if parent.Kind == yaml.MappingNode {
		size = 2
	}
	for nodes := range slices.Chunk(content, size) {
		units = append(units, nodes)
	}
	return units
}

func (u unit) value() *yaml.Node { return u[len(u)-1] }

// units returns the units of a list or a mapping as the source has them.
func (t *text) units(node *yaml.Node) []unit { return unitsOf(node, t.written(node)) }

func (t *text) unitEnd(u unit) int {
	if len(u) == 2 && isOmitted(u[1]) {
		return t.afterColon(u[0])
	}
	return t.end(u.value())
}

// afterColon returns the offset after the colon that follows a key, or the key's end if none follows.
func (t *text) afterColon(key *yaml.Node) int {
	if colon := t.nextToken(t.end(key)); t.at(colon) == ':' {
		return colon + 1
	}
	return t.end(key)
}

// isOmitted reports whether nothing at all is written for a node, as for the value in "tools:".
func isOmitted(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0 && node.Anchor == ""
}

func (t *text) scalarEnd(node *yaml.Node) int {
	if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return t.quotedEnd(t.body(node))
	}
	offset := t.afterProperties(node)
	switch {
	case node.Style&blockScalar != 0:
		offset = t.lineEnd(t.body(node))
	case node.Value != "":
		offset = t.body(node)
	}
	// Without quotes there are no escapes, so the source has the value's words, and differs only in the space between.
	for word := range strings.FieldsFuncSeq(node.Value, func(r rune) bool { return strings.ContainsRune(whitespace, r) }) {
		offset = min(t.skip(offset, whitespace)+len(word), len(t.source))
	}
	return offset
}

func (t *text) quotedEnd(start int) int {
	quote := t.at(start)
	for offset := start + 1; offset < len(t.source); offset++ {
		switch character := t.source[offset]; {
		case quote == '"' && character == '\\', quote == '\'' && character == quote && t.at(offset+1) == quote:
			offset++
		case character == quote:
			return offset + 1
		}
	}
	return len(t.source)
}

// isInScalar reports whether the line that starts at an offset continues a scalar, in which # starts no comment.
func (t *text) isInScalar(line int) bool {
	if t.continued == nil {
		t.continued = map[int]bool{}
		for node, start := range t.starts {
			if node.Kind != yaml.ScalarNode {
				continue
			}
			end := t.end(node)
			for next := t.nextLine(start); next < end; next = t.nextLine(next) {
				t.continued[next] = true
			}
		}
	}
	return t.continued[line]
}

// scalarText returns a scalar's value. It leaves out the line breaks at the end of a | or > text, which depend on
// whether anything follows that text in the file.
func scalarText(node *yaml.Node) string {
	if node.Style&blockScalar != 0 {
		return strings.TrimRight(node.Value, "\n")
	}
	return node.Value
}

// scalarType returns a scalar's tag. JSON has one type for all numbers.
func scalarType(node *yaml.Node) string {
	return strings.Replace(node.ShortTag(), "!!int", "!!float", 1)
}

package modelapi

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxValues bounds the JSON values in a request or an event, not counting those in schemas, arguments and lists of numbers.
const MaxValues = 1_000_000

var (
	errTooManyValues = errors.New("too many values")
	errTrailingData  = errors.New("data after the value")
)

// tolerant accepts all that a provider's parser may. A duplicate name matters only where Remit reads it; see node.at.
var tolerant = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// document is JSON text with the places of its values, so that parts can be read or replaced and the rest left as it came.
type document struct {
	text   []byte
	values int
	// ambiguous is the first name that was read from an object which repeats it, or has it in another letter case.
	// Servers differ in which of them they would take.
	ambiguous string
}

// node is one value of a document. A nil node is a missing value, and asking a node for what it is not gives the zero value.
type node struct {
	*document
	// name is set for a member of an object.
	name       string
	start, end int
	children   []*node
}

// parse reads one JSON value.
func parse(text []byte) (*node, error) {
	doc := &document{text: bytes.TrimPrefix(text, []byte("\uFEFF"))}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(doc.text), tolerant...)
	root, err := doc.read(decoder, "")
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errTrailingData
	}
	return root, nil
}

// isOpaque is true for the members that hold the agent's own data, which Remit has no reason to look into.
func isOpaque(name string, depth int) bool {
	switch name {
	case "parameters", "input_schema", "schema", "arguments", "metadata", "logprobs":
		return true
	default:
		return name == "input" && depth > 1
	}
}

func (d *document) read(decoder *jsontext.Decoder, name string) (*node, error) {
	if d.values++; d.values > MaxValues {
		return nil, errTooManyValues
	}
	n, kind := &node{document: d, name: name}, decoder.PeekKind()
	if (kind != '{' && kind != '[') || isOpaque(name, decoder.StackDepth()) {
		value, err := decoder.ReadValue()
		n.end = int(decoder.InputOffset())
		n.start = n.end - len(value)
		return n, err
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	n.start = int(decoder.InputOffset()) - 1
	for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
		if err := n.readChild(decoder, kind, next); err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	n.end = int(decoder.InputOffset())
	return n, err
}

func (n *node) readChild(decoder *jsontext.Decoder, kind, next jsontext.Kind) error {
	var name string
	switch {
	case kind == '{':
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name = token.String()
	case next == '0': // an input can be millions of token numbers
		return decoder.SkipValue()
	}
	child, err := n.read(decoder, name)
	n.children = append(n.children, child)
	return err
}

// raw returns the value as it was written.
func (n *node) raw() jsontext.Value {
	if n == nil {
		return nil
	}
	return n.document.text[n.start:n.end]
}

func (n *node) kind() jsontext.Kind { return n.raw().Kind() }

// isSet is false for null and false too, with which clients say that they do not want something.
func (n *node) isSet() bool { return n != nil && n.kind() != 'n' && n.kind() != 'f' }

func (n *node) members() []*node {
	if n.kind() != '{' {
		return nil
	}
	return n.children
}

// at returns an object's member, and notes in the document if the name is ambiguous there.
func (n *node) at(name string) (found *node) {
	for _, member := range n.members() {
		if !strings.EqualFold(member.name, name) {
			continue
		}
		if (found != nil || member.name != name) && n.ambiguous == "" {
			n.ambiguous = name
		}
		if member.name == name {
			found = member
		}
	}
	return found
}

// items takes a single value as a list of one.
func (n *node) items() []*node {
	switch {
	case n.kind() == '[':
		return n.children
	case n.isSet():
		return []*node{n}
	default:
		return nil
	}
}

func (n *node) text() string {
	if n.kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, n.raw()) // what is not valid Unicode is replaced
	return string(text)
}

// number reads a whole number, also one that is written as 12.0 or 1e3. One past ±10¹⁵ is taken as that bound.
func (n *node) number() (number int64, isWhole bool) {
	if n.kind() != '0' {
		return 0, false
	}
	value, _ := strconv.ParseFloat(string(n.raw()), 64) // too large a number gives an infinity
	return int64(min(max(value, -1e15), 1e15)), value == math.Trunc(value)
}

// count is 0 for anything but a whole number.
func (n *node) count() int64 {
	if number, isWhole := n.number(); isWhole {
		return number
	}
	return 0
}

// edit gives one member of an object a value, which is JSON text.
type edit struct {
	object      *node
	name, value string
}

// edited returns the document with some edits, none of them inside another. A member that is new goes at its object's end.
func (d *document) edited(edits []edit) []byte {
	type splice struct {
		start, end int
		text       string
	}
	splices, extended := make([]splice, len(edits)), map[*node]bool{}
	for i, e := range edits {
		if member := e.object.at(e.name); member != nil {
			splices[i] = splice{member.start, member.end, e.value}
			continue
		}
		text := quote(e.name) + ":" + e.value
		if len(e.object.children) > 0 || extended[e.object] {
			text = "," + text
		}
		splices[i], extended[e.object] = splice{e.object.end - 1, e.object.end - 1, text}, true
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })

	const roomForEdits = 256
	result, copied := make([]byte, 0, len(d.text)+roomForEdits), 0
	for _, s := range splices {
		result = append(result, d.text[copied:s.start]...)
		result = append(result, s.text...)
		copied = s.end
	}
	return append(result, d.text[copied:]...)
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // what is not valid Unicode is replaced
	return string(quoted)
}

func integer(number int64) string { return strconv.FormatInt(number, 10) }

package jsondoc

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxNumber is the magnitude to which Number clamps. It is far above any real count, and far below an overflow.
const maxNumber = 1e15

// Node is one value of a document. A nil *Node is a missing value. Reading a missing value, or a value of another kind,
// gives the zero value, so that lookups can be chained: n.Get("a").Get("b").Text().
//
// The nodes of one document are not safe for concurrent use.
type Node struct {
	doc        *document
	name       string
	start, end int
	children   []*Node
}

// Name returns the name of an object's member. The node must not be nil.
func (n *Node) Name() string { return n.name }

// End returns the offset in the document just past the value. The node must not be nil.
func (n *Node) End() int { return n.end }

// DocumentSize returns the length of the whole text in bytes. The node must not be nil.
func (n *Node) DocumentSize() int { return len(n.doc.text) }

// AmbiguousName returns the first name that Get has looked up, anywhere in the document, in an object that repeats the
// name or has it in another letter case. Servers differ in which of those members they use, so Remit cannot know what
// such a request means. It returns "" if there was none. The node must not be nil.
func (n *Node) AmbiguousName() string { return n.doc.ambiguous }

// Raw returns the value as it was written.
func (n *Node) Raw() jsontext.Value {
	if n == nil {
		return nil
	}
	return n.doc.text[n.start:n.end]
}

// Kind returns the value's JSON kind, or 0 if it is missing.
func (n *Node) Kind() jsontext.Kind { return n.Raw().Kind() }

// IsSet reports whether the value is present and is neither null nor false. Clients use those two to turn a field off.
func (n *Node) IsSet() bool { return n != nil && n.Kind() != 'n' && n.Kind() != 'f' }

// Members returns an object's members in order, duplicates included.
func (n *Node) Members() []*Node {
	if n.Kind() != '{' {
		return nil
	}
	return n.children
}

// Get returns an object's last member with exactly this name. It records an ambiguous name; see AmbiguousName.
func (n *Node) Get(name string) *Node {
	var found *Node
	for _, member := range n.Members() {
		if !strings.EqualFold(member.name, name) {
			continue
		}
		if (found != nil || member.name != name) && n.doc.ambiguous == "" {
			n.doc.ambiguous = name
		}
		if member.name == name {
			found = member
		}
	}
	return found
}

// Items returns an array's elements, except for numbers. Any other value that is set counts as an array of one.
func (n *Node) Items() []*Node {
	switch {
	case n.Kind() == '[':
		return n.children
	case n.IsSet():
		return []*Node{n}
	default:
		return nil
	}
}

// Text returns a string's content, with invalid Unicode replaced.
func (n *Node) Text() string {
	if n.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, n.Raw()) // The error only reports the replacement.
	return string(text)
}

// Number returns a number, clamped to ±maxNumber, and whether it is an integer. 12.0 and 1e3 are integers.
func (n *Node) Number() (number int64, isInteger bool) {
	if n.Kind() != '0' {
		return 0, false
	}
	value, _ := strconv.ParseFloat(string(n.Raw()), 64) // A number that is out of range gives an infinity.
	return int64(min(max(value, -maxNumber), maxNumber)), value == math.Trunc(value)
}

// Int returns the value if it is an integer, and otherwise 0.
func (n *Node) Int() int64 {
	if number, isInteger := n.Number(); isInteger {
		return number
	}
	return 0
}

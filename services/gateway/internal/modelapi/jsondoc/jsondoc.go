// Package jsondoc indexes a JSON text, so that a few of its values can be read or replaced while every other byte stays
// as it was written.
//
// Package modelapi and its protocols read requests and responses through it. A document is parsed once and is never
// copied or decoded as a whole: each Node holds only offsets into the text.
package jsondoc

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxValues limits the nodes of one document, and so the memory that its index takes. The contents of opaque members
// (see isOpaque) and the numbers in arrays get no nodes, and do not count.
const MaxValues = 1_000_000

// ErrTooManyValues is returned for a document with more than MaxValues values.
var ErrTooManyValues = errors.New("too many values")

var errTrailingData = errors.New("data after the value")

// Lenient are the decoder options that accept everything a provider's parser might. A duplicate name matters only where
// Remit reads it; see Node.Get.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// document is the state that all nodes of one text share.
type document struct {
	text   []byte
	values int
	// ambiguous is the name that Node.AmbiguousName returns.
	ambiguous string
}

// Parse indexes one JSON value, which may follow a byte order mark. The nodes refer to text, so it must not change.
func Parse(text []byte) (*Node, error) {
	doc := &document{text: bytes.TrimPrefix(text, []byte("\uFEFF"))}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(doc.text), Lenient...)
	root, err := doc.read(decoder, "")
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errTrailingData
	}
	return root, nil
}

// isOpaque reports whether a member holds the agent's own data, such as a tool's schema or arguments. Such a member is
// one node without children, so nothing in it can be mistaken for a field of the protocol.
func isOpaque(name string, depth int) bool {
	switch name {
	case "parameters", "input_schema", "schema", "arguments", "metadata", "logprobs":
		return true
	default:
		return name == "input" && depth > 1
	}
}

// read indexes the decoder's next value. The name is "" unless the value is a member of an object.
func (d *document) read(decoder *jsontext.Decoder, name string) (*Node, error) {
	d.values++
	if d.values > MaxValues {
		return nil, ErrTooManyValues
	}
	n := &Node{doc: d, name: name}
	kind := decoder.PeekKind()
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

// readChild indexes the next member or element of n. kind is the kind of n, and next is that of the decoder's next token.
func (n *Node) readChild(decoder *jsontext.Decoder, kind, next jsontext.Kind) error {
	var name string
	switch {
	case kind == '{':
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name = token.String()
	case next == '0': // An input can be an array of millions of token ids.
		return decoder.SkipValue()
	}
	child, err := n.doc.read(decoder, name)
	n.children = append(n.children, child)
	return err
}

package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// encodings maps each byte-order mark to the encoding that reads and writes it.
var encodings = map[string]encoding.Encoding{
	"\xef\xbb\xbf": unicode.UTF8BOM,
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

func parse(source []byte) (*text, error) {
	t := &text{
		encoding: encoding.Nop, newline: "\n",
		starts: map[*yaml.Node]int{}, original: map[*yaml.Node][]*yaml.Node{}, aliases: map[*yaml.Node]*yaml.Node{},
	}
	if err := t.decode(source); err != nil {
		return nil, err
	}
	t.root = readJSON([]byte(t.source), t.starts)
	t.isJSON = t.root != nil
	if !t.isJSON {
		if err := t.parseYAML(); err != nil {
			return nil, err
		}
	}
	if t.root.Kind != yaml.MappingNode {
		return nil, errors.New("the file is not a mapping of sections, such as \"name: value\"")
	}
	return t, nil
}

// decode sets the source, in UTF-8 and with a final line end, and the offsets of its lines.
func (t *text) decode(source []byte) error {
	for mark, marked := range encodings {
		if bytes.HasPrefix(source, []byte(mark)) {
			t.encoding = marked
		}
	}
	decoded, err := t.encoding.NewDecoder().Bytes(source)
	t.source = string(decoded)
	if again, _ := t.encode(t.source); err != nil || !bytes.Equal(again, source) || !utf8.ValidString(t.source) {
		return errors.New("the file is not valid text; save it as UTF-8")
	}
	if at := strings.IndexAny(t.source, "\r\n"); at >= 0 && t.source[at] == '\r' {
		t.newline = "\r"
		if strings.HasPrefix(t.source[at:], "\r\n") {
			t.newline = "\r\n"
		}
	}
	if t.source != "" && !strings.ContainsAny(t.source[len(t.source)-1:], "\r\n") {
		t.lacksFinalNewline = true
		t.source += t.newline
	}
	t.lines = []int{0}
	for at, character := range t.source {
		if strings.ContainsRune(lineBreaks, character) && !strings.HasPrefix(t.source[at:], "\r\n") {
			t.lines = append(t.lines, at+utf8.RuneLen(character))
		}
	}
	return nil
}

// encode undoes what decode did to the source.
func (t *text) encode(edited string) ([]byte, error) {
	if t.lacksFinalNewline {
		edited = strings.TrimSuffix(edited, t.newline)
	}
	return t.encoding.NewEncoder().Bytes([]byte(edited))
}

func (t *text) parseYAML() error {
	documents := yaml.NewDecoder(strings.NewReader(t.source))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			if t.root == nil {
				t.root = &yaml.Node{Kind: yaml.MappingNode}
			}
			return nil
		case err != nil:
			return fmt.Errorf("the file is not valid YAML or JSON: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
			// An empty document, as after a final ---, is ignored.
		case t.root != nil:
			return fmt.Errorf("a second YAML document starts on line %d; remove the ---", document.Line)
		default:
			t.root = document.Content[0]
			t.locate(t.root, new(cursor))
		}
	}
}

// cursor is a position as the YAML parser counts it, in lines and characters from 1, with its offset in bytes.
type cursor struct{ line, column, offset int }

// locate records the offset of a node and of all that it holds. The cursor moves on from node to node, so that a very
// long line is read only once.
func (t *text) locate(node *yaml.Node, at *cursor) {
	if node.Line != at.line || node.Column < at.column {
		*at = cursor{line: node.Line, column: 1, offset: t.lines[min(max(node.Line, 1), len(t.lines))-1]}
	}
	for ; at.column < node.Column; at.column++ {
		_, size := utf8.DecodeRuneInString(t.source[at.offset:])
		at.offset += size
	}
	t.starts[node] = at.offset
	if node.Kind == yaml.AliasNode {
		t.aliases[node.Alias] = node
	}
	for _, child := range node.Content {
		t.locate(child, at)
	}
}

// ParseJSON returns the nodes that the YAML parser would give for a JSON text, or nil if the text is not JSON. It keeps
// duplicate keys. JSON needs its own reader because the YAML parser rejects a character that is escaped as a surrogate
// pair, which is how many JSON encoders write an emoji.
func ParseJSON(source []byte) *yaml.Node { return readJSON(source, nil) }

// readJSON is ParseJSON that also records each node's offset in starts, unless that is nil.
func readJSON(source []byte, starts map[*yaml.Node]int) *yaml.Node {
	allowDuplicates := jsontext.AllowDuplicateNames(true)
	if !jsontext.Value(source).IsValid(allowDuplicates) {
		return nil
	}
	reader := &jsonReader{source: source, decoder: jsontext.NewDecoder(bytes.NewBuffer(source), allowDuplicates), line: 1, starts: starts}
	return reader.node()
}

type jsonReader struct {
	source  []byte
	decoder *jsontext.Decoder
	line    int
	starts  map[*yaml.Node]int
}

var jsonTags = map[jsontext.Kind]string{'"': "!!str", '0': "!!float", 't': "!!bool", 'f': "!!bool", 'n': "!!null"}

// node returns the next value, or nil at the end of an object or array.
func (r *jsonReader) node() *yaml.Node {
	before := r.decoder.InputOffset()
	token, err := r.decoder.ReadToken()
	read := r.source[before:r.decoder.InputOffset()]
	r.line += bytes.Count(read, []byte("\n"))
	if err != nil || token.Kind() == '}' || token.Kind() == ']' {
		return nil
	}
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Line: r.line}
	if r.starts != nil {
		r.starts[node] = int(r.decoder.InputOffset()) - len(bytes.TrimLeft(read, " \t\r\n,:"))
	}
	if tag, scalar := jsonTags[token.Kind()]; scalar {
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: token.String(), Line: r.line}
		if token.Kind() == '"' {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	}
	if token.Kind() == '{' {
		node.Kind = yaml.MappingNode
	}
	for child := r.node(); child != nil; child = r.node() {
		node.Content = append(node.Content, child)
	}
	return node
}

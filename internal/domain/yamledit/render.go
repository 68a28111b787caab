package yamledit

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// A new list or mapping is written on one line if it fits in lineWidth. A mapping of up to flatFields single values
	// may take flatWidth, so that an entry with a hash or a URL is still one line.
	lineWidth  = 120
	flatFields = 6
	flatWidth  = 240
	// maxKeyBytes is the longest key that is written without "? " in front, which YAML asks of very long keys.
	maxKeyBytes = 1000
)

// Fields is a mapping that keeps the order of its fields.
type Fields []Field

// Field is one name in a mapping, with its value.
type Field struct {
	Name  string
	Value any
}

// encodeOptions write maps in a fixed order, amounts as exact numbers without quotes, and whole days as days.
var encodeOptions = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
	json.MarshalFunc(func(amount money.USD) ([]byte, error) { return amount.MarshalText() }),
	json.MarshalFunc(func(quantity api.Quantity) ([]byte, error) { return quantity.MarshalText() }),
	json.MarshalFunc(func(duration policy.Duration) ([]byte, error) { return json.Marshal(duration.InDays()) }),
	json.MarshalFunc(func(window policy.Window) ([]byte, error) { return json.Marshal(window.InDays()) }),
)))

// FieldsOf returns the fields that a struct or a map has in JSON, so that some can be changed or left out.
func FieldsOf(value any) (Fields, error) {
	node, err := nodeOf(value)
	if err != nil {
		return nil, err
	}
	var fields Fields
	for _, pair := range unitsOf(node, node.Content) {
		fields = append(fields, Field{pair[0].Value, jsontext.Value(inline(pair.value(), true))})
	}
	return fields, nil
}

// MarshalJSONTo writes the fields as an object.
func (f Fields) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, field := range f {
		if err := encoder.WriteToken(jsontext.String(field.Name)); err != nil {
			return err
		}
		if err := json.MarshalEncode(encoder, field.Value); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndObject)
}

func nodeOf(value any) (*yaml.Node, error) {
	encoded, err := json.Marshal(value, encodeOptions)
	if err != nil {
		return nil, err
	}
	return ParseJSON(encoded), nil
}

var (
	// plainText matches text that needs no quotes anywhere, and durations. Other text may need none, but gets them.
	plainText = regexp.MustCompile(`^([A-Za-z_/$]([ :]?[A-Za-z0-9_./@*+=()$-])*|(\d+(ms|[dhms]))+)$`)
	// keywords are not text to some YAML parsers.
	keywords = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// inline returns a new node on one line.
func inline(node *yaml.Node, asJSON bool) string {
	switch {
	case node.Kind == yaml.AliasNode:
		return "*" + node.Value
	case node.Kind != yaml.ScalarNode:
		var parts []string
		for _, u := range unitsOf(node, node.Content) {
			parts = append(parts, inlineUnit(u, asJSON))
		}
		if node.Kind == yaml.MappingNode {
			return "{" + strings.Join(parts, ", ") + "}"
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Tag != "!!str":
		return node.Value
	case asJSON:
		quoted, _ := jsontext.AppendQuote(nil, node.Value) // a key that is not UTF-8 fails the check of the result
		return string(quoted)
	case plainText.MatchString(node.Value) && !slices.Contains(keywords, strings.ToLower(node.Value)):
		return node.Value
	case strings.Contains(node.Value, `"`) && !strings.ContainsFunc(node.Value, needsEscape):
		return "'" + strings.ReplaceAll(node.Value, "'", "''") + "'"
	default:
		return strconv.Quote(node.Value) // YAML has all of Go's escapes
	}
}

func needsEscape(character rune) bool { return !strconv.IsPrint(character) }

// isFlat reports whether a list or a mapping has only single values.
func isFlat(node *yaml.Node) bool {
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode })
}

func inlineUnit(u unit, asJSON bool) string {
	first := inline(u[0], asJSON)
	if len(u) == 1 {
		return first
	}
	if !asJSON && len(first) > maxKeyBytes {
		first = "? " + first + " "
	}
	return first + ": " + inline(u[1], asJSON)
}

// oneLine returns a new node on one line, and whether it should be written so at an indentation.
func (e *Editor) oneLine(node *yaml.Node, indent string) (string, bool) {
	line := inline(node, false)
	if len(node.Content) == 0 || e.unbroken[node] {
		return line, true
	}
	if len(e.commentsWithin(node)) > len(e.comments[node]) {
		return line, false
	}
	switch {
	case node.Kind == yaml.SequenceNode && !isFlat(node):
		return line, false
	case node.Kind == yaml.MappingNode && isFlat(node) && len(node.Content) <= 2*flatFields:
		return line, len(indent)+len(line) <= flatWidth
	default:
		return line, len(indent)+len(line) <= lineWidth
	}
}

// blockValue returns what follows the colon of a key at an indentation: the rest of the key's line, and the lines below.
func (e *Editor) blockValue(value *yaml.Node, indent string) (rest, below string) {
	if line, fits := e.oneLine(value, indent); fits {
		return " " + line, ""
	}
	return "", e.blockUnits(unitsOf(value, value.Content), indent+"  ")
}

// blockUnits returns new items or keys as whole lines, each with its comments.
func (e *Editor) blockUnits(units []unit, indent string) string {
	var out strings.Builder
	for _, u := range units {
		out.WriteString(e.commentLines(e.comments[u[0]], indent))
		if len(u) == 2 {
			key := inline(u[0], false)
			if len(key) > maxKeyBytes {
				key = "? " + key + "\n" + indent
			}
			rest, below := e.blockValue(u[1], indent)
			out.WriteString(indent + key + ":" + rest + "\n" + below)
		} else {
			out.WriteString(indent + "- " + e.blockItem(u[0], indent))
		}
	}
	return out.String()
}

// blockItem returns what follows the dash of a new item at an indentation, as whole lines.
func (e *Editor) blockItem(item *yaml.Node, indent string) string {
	line, fits := e.oneLine(item, indent)
	switch {
	case fits && item.Anchor != "":
		return "&" + item.Anchor + " " + line + "\n"
	case fits:
		return line + "\n"
	}
	lines := e.blockUnits(unitsOf(item, item.Content), indent+"  ")
	if item.Anchor != "" {
		return "&" + item.Anchor + "\n" + lines
	}
	return lines[len(indent)+2:]
}

package policyfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// appendJSON appends a node as JSON. It is for input_schema, which has no Go type.
func (d *decoder) appendJSON(out []byte, node *yaml.Node, at fieldPath, depth int) []byte {
	node = d.enter(node, at, depth)
	if node == nil {
		return append(out, "null"...)
	}
	switch node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		members := d.members(node, at, depth)
		// The keys are sorted, so that reordering them in the file does not change the stored policy.
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		for i, member := range members {
			if i > 0 {
				out = append(out, ',')
			}
			out, _ = jsontext.AppendQuote(out, member.name) // the parser has checked the encoding
			out = append(out, ':')
			out = d.appendJSON(out, member.value, at.field(member.name), depth+1)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = d.appendJSON(out, item, at.item(i), depth+1)
		}
		return append(out, ']')
	default:
		return d.appendJSONScalar(out, node, at)
	}
}

func (d *decoder) appendJSONScalar(out []byte, node *yaml.Node, at fieldPath) []byte {
	switch node.ShortTag() {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		return strconv.AppendBool(out, booleans[strings.ToLower(node.Value)])
	case "!!int", "!!float":
		if _, err := strconv.ParseFloat(node.Value, 64); err == nil && jsontext.Value(node.Value).IsValid() {
			return append(out, node.Value...)
		}
		d.rejectf(at, "must be a number as JSON writes it, such as 0.5 or 1000, or else be in quotes")
		return append(out, '0')
	default:
		out, _ = jsontext.AppendQuote(out, node.Value)
		return out
	}
}

package policyfile

import (
	"encoding"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxTextBytes bounds one text, such as a description or a condition.
	MaxTextBytes = 8192
	// MaxCount bounds a whole number.
	MaxCount = 1_000_000_000_000_000
)

func isScalar(goType reflect.Type) bool {
	switch goType.Kind() {
	case reflect.Slice, reflect.Map:
		return false
	case reflect.Struct:
		return reflect.PointerTo(goType).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	default:
		return true
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

var separators = strings.NewReplacer("-", "_", " ", "_")

// foldChoice removes the differences of letter case and separator, so that Read-Only is read_only.
func foldChoice(text string) string { return separators.Replace(strings.ToLower(text)) }

// setScalar reads text as the target's type asks, whether or not it was quoted.
func setScalar(target reflect.Value, text string) error {
	if len(text) > MaxTextBytes {
		return fmt.Errorf("is longer than %d bytes", MaxTextBytes)
	}
	text = strings.TrimSpace(text)
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case policy.Choice:
		choices := value.Choices()
		found := slices.IndexFunc(choices, func(choice string) bool { return foldChoice(choice) == foldChoice(text) })
		if found < 0 {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		target.SetString(choices[found])
	case *bool:
		var known bool
		if *value, known = booleans[strings.ToLower(text)]; !known {
			return errors.New("must be true or false")
		}
	case *int64:
		// 1.000 is refused: it may mean a thousand.
		number, whole := wholeNumber(strings.ReplaceAll(text, "_", ""))
		if !whole || strings.HasSuffix(text, ".000") {
			return fmt.Errorf("must be a whole number from 0 to %d, without commas or points", MaxCount)
		}
		*value = number
	case *float64:
		var err error
		if *value, err = strconv.ParseFloat(text, 64); err != nil || !(*value > 0 && *value <= 1) {
			return errors.New("must be a share above 0 and up to 1, such as 0.8")
		}
	default:
		target.SetString(text)
	}
	return nil
}

// wholeNumber reads one from 0 to MaxCount, all of which a double holds exactly. A double may round a fraction away, so math/big confirms it.
func wholeNumber(text string) (int64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number < 0 || number > MaxCount {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(text)
	return int64(number), ok && exact.IsInt()
}

// appendJSON writes a node of any shape as JSON.
func (f *filler) appendJSON(out []byte, node *yaml.Node, at place, depth int) []byte {
	if node = f.enter(node, at, depth); node == nil {
		return append(out, "null"...)
	}
	switch node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		members := f.members(node, at, depth)
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) }) // so that reordering is no change
		for _, member := range members {
			out, _ = jsontext.AppendQuote(out, member.name) // the parser has checked the encoding
			out = append(f.appendJSON(append(out, ':'), member.value, at.field(member.name), depth+1), ',')
		}
		return append(out[:len(out)-min(len(members), 1)], '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			out = append(f.appendJSON(out, item, at.item(i), depth+1), ',')
		}
		return append(out[:len(out)-min(len(node.Content), 1)], ']')
	default:
		return f.appendJSONScalar(out, node, at)
	}
}

func (f *filler) appendJSONScalar(out []byte, node *yaml.Node, at place) []byte {
	switch node.ShortTag() {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		return strconv.AppendBool(out, booleans[strings.ToLower(node.Value)])
	case "!!int", "!!float":
		if _, err := strconv.ParseFloat(node.Value, 64); err == nil && jsontext.Value(node.Value).IsValid() {
			return append(out, node.Value...)
		}
		f.unreadablef(at, "must be a number as JSON writes it, such as 0.5 or 1000, or else be in quotes")
		return append(out, '0')
	default:
		out, _ = jsontext.AppendQuote(out, node.Value)
		return out
	}
}

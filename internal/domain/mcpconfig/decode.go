package mcpconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// object is a JSON object or a TOML table.
type object = map[string]any

// The parsers' own messages quote the text at the fault, which may be a secret, so only their positions are passed on.

var jsonPosition = regexp.MustCompile(`line \d+, column \d+`)

// decodeJSON reads JSON that may have comments and trailing commas. Of members with one name it keeps the last, as the
// clients do.
func decodeJSON(text []byte) (object, error) {
	parsed, err := hujson.Parse(append(bytes.Clone(text), '\n')) // A comment on the last line needs its line end.
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON at %s", jsonPosition.FindString(err.Error()))
	}
	root, isObject := plainValue(parsed).(object)
	if !isObject {
		return nil, errors.New("it is not a JSON object")
	}
	return root, nil
}

func plainValue(value hujson.Value) any {
	switch value := value.Value.(type) {
	case *hujson.Object:
		members := object{}
		for _, member := range value.Members {
			members[plainValue(member.Name).(string)] = plainValue(member.Value)
		}
		return members
	case *hujson.Array:
		elements := []any{}
		for _, element := range value.Elements {
			elements = append(elements, plainValue(element))
		}
		return elements
	case hujson.Literal:
		switch value.Kind() {
		case '"':
			return value.String()
		case 't', 'f':
			return value.Bool()
		case '0':
			return jsontext.Value(value) // It keeps its digits.
		}
	}
	return nil
}

func decodeTOML(text []byte) (object, error) {
	var root object
	err := toml.Unmarshal(text, &root)
	if fault, hasPosition := errors.AsType[*toml.DecodeError](err); hasPosition {
		line, column := fault.Position()
		return nil, fmt.Errorf("it is not valid TOML at line %d, column %d", line, column)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not valid TOML: %w", err) // These faults are of keys, such as one that is defined twice.
	}
	return root, nil
}

// objectAt follows a path through objects. It returns nil if there is no object at its end.
func objectAt(value any, path ...string) object {
	found, _ := value.(object)
	for _, name := range path {
		found, _ = found[name].(object)
	}
	return found
}

// textOf returns a string, a number or a boolean as text, and anything else as "".
func textOf(value any) string {
	switch value.(type) {
	case nil, object, []any:
		return ""
	default:
		return fmt.Sprint(value)
	}
}

// textsOf returns the elements of a list as text. It returns nil only for something that is not a list.
func textsOf(value any) []string {
	elements, isList := value.([]any)
	if !isList {
		return nil
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = textOf(element)
	}
	return texts
}

package mcpserver

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/domain/toolschema"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// normalizeList makes every item of a list acceptable to clients. A list combines the items of many servers, and one
// bad item can make a client, or the model API behind it, reject the whole list.
func normalizeList(kind mcpclient.Kind, list json.RawMessage, isModern bool) (json.RawMessage, error) {
	var items []map[string]any
	if err := jsonv2.Unmarshal(list, &items, sdkJSON, readExactNumbers); err != nil {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(item map[string]any) bool { return item == nil })
	for _, item := range items {
		dropMistyped(item)
		switch kind {
		case mcpclient.Tools:
			normalizeTool(item, isModern)
		case mcpclient.Resources, mcpclient.Templates:
			if item["name"] == nil {
				item["name"] = item[kind.Key]
			}
		}
	}
	return jsonv2.Marshal(items, jsonv2.Deterministic(true), writeExactNumbers)
}

// These options carry numbers through untyped values as json.Number, so that they keep every digit.
var (
	readExactNumbers = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, value *any) error {
		if decoder.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		number, err := decoder.ReadValue()
		*value = json.Number(number)
		return err
	}))
	writeExactNumbers = jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(number json.Number) ([]byte, error) {
		return []byte(number), nil
	}))
)

// dropMistyped removes the optional members whose type is not the one that MCP specifies, such as a description that is
// null. It keeps members that MCP does not define.
func dropMistyped(value any) {
	object, _ := value.(map[string]any)
	maps.DeleteFunc(object, func(name string, member any) bool { return !hasExpectedType(name, member) })
	for _, name := range []string{"annotations", "execution", "arguments", "icons"} {
		parts, isList := object[name].([]any)
		if !isList && object[name] != nil {
			parts = []any{object[name]}
		}
		for _, part := range parts {
			dropMistyped(part)
		}
	}
}

func hasExpectedType(name string, member any) bool {
	switch name {
	case "name", "title", "description", "mimeType", "taskSupport", "lastModified", "theme":
		return is[string](member)
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "required":
		return is[bool](member)
	case "size", "priority":
		return is[json.Number](member)
	case "annotations", "execution", "inputSchema", "outputSchema":
		return is[map[string]any](member)
	case "arguments", "icons", "sizes", "audience":
		return is[[]any](member)
	default:
		return true
	}
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// normalizeTool repairs a tool's schemas. For a legacy client, it also removes what only the modern revision allows:
// alternatives at the top level of the input schema, and an output schema that is not an object's.
func normalizeTool(tool map[string]any, isModern bool) {
	input, _ := tool["inputSchema"].(map[string]any)
	if input == nil {
		input = map[string]any{}
	}
	if !isModern {
		toolschema.Flatten(input)
	}
	toolschema.FitInput(input)
	tool["inputSchema"] = input

	output, _ := tool["outputSchema"].(map[string]any)
	if output["type"] == "object" {
		toolschema.FitObject(output)
	} else if !isModern {
		delete(tool, "outputSchema")
	}
}

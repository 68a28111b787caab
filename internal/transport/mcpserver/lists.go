package mcpserver

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/toolschema"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// fitList makes each item of a list acceptable to clients. One list holds the items of many servers,
// and a client or its model API may refuse them all over one.
func fitList(kind mcpclient.Kind, list json.RawMessage, isModern bool) (json.RawMessage, error) {
	var items []map[string]any
	decoder := json.NewDecoder(bytes.NewReader(list))
	decoder.UseNumber()
	if err := decoder.Decode(&items); err != nil {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(item map[string]any) bool { return item == nil })
	for _, item := range items {
		dropMistyped(item)
		switch kind {
		case mcpclient.Tools:
			fitTool(item, isModern)
		case mcpclient.Resources, mcpclient.Templates:
			if item["name"] == nil {
				item["name"] = item[kind.Key]
			}
		}
	}
	return jsonv2.Marshal(items, jsonv2.Deterministic(true), exactNumbers)
}

var exactNumbers = jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(number json.Number) ([]byte, error) { return []byte(number), nil }))

// dropMistyped removes the optional members that have another type than MCP gives them, such as a description that is null.
// Members that MCP does not know are kept.
func dropMistyped(value any) {
	object, _ := value.(map[string]any)
	maps.DeleteFunc(object, func(name string, member any) bool { return !hasItsType(name, member) })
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

func hasItsType(name string, member any) bool {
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

// fitTool keeps what only the modern revision allows from the older ones: choices at the top of the input, and output that is no object.
func fitTool(tool map[string]any, isModern bool) {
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

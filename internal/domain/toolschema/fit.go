package toolschema

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// FitObject gives a schema the form that MCP clients require of a tool's: its type is object, each property's schema is
// an object, and required is a list. Clients that are built on the TypeScript SDK reject a server's whole list of tools
// if one tool's schema has another form.
func FitObject(schema map[string]any) {
	schema["type"] = "object"
	if _, isList := schema["required"].([]any); !isList {
		delete(schema, "required")
	}
	properties, isObject := schema["properties"].(map[string]any)
	if !isObject {
		delete(schema, "properties")
	}
	for name, property := range properties {
		if property == false {
			properties[name] = map[string]any{"not": map[string]any{}}
		} else if _, isObject := property.(map[string]any); !isObject {
			properties[name] = map[string]any{}
		}
	}
}

// FitInput prepares a tool's input schema. It applies Upgrade and FitObject, and adds what OpenAI's API requires:
// properties at the top level, and items for each array.
func FitInput(schema map[string]any) {
	Upgrade(schema)
	FitObject(schema)
	objectAt(schema, "properties")
	walk(schema, func(inner map[string]any) {
		if inner["type"] == "array" && inner["items"] == nil && inner["unevaluatedItems"] == nil {
			inner["items"] = map[string]any{}
		}
	})
}

// objectAt returns the object under a keyword, and puts an empty one there if there is none.
func objectAt(schema map[string]any, keyword string) map[string]any {
	object, isObject := schema[keyword].(map[string]any)
	if !isObject {
		object = map[string]any{}
		schema[keyword] = object
	}
	return object
}

// refusedAtTop lists the keywords that model APIs refuse, or do not follow, at the top of a tool's schema.
var refusedAtTop = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum"}

// originalName is the entry under $defs to which Flatten moves the removed keywords, if a $ref points into them.
const originalName = "remit-original"

var refIntoBranch = regexp.MustCompile(`^#/((?:allOf|anyOf|oneOf)/)`)

// maxBranches limits how many subschemas Flatten takes properties from, because references can form a cycle.
const maxBranches = 256

// Flatten removes the keywords that model APIs refuse at the top level of a schema, and adds the properties that their
// branches declare. The result allows more than the original, so its description quotes what was removed.
func Flatten(schema map[string]any) {
	isReferred := redirectRefs(schema, refIntoBranch, "#/$$defs/"+originalName+"/$1")
	removed := map[string]any{}
	for _, keyword := range refusedAtTop {
		if value, present := schema[keyword]; present {
			removed[keyword] = value
		}
	}
	if len(removed) == 0 {
		return
	}
	properties := objectAt(schema, "properties")
	for name, forms := range propertiesOfBranches(schema) {
		switch {
		case properties[name] != nil:
			// The top level's own schema for the property stays.
		case len(forms) == 1:
			properties[name] = forms[0]
		default:
			properties[name] = map[string]any{"anyOf": forms}
		}
	}
	quoted, _ := json.Marshal(removed, jsonv1.DefaultOptionsV1()) // it was decoded from JSON
	description, _ := schema["description"].(string)
	maps.DeleteFunc(schema, func(keyword string, _ any) bool { return slices.Contains(refusedAtTop, keyword) })
	if isReferred {
		objectAt(schema, "$defs")[originalName] = removed
	}
	schema["description"] = strings.TrimSpace(description + " The arguments must also satisfy this JSON Schema: " + string(quoted))
}

// propertiesOfBranches returns, for each property, the distinct schemas that it has in the branches of root.
func propertiesOfBranches(root map[string]any) map[string][]any {
	forms := map[string][]any{}
	queue := branchesOf(root, root)
	for i := 0; i < min(len(queue), maxBranches); i++ {
		branch, _ := queue[i].(map[string]any)
		properties, _ := branch["properties"].(map[string]any)
		for name, form := range properties {
			if !slices.ContainsFunc(forms[name], func(known any) bool { return reflect.DeepEqual(known, form) }) {
				forms[name] = append(forms[name], form)
			}
		}
		if len(queue) < maxBranches {
			queue = append(queue, branchesOf(branch, root)...)
		}
	}
	return forms
}

// branchesOf returns the subschemas under a schema's allOf, anyOf and oneOf, and the target of its $ref. It follows a
// $ref only into $defs or definitions: any other target could contain the top-level properties to which it would be
// copied.
func branchesOf(schema, root map[string]any) (branches []any) {
	ref, _ := schema["$ref"].(string)
	for _, keyword := range []string{"$defs", "definitions"} {
		definitions, _ := root[keyword].(map[string]any)
		if name, found := strings.CutPrefix(ref, "#/"+keyword+"/"); found {
			branches = append(branches, definitions[name])
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		listed, _ := schema[keyword].([]any)
		branches = append(branches, listed...)
	}
	return branches
}

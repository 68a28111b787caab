package toolschema

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// FitObject makes a schema one that MCP clients take for a tool: of type object, with an object for each property and a list under required.
// Clients built on the TypeScript SDK refuse a server's whole list over one tool that breaks this.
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

// FitInput is FitObject and Upgrade, and adds what OpenAI's API insists on: properties at the top, and items for each array.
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

// originalName is the definition that keeps the removed branches, if a $ref points into them.
const originalName = "remit-original"

var refIntoBranch = regexp.MustCompile(`^#/((?:allOf|anyOf|oneOf)/)`)

// maxBranches bounds the schemas that Flatten takes properties from, since references can form a cycle.
const maxBranches = 256

// Flatten replaces the keywords that model APIs refuse at the top of a schema by the properties that they declare.
// The result allows more than the original, so its description quotes what was taken out.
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
		case len(forms) == 1:
			properties[name] = forms[0]
		default:
			properties[name] = map[string]any{"anyOf": forms}
		}
	}
	quoted, _ := json.Marshal(removed) // it was decoded from JSON
	description, _ := schema["description"].(string)
	maps.DeleteFunc(schema, func(keyword string, _ any) bool { return slices.Contains(refusedAtTop, keyword) })
	if isReferred {
		objectAt(schema, "$defs")[originalName] = removed
	}
	schema["description"] = strings.TrimSpace(description + " The arguments must also satisfy this JSON Schema: " + string(quoted))
}

// propertiesOfBranches gives each distinct schema that a property has in the branches of root.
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

// branchesOf follows a $ref only to a definition, which cannot contain the top-level properties that it is copied to.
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

// Package toolschema rewrites a tool's JSON Schema into forms that validators, MCP clients and model APIs accept.
// Package policy uses it to compile schemas that mix drafts, and the MCP proxy to list tools. Its functions change
// their argument in place, which is a schema decoded into maps and slices.
package toolschema

import (
	"regexp"
	"strings"
)

var (
	keywordsOfSchemas = strings.Fields(`allOf anyOf oneOf not if then else items prefixItems additionalItems contains
		additionalProperties propertyNames unevaluatedItems unevaluatedProperties contentSchema`)
	keywordsOfNamedSchemas = strings.Fields(`properties patternProperties dependentSchemas dependencies $defs definitions`)
)

// walk calls visit with a schema and then with each of its subschemas. It does not enter data, such as a default or an
// enum.
func walk(schema any, visit func(map[string]any)) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			walk(item, visit)
		}
	case map[string]any:
		visit(schema)
		for _, keyword := range keywordsOfSchemas {
			walk(schema[keyword], visit)
		}
		for _, keyword := range keywordsOfNamedSchemas {
			named, _ := schema[keyword].(map[string]any)
			for _, inner := range named {
				walk(inner, visit)
			}
		}
	}
}

// Upgrade rewrites the forms of older drafts that draft 2020-12 forbids, without changing their meaning, and reports
// whether there were any. Those forms are a list under items, and a boolean exclusiveMinimum or exclusiveMaximum.
func Upgrade(root any) (changed bool) {
	walk(root, func(schema map[string]any) {
		tuple := upgradeTuple(schema)
		lower := upgradeBound(schema, "minimum", "exclusiveMinimum")
		upper := upgradeBound(schema, "maximum", "exclusiveMaximum")
		changed = changed || tuple || lower || upper
	})
	if object, isObject := root.(map[string]any); isObject && changed {
		delete(object, "$schema")
		redirectRefs(root, refIntoTuple, "/prefixItems/$1")
	}
	return changed
}

var refIntoTuple = regexp.MustCompile(`/items/(\d+)\b`)

// redirectRefs rewrites each $ref that matches from, after its target has moved, and reports whether there was any.
func redirectRefs(root any, from *regexp.Regexp, to string) (found bool) {
	walk(root, func(schema map[string]any) {
		if ref, _ := schema["$ref"].(string); from.MatchString(ref) {
			schema["$ref"] = from.ReplaceAllString(ref, to)
			found = true
		}
	})
	return found
}

// upgradeTuple turns a list under items into prefixItems, and additionalItems into items.
func upgradeTuple(schema map[string]any) bool {
	tuple, isTuple := schema["items"].([]any)
	if !isTuple || schema["prefixItems"] != nil {
		return false
	}
	delete(schema, "items")
	if len(tuple) > 0 {
		schema["prefixItems"] = tuple
	}
	if rest := schema["additionalItems"]; rest != nil {
		schema["items"] = rest
		delete(schema, "additionalItems")
	}
	return true
}

// upgradeBound turns {"minimum": 1, "exclusiveMinimum": true} into {"exclusiveMinimum": 1}, and likewise for a maximum.
func upgradeBound(schema map[string]any, inclusive, exclusive string) bool {
	isExclusive, isOld := schema[exclusive].(bool)
	if !isOld || (isExclusive && schema[inclusive] == nil) {
		return false
	}
	delete(schema, exclusive)
	if isExclusive {
		schema[exclusive] = schema[inclusive]
		delete(schema, inclusive)
	}
	return true
}

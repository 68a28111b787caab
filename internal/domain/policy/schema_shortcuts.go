package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// tagFormat is the name of the synthetic format that addTagCheck installs.
const tagFormat = "remit-tag"

var errOtherTag = errors.New("the tag names another branch")

// addShortcuts changes a compiled schema so that it gives the same verdicts with less work. The schema may be nil.
func addShortcuts(schema *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if schema == nil || seen[schema] {
		return
	}
	seen[schema] = true
	for _, branch := range slices.Concat(schema.OneOf, schema.AnyOf) {
		addTagCheck(branch)
	}
	if schema.UniqueItems {
		schema.UniqueItems = false
		schema.Extensions = append(schema.Extensions, uniqueItems{})
	}
	for _, part := range subschemasOf(schema) {
		addShortcuts(part, seen)
	}
}

// subschemasOf lists every schema that the validator can reach in one step. Some entries are nil.
func subschemasOf(schema *jsonschema.Schema) []*jsonschema.Schema {
	parts := slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf, schema.PrefixItems, []*jsonschema.Schema{
		schema.Ref, schema.RecursiveRef, resourceOf(schema), schema.Not, schema.If, schema.Then, schema.Else,
		schema.PropertyNames, schema.UnevaluatedProperties, schema.Contains, schema.Items2020, schema.UnevaluatedItems,
	})
	if schema.DynamicRef != nil {
		parts = append(parts, schema.DynamicRef.Ref)
	}
	for _, named := range []map[string]*jsonschema.Schema{schema.Properties, schema.DependentSchemas, dynamicAnchorsOf(schema)} {
		parts = slices.AppendSeq(parts, maps.Values(named))
	}
	parts = slices.AppendSeq(parts, maps.Values(schema.PatternProperties))
	// The library types these keywords as any, because their values need not be schemas.
	untyped := []any{schema.Items, schema.AdditionalItems, schema.AdditionalProperties}
	untyped = slices.AppendSeq(untyped, maps.Values(schema.Dependencies))
	for _, keyword := range untyped {
		switch keyword := keyword.(type) {
		case *jsonschema.Schema:
			parts = append(parts, keyword)
		case []*jsonschema.Schema:
			parts = append(parts, keyword...)
		}
	}
	return parts
}

// addTagCheck makes a branch of a tagged union fail early on an object whose tag, such as "op": "and", belongs to
// another branch. Without it, the validator checks the object's other members under every branch, at every level of a
// tree. The check is installed as a format, because that is the only hook that runs before the members are validated.
func addTagCheck(branch *jsonschema.Schema) {
	if branch.Format != nil {
		return
	}
	tags := map[string]map[string]bool{}
	for _, schema := range []*jsonschema.Schema{branch, branch.Ref} {
		if schema == nil {
			continue
		}
		for name, property := range schema.Properties {
			if texts := allowedStrings(property); texts != nil {
				tags[name] = texts
			}
		}
	}
	if len(tags) == 0 {
		return
	}
	branch.Format = &jsonschema.Format{Name: tagFormat, Validate: func(value any) error {
		object, _ := value.(map[string]any)
		for name, member := range object {
			if text, isText := member.(string); isText && tags[name] != nil && !tags[name][text] {
				return errOtherTag
			}
		}
		return nil
	}}
}

// allowedStrings returns the strings in a schema's const or enum, or nil if it has neither.
func allowedStrings(schema *jsonschema.Schema) map[string]bool {
	var values []any
	switch {
	case schema.Const != nil:
		values = []any{*schema.Const}
	case schema.Enum != nil:
		values = schema.Enum.Values
	default:
		return nil
	}
	texts := map[string]bool{}
	for _, value := range values {
		if text, isText := value.(string); isText {
			texts[text] = true
		}
	}
	return texts
}

// isRuledOut reports whether the validator rejects an object or an array by its type or its tag, without visiting its
// members.
func isRuledOut(schema *jsonschema.Schema, value any) bool {
	var name string
	switch value.(type) {
	case map[string]any:
		name = "object"
	case []any:
		name = "array"
	default:
		return false
	}
	if types := schema.Types; types != nil && !types.IsEmpty() {
		// Types has no method to test for a member. If adding the type changes the set, it was not in it.
		with := *types
		with.Add(name)
		if with != *types {
			return true
		}
	}
	return schema.Format != nil && schema.Format.Name == tagFormat && schema.Format.Validate(value) != nil
}

// uniqueItems implements the keyword of that name in linear time. The library's version takes quadratic time on
// elements that differ only in how they nest.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	array, _ := value.([]any)
	seen := map[string]int{}
	for i, element := range array {
		key := string(appendKey(nil, element))
		if earlier, found := seen[key]; found {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{earlier, i}})
			return
		}
		seen[key] = i
	}
}

// appendKey appends an encoding of a value that is the same for two values only if JSON Schema considers them equal.
func appendKey(key []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = appendKey(appendKey(key, name), value[name])
		}
		return append(key, '}')
	case []any:
		key = append(key, '[')
		for _, element := range value {
			key = appendKey(key, element)
		}
		return append(key, ']')
	case string:
		return strconv.AppendQuote(key, value)
	case float64:
		return append(strconv.AppendFloat(key, value, 'f', -1, 64), ',')
	default:
		return fmt.Append(key, value, ",")
	}
}

package policy

import (
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// MaxSchemaCost limits the work of checking one call's arguments. A unit is about the work of applying one subschema to
// one value.
//
//remit:limit Policies | units | One check of arguments against an `input_schema`
const MaxSchemaCost = 1_000_000

// How much work counts as one unit.
const (
	bytesPerUnit        = 256 // of a string that is scanned or compared
	matchedBytesPerUnit = 16  // of a string that is matched against a pattern or a format
	namesPerUnit        = 8   // in a list that is searched
)

// costCounter computes an upper bound on the validator's work on a value, before the validator runs. The validator has
// no limit of its own, and under a recursive schema its time and memory can double with each level of the value.
//
// The counter follows every branch that the validator might follow, and stops at MaxSchemaCost. Whether a value is
// within the limit thus depends only on the schema and the value.
type costCounter struct {
	units int
	// scope is the stack of schemas that are being applied, outermost first.
	scope []*jsonschema.Schema
}

func (c *costCounter) isOver() bool { return c.units > MaxSchemaCost }

// descend counts applying a schema to a new value: the root, a member, an element or a property's name.
func (c *costCounter) descend(schema *jsonschema.Schema, value any) {
	c.apply(schema, value, len(c.scope))
}

// apply counts applying a schema, which may be nil, to a value. The schemas in scope[sameValue:] are being applied to
// that same value, so meeting one of them again is a cycle.
func (c *costCounter) apply(schema *jsonschema.Schema, value any, sameValue int) {
	if schema == nil || c.isOver() {
		return
	}
	c.units += 1 + (len(c.scope)-sameValue)/namesPerUnit
	for _, outer := range c.scope[sameValue:] {
		if outer == schema {
			return // the validator ends a cycle here
		}
	}
	c.countComparisons(schema, value)
	if isRuledOut(schema, value) {
		return
	}
	c.scope = append(c.scope, schema)
	switch value := value.(type) {
	case map[string]any:
		c.countObject(schema, value, sameValue)
	case []any:
		c.countArray(schema, value)
	case string:
		c.countText(schema, value)
	default:
		if hasNumericKeyword(schema) {
			c.units++
		}
	}
	for _, list := range [...][]*jsonschema.Schema{
		schema.AllOf, schema.AnyOf, schema.OneOf,
		{schema.Ref, schema.Not, schema.If, schema.Then, schema.Else, c.dynamicTarget(schema), c.recursiveTarget(schema)},
	} {
		for _, part := range list {
			c.apply(part, value, sameValue)
		}
	}
	c.scope = c.scope[:len(c.scope)-1]
}

func hasNumericKeyword(schema *jsonschema.Schema) bool {
	return schema.Minimum != nil || schema.Maximum != nil || schema.ExclusiveMinimum != nil || schema.ExclusiveMaximum != nil ||
		schema.MultipleOf != nil
}

// countComparisons counts the comparisons for const and enum. For an object or an array, it also counts the list of
// members that the validator keeps for unevaluatedProperties and unevaluatedItems.
func (c *costCounter) countComparisons(schema *jsonschema.Schema, value any) {
	compared := 0
	if schema.Const != nil {
		compared++
	}
	if schema.Enum != nil {
		compared += len(schema.Enum.Values)
	}
	switch value := value.(type) {
	case string:
		c.units += compared / namesPerUnit
	case map[string]any:
		c.units += len(value)/namesPerUnit + deepComparisons(compared, value)
	case []any:
		c.units += len(value)/namesPerUnit + deepComparisons(compared, value)
	default:
		c.units += compared // numbers are compared as fractions
	}
}

func deepComparisons(count int, value any) int {
	if count == 0 {
		return 0
	}
	return count * sizeInUnits(value)
}

func sizeInUnits(value any) (units int) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			units += len(name)/bytesPerUnit + sizeInUnits(member)
		}
	case []any:
		for _, element := range value {
			units += sizeInUnits(element)
		}
	case string:
		units = len(value) / bytesPerUnit
	}
	return units + 1
}

func (c *costCounter) countObject(schema *jsonschema.Schema, object map[string]any, sameValue int) {
	names := len(schema.Required) + len(schema.Dependencies) + len(schema.DependentRequired) + len(schema.DependentSchemas)
	c.units += names / namesPerUnit
	additional, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	for name, member := range object {
		property, isDescribed := schema.Properties[name]
		c.descend(property, member)
		for pattern, matching := range schema.PatternProperties {
			c.countMatch(pattern, name)
			if !c.isOver() && pattern.MatchString(name) {
				isDescribed = true
				c.descend(matching, member)
			}
		}
		if !isDescribed {
			c.descend(additional, member)
			c.descend(schema.UnevaluatedProperties, member)
		}
		if schema.PropertyNames != nil {
			c.descend(schema.PropertyNames, name)
		}
		dependent, _ := schema.Dependencies[name].(*jsonschema.Schema)
		c.apply(dependent, object, sameValue)
		c.apply(schema.DependentSchemas[name], object, sameValue)
	}
}

func (c *costCounter) countArray(schema *jsonschema.Schema, array []any) {
	if len(schema.Extensions) > 0 { // uniqueItems is the only one
		c.units += sizeInUnits(array)
	}
	first, rest := schema.PrefixItems, schema.Items2020
	switch items := schema.Items.(type) {
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		first = items
		rest, _ = schema.AdditionalItems.(*jsonschema.Schema)
	}
	if rest == nil {
		rest = schema.UnevaluatedItems
	}
	for i, element := range array {
		if i < len(first) {
			c.descend(first[i], element)
		} else {
			c.descend(rest, element)
		}
		c.descend(schema.Contains, element)
	}
}

func (c *costCounter) countText(schema *jsonschema.Schema, text string) {
	c.units += len(text) / bytesPerUnit
	if schema.Pattern != nil {
		c.countMatch(schema.Pattern, text)
	}
	if schema.Format != nil && schema.Format.Name != tagFormat {
		c.units += len(text) / matchedBytesPerUnit
	}
}

func (c *costCounter) countMatch(pattern jsonschema.Regexp, text string) {
	const patternBytesPerPass = 64
	c.units += (1 + len(text)/matchedBytesPerUnit) * (1 + len(pattern.String())/patternBytesPerPass)
}

// dynamicTarget returns the schema that a $dynamicRef leads to in this scope, or nil if there is no such keyword.
func (c *costCounter) dynamicTarget(schema *jsonschema.Schema) *jsonschema.Schema {
	ref := schema.DynamicRef
	if ref == nil {
		return nil
	}
	c.units += len(c.scope) / namesPerUnit
	if ref.Anchor != "" && ref.Ref.DynamicAnchor == ref.Anchor {
		for _, outer := range c.scope {
			if anchored := dynamicAnchorsOf(resourceOf(outer))[ref.Anchor]; anchored != nil {
				return anchored
			}
		}
	}
	return ref.Ref
}

// recursiveTarget returns the schema that draft 2019-09's $recursiveRef leads to in this scope, or nil if there is no
// such keyword.
func (c *costCounter) recursiveTarget(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema.RecursiveRef != nil && schema.RecursiveRef.RecursiveAnchor {
		c.units += len(c.scope) / namesPerUnit
		for _, outer := range c.scope {
			if resourceOf(outer).RecursiveAnchor {
				return outer
			}
		}
	}
	return schema.RecursiveRef
}

// resourceOf returns the root of the resource that a schema is in. The library resolves dynamic references with this
// field but does not export it, so it is read by reflection.
func resourceOf(schema *jsonschema.Schema) *jsonschema.Schema {
	return *(**jsonschema.Schema)(reflect.ValueOf(schema).Elem().FieldByIndex(resourceField.Index).Addr().UnsafePointer())
}

// dynamicAnchorsOf returns a resource's $dynamicAnchors by name, from another field that the library does not export.
func dynamicAnchorsOf(resource *jsonschema.Schema) map[string]*jsonschema.Schema {
	return *(*map[string]*jsonschema.Schema)(reflect.ValueOf(resource).Elem().FieldByIndex(anchorsField.Index).Addr().UnsafePointer())
}

var (
	resourceField = schemaField[*jsonschema.Schema]("resource")
	anchorsField  = schemaField[map[string]*jsonschema.Schema]("dynamicAnchors")
)

// schemaField finds a field of jsonschema.Schema. It panics when the program starts if an upgrade of the library has
// removed the field or changed its type.
func schemaField[Type any](name string) reflect.StructField {
	field, _ := reflect.TypeFor[jsonschema.Schema]().FieldByName(name)
	if field.Type != reflect.TypeFor[Type]() {
		panic("this version of the JSON Schema library has changed the field " + name)
	}
	return field
}

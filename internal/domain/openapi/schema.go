package openapi

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/domain/toolschema"
)

const (
	// maxSchemas limits the schemas in one operation's input.
	//remit:limit Policies | count | Schemas in the input of an imported operation | The operation is not imported
	maxSchemas = 10_000
	// maxInlineDepth is the depth from which a named schema goes under $defs even if it is used once. It keeps a long
	// chain of schemas within the nesting that a policy may have.
	maxInlineDepth = 8
)

// The keywords that an input_schema keeps, by the kind of their value. Any other says nothing about which values are valid.
var (
	keywordsOfSchema       = strings.Fields("items not if then else contains additionalProperties propertyNames")
	keywordsOfSchemaLists  = strings.Fields("allOf anyOf oneOf prefixItems")
	keywordsOfNamedSchemas = strings.Fields("properties patternProperties dependentSchemas")
	keywordsOfNumbers      = strings.Fields(`minimum maximum multipleOf minLength maxLength minItems maxItems minProperties
		maxProperties minContains maxContains`)
	keywordsOfValues = strings.Fields(`type enum const required dependentRequired pattern format uniqueItems exclusiveMinimum
		exclusiveMaximum description default deprecated writeOnly`)
	keptKeywords = slices.Concat(keywordsOfSchema, keywordsOfSchemaLists, keywordsOfNamedSchemas, keywordsOfNumbers, keywordsOfValues)
)

func isKept(keyword string) bool { return slices.Contains(keptKeywords, keyword) }

var errFile = errors.New("it uploads a file")

// schemaSet converts the schemas of one operation into draft 2020-12, for one self-contained input_schema.
type schemaSet struct {
	spec *Spec
	// named holds the targets of references, by their identity. ordered has each after those that it contains.
	named   map[uintptr]*namedSchema
	ordered []*namedSchema
	count   int
	// err is the first error. After it, conversion stops.
	err error
}

// namedSchema is the target of a reference.
type namedSchema struct {
	name string
	// source is held so that no other object can get its identity. schema is nil until it has been converted.
	source, schema object
	// uses holds the converted schemas that stand for it. finish fills them in.
	uses []object
	// inDefs is set if it cannot be written in place: it contains itself, or is too deep.
	inDefs bool
}

func newSchemaSet(spec *Spec) *schemaSet {
	return &schemaSet{spec: spec, named: map[uintptr]*namedSchema{}}
}

func (s *schemaSet) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *schemaSet) merge(schema any) object {
	merged, err := s.spec.merge(schema)
	s.fail(err)
	return merged
}

// convert returns a schema's converted form, which is complete only after finish.
func (s *schemaSet) convert(schema any, depth int) object {
	s.count++
	if s.count > maxSchemas {
		s.fail(fmt.Errorf("its input has more than %d schemas", maxSchemas))
	}
	source := asObject(schema)
	switch {
	case schema == false:
		return object{"not": object{}}
	case s.err != nil || source == nil:
		return object{}
	case source["$ref"] == nil && source["allOf"] == nil:
		return s.convertMerged(s.merge(source), depth)
	}

	// Only a $ref or an allOf can lead back to a schema that is being converted, so each is converted once.
	target, name := source, "Schema"
	ref := soleRef(source)
	if ref != "" {
		found, err := s.spec.lookUp(ref)
		s.fail(err)
		target, name = asObject(found), path.Base(ref)
	}
	use := s.use(target, name, depth)
	if ref == "" {
		return use
	}
	if isNullable(source) {
		use = object{"anyOf": []any{use, object{"type": "null"}}}
	}
	for _, keyword := range annotations {
		if value, present := source[keyword]; present && isKept(keyword) {
			s.convertKeyword(use, keyword, value, depth)
		}
	}
	return use
}

// soleRef returns the reference of a schema that only refers to another, by itself or in an allOf, and otherwise "".
func soleRef(schema object) string {
	for keyword := range schema {
		if isKept(keyword) && keyword != "allOf" && !slices.Contains(annotations, keyword) {
			return ""
		}
	}
	parts := asList(schema["allOf"])
	switch {
	case parts == nil:
		return asText(schema["$ref"])
	case len(parts) == 1 && len(asObject(parts[0])) == 1 && schema["$ref"] == nil:
		return asText(asObject(parts[0])["$ref"])
	default:
		return ""
	}
}

// use returns an empty schema that finish will make stand for a target.
func (s *schemaSet) use(target object, name string, depth int) object {
	named := s.named[identity(target)]
	if named == nil {
		named = &namedSchema{name: name, source: target, inDefs: depth >= maxInlineDepth}
		s.named[identity(target)] = named
		if named.inDefs {
			depth = 0
		}
		named.schema = s.convertMerged(s.merge(target), depth)
		s.ordered = append(s.ordered, named)
	} else if named.schema == nil {
		named.inDefs = true
	}
	use := object{}
	named.uses = append(named.uses, use)
	return use
}

// finish fills in the uses of named schemas, and returns the content of $defs. A schema is written in place if it is used
// once, or has no schemas inside it.
func (s *schemaSet) finish() object {
	defs := object{}
	for _, named := range s.ordered {
		replacement := named.schema
		if named.inDefs || (len(named.uses) > 1 && hasSubschemas(named.schema)) {
			name := uniqueName(argumentName(named.name), func(name string) bool { return defs[name] != nil })
			defs[name] = named.schema
			replacement = object{"$ref": "#/$defs/" + name}
		}
		for _, use := range named.uses {
			addMissing(use, replacement)
		}
	}
	return defs
}

func hasSubschemas(schema object) bool {
	keywords := slices.Concat(keywordsOfSchema, keywordsOfSchemaLists, keywordsOfNamedSchemas)
	return slices.ContainsFunc(keywords, func(keyword string) bool { return schema[keyword] != nil })
}

func isNullable(schema object) bool {
	return isTrue(schema["nullable"]) || isTrue(schema["x-nullable"])
}

// convertMerged converts a result of merge.
func (s *schemaSet) convertMerged(source object, depth int) object {
	if source["type"] == "file" {
		s.fail(errFile)
	}
	source = s.withoutReadOnly(source)
	converted := object{}
	for _, keyword := range sortedKeys(source) {
		s.convertKeyword(converted, keyword, source[keyword], depth)
	}
	// The alternatives of a oneOf often overlap, and the API tells them apart by a discriminator.
	if converted["oneOf"] != nil && converted["anyOf"] == nil {
		converted["anyOf"] = converted["oneOf"]
		delete(converted, "oneOf")
	}
	if converted["type"] == "array" && converted["items"] == nil { // OpenAI's API requires it
		converted["items"] = object{}
	}
	if converted["type"] == "string" && converted["enum"] != nil {
		converted["enum"] = quoteAll(asList(converted["enum"]))
	}
	upgradeBounds(converted)
	if isNullable(source) {
		allowNull(converted)
	}
	return converted
}

// withoutReadOnly returns an object's schema without the properties that only responses have.
func (s *schemaSet) withoutReadOnly(source object) object {
	properties := maps.Clone(asObject(source["properties"]))
	var required []any
	for _, name := range sortedKeys(properties) {
		if isTrue(s.merge(properties[name])["readOnly"]) {
			delete(properties, name)
		}
	}
	for _, listed := range asList(source["required"]) {
		name := asText(listed)
		_, wasDeclared := asObject(source["properties"])[name]
		_, isDeclared := properties[name]
		if wasDeclared == isDeclared && !slices.Contains(required, any(name)) {
			required = append(required, name)
		}
	}
	source = maps.Clone(source)
	delete(source, "required")
	if required != nil {
		source["required"] = required
	}
	if properties != nil {
		source["properties"] = properties
	}
	return source
}

func (s *schemaSet) convertKeyword(converted object, keyword string, value any, depth int) {
	_, isBool := value.(bool)
	switch {
	case !isKept(keyword) || (value == nil && keyword != "const"):
	case keyword == "additionalProperties" && isBool:
		converted[keyword] = value
	case slices.Contains(keywordsOfSchema, keyword):
		converted[keyword] = s.convert(value, depth+1)
	case slices.Contains(keywordsOfSchemaLists, keyword):
		var schemas []any
		for _, schema := range asList(value) {
			schemas = append(schemas, s.convert(schema, depth+1))
		}
		if schemas != nil {
			converted[keyword] = schemas
		}
	case slices.Contains(keywordsOfNamedSchemas, keyword):
		schemas := object{}
		for _, name := range sortedKeys(asObject(value)) {
			schemas[name] = s.convert(asObject(value)[name], depth+1)
		}
		converted[keyword] = schemas
	case slices.Contains(keywordsOfNumbers, keyword) && jsontext.Value(asText(value)).IsValid():
		converted[keyword] = jsontext.Value(asText(value)) // people put numbers in quotes
	case keyword == "description":
		if text := prose(asText(value), maxFieldDescription); text != "" {
			converted[keyword] = text
		}
	case keyword == "pattern" || keyword == "format":
		converted[keyword] = asText(value)
	default:
		converted[keyword] = value
	}
}

// quoteAll returns the values of a string's enum as strings. YAML reads an unquoted 1 or true as another type.
func quoteAll(values []any) []any {
	quoted := slices.Clone(values)
	for i, value := range values {
		if text := asText(value); text != "" {
			quoted[i] = text
		}
	}
	return quoted
}

// upgradeBounds rewrites the boolean exclusiveMinimum and exclusiveMaximum of OpenAPI 3.0, in this schema alone.
func upgradeBounds(schema object) {
	bounds := object{}
	for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
		if value, present := schema[keyword]; present {
			bounds[keyword] = value
			delete(schema, keyword)
		}
	}
	toolschema.Upgrade(bounds)
	maps.DeleteFunc(bounds, func(_ string, value any) bool { return value == true }) // it has no bound to make exclusive
	maps.Copy(schema, bounds)
}

func allowNull(schema object) {
	if single, isSingle := schema["type"].(string); isSingle && single != "null" {
		schema["type"] = []any{single, "null"}
	}
	if values := asList(schema["enum"]); values != nil && !slices.Contains(values, nil) {
		schema["enum"] = append(slices.Clip(values), nil)
	}
	if alternatives := asList(schema["anyOf"]); alternatives != nil {
		schema["anyOf"] = append(alternatives, object{"type": "null"})
	}
}

// withoutNull merges the schema of a value that is sent as text, and takes null out of it, because text has no null.
func (s *schemaSet) withoutNull(schema any) object {
	merged := s.merge(schema)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		others := slices.DeleteFunc(slices.Clone(asList(merged[keyword])), func(other any) bool { return asObject(other)["type"] == "null" })
		if len(others) == 1 {
			delete(merged, keyword)
			addMissing(merged, s.merge(others[0]))
		} else if others != nil {
			merged[keyword] = others
		}
	}
	delete(merged, "nullable")
	delete(merged, "x-nullable")
	types := slices.DeleteFunc(slices.Clone(asList(merged["type"])), func(name any) bool { return name == "null" })
	if len(types) == 1 {
		merged["type"] = types[0]
	} else if len(types) > 1 {
		merged["type"] = types
	}
	if values := asList(merged["enum"]); values != nil {
		merged["enum"] = slices.DeleteFunc(slices.Clone(values), func(value any) bool { return value == nil })
	}
	return merged
}

func isObjectSchema(merged object) bool {
	return merged["type"] == "object" || (merged["type"] == nil && merged["properties"] != nil)
}

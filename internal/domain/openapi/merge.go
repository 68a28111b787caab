package openapi

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxMerged limits the schemas that allOf and $ref may join into one.
//
//remit:limit Policies | count | Schemas that an allOf joins, in an OpenAPI description | The operation is not imported
const maxMerged = 1000

// annotations lists the keywords of which the outermost one counts when schemas are merged.
var annotations = strings.Fields("description default deprecated readOnly writeOnly nullable x-nullable")

// identity tells one object of a description from another with the same content.
func identity(schema object) uintptr { return reflect.ValueOf(schema).Pointer() }

// merge returns a schema with its $ref and allOf worked into it, one level deep. That puts an object's properties beside
// its list of required ones, which is needed to leave out those that are readOnly. What cannot be joined stays under allOf.
func (s *Spec) merge(schema any) (object, error) {
	m := merger{spec: s, merged: object{}, seen: map[uintptr]bool{}}
	return m.merged, m.add(asObject(schema), false)
}

type merger struct {
	spec   *Spec
	merged object
	seen   map[uintptr]bool
}

// add merges one schema. The parameter isParent is set if an allOf has led to it.
func (m *merger) add(schema object, isParent bool) error {
	if schema == nil || m.seen[identity(schema)] {
		return nil
	}
	m.seen[identity(schema)] = true
	if len(m.seen) > maxMerged {
		return errors.New("an allOf joins too many schemas")
	}
	for _, keyword := range sortedKeys(schema) {
		// A parent's alternatives may be its own children, which a validator would follow without end.
		isCircular := isParent && (keyword == "oneOf" || keyword == "anyOf") && slices.ContainsFunc(asList(schema[keyword]), m.hasSeen)
		if !isCircular {
			m.addKeyword(keyword, schema[keyword])
		}
	}
	if ref, isRef := schema["$ref"].(string); isRef {
		target, err := m.spec.lookUp(ref)
		if err != nil {
			return err
		}
		if err := m.add(asObject(target), isParent); err != nil {
			return err
		}
	}
	for _, part := range asList(schema["allOf"]) {
		if err := m.add(asObject(part), true); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) hasSeen(schema any) bool {
	target, _ := m.spec.resolve(schema)
	return m.seen[identity(target)]
}

func (m *merger) addKeyword(keyword string, value any) {
	known, present := m.merged[keyword]
	switch {
	case keyword == "$ref" || keyword == "allOf":
	case keyword == "required":
		m.merged[keyword] = slices.Concat(asList(known), asList(value))
	case !present:
		m.merged[keyword] = value
	case reflect.DeepEqual(known, value) || slices.Contains(annotations, keyword) || !isKept(keyword):
	case keyword == "properties":
		properties := object{}
		maps.Copy(properties, asObject(known))
		for name, schema := range asObject(value) {
			if other, both := properties[name]; both && !reflect.DeepEqual(other, schema) {
				schema = object{"allOf": []any{other, schema}}
			}
			properties[name] = schema
		}
		m.merged[keyword] = properties
	case keyword == "additionalProperties": // by itself, it would apply to the declared properties too
	default:
		m.merged["allOf"] = append(asList(m.merged["allOf"]), object{keyword: value})
	}
}

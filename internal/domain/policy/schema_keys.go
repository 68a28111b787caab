package policy

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Names holds the subschemas that apply at one place in the arguments, and tells which keys they declare. An array and
// its elements count as one place.
type Names struct{ schemas []*jsonschema.Schema }

// Names returns the place of the arguments object itself.
func (s *Schema) Names() Names { return Names{}.with(s.root) }

// with adds a schema, and every schema that applies at the same place or to the elements of an array there.
func (n Names) with(schema *jsonschema.Schema) Names {
	if schema == nil || slices.Contains(n.schemas, schema) {
		return n
	}
	n.schemas = append(n.schemas, schema)
	items, _ := schema.Items.(*jsonschema.Schema)
	for _, part := range slices.Concat(
		[]*jsonschema.Schema{schema.Ref, schema.Then, schema.Else, schema.Items2020, items},
		schema.AllOf, schema.AnyOf, schema.OneOf, schema.PrefixItems,
	) {
		n = n.with(part)
	}
	return n
}

// Declared returns the keys that the schema lists here under properties or required, sorted.
func (n Names) Declared() (names []string) {
	for _, schema := range n.schemas {
		names = slices.AppendSeq(append(names, schema.Required...), maps.Keys(schema.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Under returns the place of a key's value.
func (n Names) Under(key string) (under Names) {
	for _, schema := range n.schemas {
		under = under.with(schema.Properties[key])
	}
	return under
}

// Lacks finds the first key of a path that the schema does not declare, and returns it with the keys that are declared
// in its place. lacks is false if the key may exist anyway: where the schema declares no keys, or describes further
// keys with patternProperties or a schema under additionalProperties.
func (s *Schema) Lacks(path []string) (key string, declared []string, lacks bool) {
	names := s.Names()
	for _, key := range path {
		declared := names.Declared()
		if !slices.Contains(declared, key) {
			return key, declared, len(declared) > 0 && !slices.ContainsFunc(names.schemas, describesOtherKeys)
		}
		names = names.Under(key)
	}
	return "", nil, false
}

func describesOtherKeys(schema *jsonschema.Schema) bool {
	_, described := schema.AdditionalProperties.(*jsonschema.Schema)
	return described || len(schema.PatternProperties) > 0
}

package policy

import (
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Miscased looks for a key that the schema declares and that the arguments spell in another letter case. It returns the
// schema's spelling, or "" if there is none. Such a key escapes the schema's rules, yet a tool that ignores case would
// read it. The only error is ErrSchemaTooCostly.
func (s *Schema) Miscased(arguments map[string]any) (string, error) {
	search := caseSearch{places: map[*jsonschema.Schema][]*namedPlace{}}
	name := search.find(arguments, search.placeOf(s.Names()))
	if search.units > MaxSchemaCost {
		return "", ErrSchemaTooCostly
	}
	return name, nil
}

// IsMiscased reports whether an object has a key only in another letter case than the given one.
func IsMiscased(object map[string]any, name string) bool {
	if _, exact := object[name]; exact {
		return false
	}
	for key := range object {
		if strings.EqualFold(key, name) {
			return true
		}
	}
	return false
}

// caseSearch is the state of one call of Miscased. It caches the declared keys of each place in the schema, because
// many values, such as the elements of an array, can share one place.
type caseSearch struct {
	// units is the work done so far, which MaxSchemaCost limits.
	units int
	// places holds the cached places, indexed by the first of their subschemas.
	places map[*jsonschema.Schema][]*namedPlace
}

// namedPlace is a place in the schema with its declared keys, and the places under them that have been visited.
type namedPlace struct {
	Names
	declared []string
	under    map[string]*namedPlace
}

// placeOf returns the cached place for a set of subschemas, or nil if the set is empty.
func (c *caseSearch) placeOf(names Names) *namedPlace {
	if len(names.schemas) == 0 {
		return nil
	}
	first := names.schemas[0]
	c.units += len(names.schemas) + len(c.places[first])
	for _, known := range c.places[first] {
		if slices.Equal(known.schemas, names.schemas) {
			return known
		}
	}
	place := &namedPlace{Names: names, declared: names.Declared()}
	c.units += len(place.declared)
	c.places[first] = append(c.places[first], place)
	return place
}

func (c *caseSearch) find(value any, place *namedPlace) string {
	if place == nil || c.units > MaxSchemaCost {
		return ""
	}
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if name := c.find(element, place); name != "" {
				return name
			}
		}
	case map[string]any:
		return c.findInObject(value, place)
	}
	return ""
}

func (c *caseSearch) findInObject(object map[string]any, place *namedPlace) string {
	const comparisonsPerUnit = 32
	c.units += len(place.declared) * (len(object) + 1) / comparisonsPerUnit
	if c.units > MaxSchemaCost {
		return ""
	}
	for _, name := range place.declared {
		if IsMiscased(object, name) {
			return name
		}
		switch member := object[name].(type) {
		case map[string]any, []any:
			if found := c.find(member, c.placeUnder(place, name)); found != "" {
				return found
			}
		}
	}
	return ""
}

func (c *caseSearch) placeUnder(place *namedPlace, name string) *namedPlace {
	under, known := place.under[name]
	if known {
		return under
	}
	if place.under == nil {
		place.under = map[string]*namedPlace{}
	}
	under = c.placeOf(place.Under(name))
	place.under[name] = under
	return under
}

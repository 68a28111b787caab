package policyfile

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/api"
)

// filler fills a Go value from YAML nodes, by its JSON tags. Unlike a decoder it goes on after a fault,
// notes the line of every place, and never passes a number through a float.
type filler struct {
	*findings
	// room is how many more bytes the file may grow to, which stops aliases that multiply.
	room int
}

// enter follows an alias and counts the node. It returns nil if the file is too deep or too large.
func (f *filler) enter(node *yaml.Node, at place, depth int) *yaml.Node {
	const nodeBytes = 8
	if f.lines[at] == 0 {
		f.lines[at] = node.Line
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if f.room < 0 {
		return nil
	}
	switch f.room -= nodeBytes + len(at) + len(node.Value); {
	case depth > MaxDepth && node.Kind != yaml.ScalarNode:
		f.room = -1
		f.addf(at[:min(len(at), 80)], "nests deeper than %d levels", MaxDepth)
	case f.room < 0:
		f.addf("", "the policy is too large once its aliases are filled in")
	case strings.Contains(node.Value, api.SecretPrefix):
		f.unreadablef(at, "holds what looks like a key's secret, and a policy can never be erased")
	default:
		return node
	}
	return nil
}

func (f *filler) fill(target reflect.Value, node *yaml.Node, at place, depth int) {
	if node = f.enter(node, at, depth); node == nil {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	switch {
	case target.Type() == reflect.TypeFor[json.RawMessage]():
		target.SetBytes(f.appendJSON(nil, node, at, depth))
	case isScalar(target.Type()) && (node.Kind != yaml.ScalarNode || isNull(node)):
		f.unreadablef(at, "must be a single value; put text that has {, [, # or \": \" in quotes")
	case isScalar(target.Type()):
		if err := setScalar(target, node.Value); err != nil {
			f.unreadablef(at, "%v", err)
		}
	case target.Kind() == reflect.Slice && node.Kind != yaml.SequenceNode:
		f.unreadablef(at, "must be a list, such as [a, b]")
	case target.Kind() == reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			f.fill(target.Index(i), item, at.item(i), depth+1)
		}
	case node.Kind != yaml.MappingNode:
		f.unreadablef(at, "must be a set of fields, such as {name: value}")
	case target.Kind() == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, member := range f.members(node, at, depth) {
			value := reflect.New(target.Type().Elem()).Elem()
			f.fill(value, member.value, at.field(member.name), depth+1)
			target.SetMapIndex(reflect.ValueOf(member.name), value)
		}
	default:
		f.fillStruct(target, node, at, depth)
	}
}

func (f *filler) fillStruct(target reflect.Value, node *yaml.Node, at place, depth int) {
	shape := shapeOf(target.Type())
	missing := slices.Clone(shape.required)
	for _, member := range f.members(node, at, depth) {
		here, meant := at.field(member.name), member.name
		field, known := shape.fields[member.name]
		switch {
		case !known:
			meant = closest(member.name, shape.names)
			f.addf(here, "is not a known field%s", hint(member.name, shape.names))
		case !isNull(member.value):
			f.fill(target.FieldByIndex(field.Index), member.value, here, depth+1)
		case slices.Contains(shape.required, member.name):
			continue
		case strings.HasPrefix(member.name, "allowed_") || strings.HasPrefix(member.name, "max_"):
			f.unreadablef(here, "has no value, and so would not restrict anything; give it one, or remove it")
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == meant })
		if !known && meant != "" && f.lines[at.field(meant)] == 0 {
			f.passOver(at.field(meant))
		}
	}
	for _, name := range missing {
		if !f.isSupplied(at.field(name)) {
			f.unreadablef(at.field(name), "is required")
		}
	}
}

type member struct {
	name  string
	value *yaml.Node
}

// members returns a mapping's own members, and then those that it merges in with << and does not override.
func (f *filler) members(node *yaml.Node, at place, depth int) (members []member) {
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := f.enter(pair[0], at, depth), pair[1]
		switch {
		case key == nil:
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			f.lines[at.field(key.Value)] = key.Line
			f.addf(at.field(key.Value), "is a duplicate key")
		default:
			seen[key.Value] = true
			if here := at.field(key.Value); f.lines[here] == 0 {
				f.lines[here] = key.Line
			}
			members = append(members, member{key.Value, value})
		}
	}
	for _, source := range merged {
		if source = f.enter(source, at, depth+1); source == nil {
			continue
		} else if source.Kind != yaml.MappingNode {
			f.addf(at, "merges in, with <<, something that is not a set of fields")
			continue
		}
		for _, member := range f.members(source, at, depth+1) {
			if !seen[member.name] {
				seen[member.name] = true
				members = append(members, member)
			}
		}
	}
	return members
}

// shape is a struct's fields by their JSON names.
type shape struct {
	fields          map[string]reflect.StructField
	names, required []string
}

var shapes sync.Map

func shapeOf(structType reflect.Type) *shape {
	known, _ := shapes.Load(structType)
	if found, ok := known.(*shape); ok {
		return found
	}
	found := &shape{fields: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(structType) {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		found.fields[name], found.names = field, append(found.names, name)
		if !optional {
			found.required = append(found.required, name)
		}
	}
	shapes.Store(structType, found)
	return found
}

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

// decoder decodes YAML nodes into a Go value, by its JSON tags. Unlike the YAML library's decoder, it continues after
// an error, records the line of every path, and never passes an amount of money through a float.
type decoder struct {
	*findings
	// bytesLeft is how much more the file may expand to, which stops aliases that multiply. It is negative once
	// decoding has stopped.
	bytesLeft int
}

// stopped reports whether decoding was given up, because the file is too deep or too large.
func (d *decoder) stopped() bool { return d.bytesLeft < 0 }

// enter is called for every node before it is used. It records the node's line, resolves an alias and counts the node's
// size. It returns nil if the node must be skipped: the file is too deep or too large, or the value looks like a
// secret.
func (d *decoder) enter(node *yaml.Node, at fieldPath, depth int) *yaml.Node {
	const nodeBytes = 8 // counted for each node, in addition to its path and its text
	if d.lines[at] == 0 {
		d.lines[at] = node.Line
	}
	node = resolve(node)
	if d.stopped() {
		return nil
	}
	d.bytesLeft -= nodeBytes + len(at) + len(node.Value)
	switch {
	case depth > MaxDepth && node.Kind != yaml.ScalarNode:
		d.bytesLeft = -1
		d.addf(at[:min(len(at), 80)], "nests deeper than %d levels", MaxDepth)
	case d.stopped():
		d.addf("", "the policy is too large once its aliases are expanded")
	case strings.Contains(node.Value, api.SecretPrefix):
		d.rejectf(at, "contains what looks like a key's secret; remove it, because an applied policy can never be erased")
	default:
		return node
	}
	return nil
}

func (d *decoder) decode(target reflect.Value, node *yaml.Node, at fieldPath, depth int) {
	node = d.enter(node, at, depth)
	if node == nil {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	switch {
	case target.Type() == reflect.TypeFor[json.RawMessage]():
		target.SetBytes(d.appendJSON(nil, node, at, depth))
	case isScalar(target.Type()) && (node.Kind != yaml.ScalarNode || isNull(node)):
		d.rejectf(at, "must be a single value; put text that has {, [, # or \": \" in quotes")
	case isScalar(target.Type()):
		if err := setScalar(target, node.Value); err != nil {
			d.rejectf(at, "%v", err)
		}
	case target.Kind() == reflect.Slice && node.Kind != yaml.SequenceNode:
		d.rejectf(at, "must be a list, such as [a, b]")
	case target.Kind() == reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			d.decode(target.Index(i), item, at.item(i), depth+1)
		}
	case target.Type().Implements(reflect.TypeFor[listOrMapping]()) && node.Kind != yaml.MappingNode:
		d.decodeAsList(target, node, at, depth)
	case node.Kind != yaml.MappingNode:
		d.rejectf(at, "must be a mapping, such as {name: value}")
	case target.Kind() == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, member := range d.members(node, at, depth) {
			value := reflect.New(target.Type().Elem()).Elem()
			d.decode(value, member.value, at.field(member.name), depth+1)
			target.SetMapIndex(reflect.ValueOf(member.name), value)
		}
	default:
		d.decodeStruct(target, node, at, depth)
	}
}

// listOrMapping is a struct that a file may write as a list, which is then the value of one of its fields.
type listOrMapping interface{ ListField() string }

func (d *decoder) decodeAsList(target reflect.Value, node *yaml.Node, at fieldPath, depth int) {
	if node.Kind != yaml.SequenceNode {
		d.rejectf(at, "must be a list, such as [a, b], or a mapping of %s", strings.Join(shapeOf(target.Type()).names, ", "))
		return
	}
	list, _ := reflect.TypeAssert[listOrMapping](target)
	field := shapeOf(target.Type()).fields[list.ListField()]
	d.decode(target.FieldByIndex(field.Index), node, at.field(list.ListField()), depth+1)
}

// decodeStruct decodes a mapping into a struct, and reports unknown and missing fields. A misspelled field is reported
// only as unknown, and not also as missing. A field without a value counts as left out, which is an error if it is
// required or if its purpose is to restrict something.
func (d *decoder) decodeStruct(target reflect.Value, node *yaml.Node, at fieldPath, depth int) {
	shape := shapeOf(target.Type())
	missing := slices.Clone(shape.required)
	for _, member := range d.members(node, at, depth) {
		here := at.field(member.name)
		meant := member.name // for a misspelled field, this becomes the nearest known name
		field, known := shape.fields[member.name]
		switch {
		case !known:
			meant = closest(member.name, shape.names)
			d.addf(here, "is not a known field%s", hint(member.name, shape.names))
		case !isNull(member.value):
			d.decode(target.FieldByIndex(field.Index), member.value, here, depth+1)
		case slices.Contains(shape.required, member.name):
			continue
		case strings.HasPrefix(member.name, "allowed_") || strings.HasPrefix(member.name, "max_"):
			d.rejectf(here, "has no value, and so would not restrict anything; give it one, or remove it")
		case member.name == "requires" || member.name == "same" || member.name == "within":
			d.rejectf(here, "has no value, and so would not require anything; give it one, or remove it")
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == meant })
		if !known && meant != "" && d.lines[at.field(meant)] == 0 {
			d.suppress(at.field(meant))
		}
	}
	for _, name := range missing {
		if !d.isSupplied(at.field(name)) && !isInheritable(at.field(name)) {
			d.rejectf(at.field(name), "is required")
		}
	}
}

// member is one key of a mapping, with its value.
type member struct {
	name  string
	value *yaml.Node
	line  int
}

// members returns a mapping's own members, and then those that it merges in with << and does not override.
func (d *decoder) members(node *yaml.Node, at fieldPath, depth int) (members []member) {
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := d.enter(pair[0], at, depth), pair[1]
		switch {
		case key == nil:
			continue
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			d.lines[at.field(key.Value)] = key.Line
			d.addf(at.field(key.Value), "is a duplicate key")
		default:
			seen[key.Value] = true
			if here := at.field(key.Value); d.lines[here] == 0 {
				d.lines[here] = key.Line
			}
			members = append(members, member{key.Value, value, key.Line})
		}
	}
	for _, source := range merged {
		source = d.enter(source, at, depth+1)
		if source == nil {
			continue
		}
		if source.Kind != yaml.MappingNode {
			d.addf(at, "has a << whose value is not a mapping")
			continue
		}
		for _, member := range d.members(source, at, depth+1) {
			if !seen[member.name] {
				seen[member.name] = true
				members = append(members, member)
			}
		}
	}
	return members
}

// shape describes a struct's fields by their JSON names.
type shape struct {
	fields          map[string]reflect.StructField
	names, required []string
}

// shapes caches the result of shapeOf for each type.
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
		found.fields[name] = field
		found.names = append(found.names, name)
		if !optional {
			found.required = append(found.required, name)
		}
	}
	shapes.Store(structType, found)
	return found
}

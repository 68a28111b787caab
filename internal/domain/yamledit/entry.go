package yamledit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrNotFound is wrapped by the error of an edit whose entry, field or item is not in the file.
var ErrNotFound = errors.New("it is not in the file")

var errMerged = errors.New("it is merged in with <<, so other entries may share it; write it out, or make the change by hand")

// maxMerges limits how many mappings are searched for a field through <<, which can refer to each other without end.
const maxMerges = 1000

// Entry identifies an entry of a top-level list by the values of its fields.
type Entry struct {
	section string
	ids     []id
}

type id struct{ field, value string }

// ByID identifies the first entry of a section in which a field has a value, as in ByID("roles", "name", "analyst").
func ByID(section, field, value string) Entry { return Entry{section: section}.And(field, value) }

// And also requires another field to have a value. The value "" matches a field that is left out.
func (e Entry) And(field, value string) Entry {
	e.ids = append(slices.Clip(e.ids), id{field, value})
	return e
}

func (e Entry) String() string { return fmt.Sprintf("%q under %s", e.ids[0].value, e.section) }

// Has reports whether the file has an entry.
func (e *Editor) Has(entry Entry) bool {
	_, err := e.find(entry)
	return err == nil
}

// find returns an entry's node, which may be an alias.
func (e *Editor) find(entry Entry) (*yaml.Node, error) {
	first := entry.ids[0]
	for _, node := range e.index(entry.section, first.field)[first.value] {
		if !slices.ContainsFunc(entry.ids[1:], func(other id) bool { return textOf(node, other.field) != other.value }) {
			return node, nil
		}
	}
	return nil, ErrNotFound
}

func (e *Editor) index(section, field string) map[string][]*yaml.Node {
	if index := e.indexes[section][field]; index != nil {
		return index
	}
	index := map[string][]*yaml.Node{}
	if list := lookUp(e.root, section); list != nil && list.Kind == yaml.SequenceNode {
		for _, node := range list.Content {
			value := textOf(node, field)
			index[value] = append(index[value], node)
		}
	}
	if e.indexes[section] == nil {
		e.indexes[section] = map[string]map[string][]*yaml.Node{}
	}
	e.indexes[section][field] = index
	return index
}

// findOwn returns an entry's mapping, if it can be changed without changing any other part of the file.
func (e *Editor) findOwn(entry Entry) (*yaml.Node, error) {
	node, err := e.find(entry)
	if err != nil {
		return nil, err
	}
	if _, err := e.ownValue(e.root, entry.section); err != nil {
		return nil, err
	}
	if err := e.checkUnshared(node); err != nil {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, errors.New("it is not a mapping")
	}
	return node, nil
}

// ownValue returns the value of a mapping's key, or nil if it has none. It is an error if other parts of the file
// share the value.
func (e *Editor) ownValue(mapping *yaml.Node, field string) (*yaml.Node, error) {
	if at := keyIndex(mapping, field); at >= 0 {
		return mapping.Content[at+1], e.checkUnshared(mapping.Content[at+1])
	}
	if lookUp(mapping, field) != nil {
		return nil, errMerged
	}
	return nil, nil
}

func (e *Editor) checkUnshared(node *yaml.Node) error {
	alias := e.aliases[node]
	if node.Kind == yaml.AliasNode {
		alias = node
	}
	if alias == nil {
		return nil
	}
	return fmt.Errorf("the alias *%s on line %d shares it with another part of the file, which would change too; "+
		"write the alias out, or make the change by hand", alias.Value, alias.Line)
}

// checkRemovable refuses a node that has, at any depth, an anchor to which an alias refers.
func (e *Editor) checkRemovable(node *yaml.Node) error {
	if e.aliases[node] != nil {
		return e.checkUnshared(node)
	}
	for _, child := range node.Content {
		if err := e.checkRemovable(child); err != nil {
			return err
		}
	}
	return nil
}

// keyIndex returns the index in a mapping's content of one of its own keys, or -1.
func keyIndex(mapping *yaml.Node, field string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if key := resolve(mapping.Content[i]); key.Kind == yaml.ScalarNode && key.Value == field {
			return i
		}
	}
	return -1
}

// lookUp returns the value of a field through aliases and merges, or nil.
func lookUp(node *yaml.Node, field string) *yaml.Node {
	pending := []*yaml.Node{node}
	for searched := 0; len(pending) > 0 && searched < maxMerges; searched++ {
		next := resolve(pending[0])
		pending = pending[1:]
		if next.Kind != yaml.MappingNode {
			continue
		}
		if at := keyIndex(next, field); at >= 0 {
			return resolve(next.Content[at+1])
		}
		if at := keyIndex(next, "<<"); at >= 0 {
			merged := next.Content[at+1]
			pending = slices.Concat([]*yaml.Node{merged}, merged.Content, pending)
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// textOf returns the text of an entry's field without surrounding spaces, or "" if the field has no value.
func textOf(entry *yaml.Node, field string) string {
	value := lookUp(entry, field)
	if value == nil || value.ShortTag() == "!!null" {
		return ""
	}
	return strings.TrimSpace(value.Value)
}

// Package yamledit edits a YAML or JSON file that people maintain, such as a policy or the settings. It changes the text
// by the parser's positions, so every byte that an edit does not have to touch stays as it is.
//
// A file is a mapping of sections, most of which are lists of entries. An Editor applies each edit to the parsed nodes
// (editor.go, entry.go, comment.go). Bytes then turns the differences into changes of the text (splice*.go), with the
// positions from text.go and the new values from render.go, and checks that the result parses to the edited nodes.
//
// A value is anything that can be encoded as JSON, such as a struct with JSON tags, or Fields. Whatever text a value or
// a comment has stays text.
package yamledit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Editor holds a file and the edits made to it. An edit that returns an error has changed nothing.
type Editor struct {
	*text
	// indexes finds entries by section, field and that field's value.
	indexes map[string]map[string]map[string][]*yaml.Node
	// comments holds the lines to write above an item, a key or, for the root, the file.
	comments map[*yaml.Node][]string
	// unbroken holds the entries that take one line, however long that is.
	unbroken map[*yaml.Node]bool
	// signature starts each comment line, if Sign was called. removesSigned is set by RemoveComments.
	signature     string
	removesSigned bool
}

// Open parses a file for editing. The file may be empty.
func Open(source []byte) (*Editor, error) {
	parsed, err := parse(source)
	if err != nil {
		return nil, err
	}
	return &Editor{
		text:     parsed,
		indexes:  map[string]map[string]map[string][]*yaml.Node{},
		comments: map[*yaml.Node][]string{},
		unbroken: map[*yaml.Node]bool{},
	}, nil
}

// HasSection reports whether the file has a top-level key.
func (e *Editor) HasSection(section string) bool { return lookUp(e.root, section) != nil }

// Append adds an entry to the end of a top-level list, which it creates if need be. The comment may be "".
func (e *Editor) Append(section string, entry any, comment string) error {
	added, err := e.appendTo(e.root, section, entry, comment)
	if err != nil {
		return fmt.Errorf("cannot add to %s: %w", section, err)
	}
	for field, index := range e.indexes[section] {
		id := textOf(added, field)
		index[id] = append(index[id], added)
	}
	return nil
}

// SetSection adds a top-level key, or replaces its value.
func (e *Editor) SetSection(section string, value any) error {
	if err := e.set(e.root, section, value); err != nil {
		return fmt.Errorf("cannot set %s: %w", section, err)
	}
	delete(e.indexes, section)
	return nil
}

// RemoveSection removes a top-level key and its value. It does nothing if the file has no such key.
func (e *Editor) RemoveSection(section string) error {
	at := keyIndex(e.root, section)
	if at < 0 {
		if e.HasSection(section) {
			return fmt.Errorf("cannot remove %s: %w", section, errMerged)
		}
		return nil
	}
	if err := e.checkRemovable(e.root.Content[at+1]); err != nil {
		return fmt.Errorf("cannot remove %s: %w", section, err)
	}
	e.touch(e.root)
	e.root.Content = slices.Delete(e.root.Content, at, at+2)
	delete(e.indexes, section)
	return nil
}

// Set gives a field of an entry a value, in place of any that it has.
func (e *Editor) Set(entry Entry, field string, value any) error {
	node, err := e.findOwn(entry)
	if err == nil {
		err = e.set(node, field, value)
	}
	if err != nil {
		return fmt.Errorf("cannot set %s of %s: %w", field, entry, err)
	}
	delete(e.indexes[entry.section], field)
	return nil
}

// AppendTo adds an item to the end of a list in an entry, such as a role's scopes. It creates the list if need be. The
// comment may be "".
func (e *Editor) AppendTo(entry Entry, field string, item any, comment string) error {
	node, err := e.findOwn(entry)
	if err == nil {
		_, err = e.appendTo(node, field, item, comment)
	}
	if err != nil {
		return fmt.Errorf("cannot add to %s of %s: %w", field, entry, err)
	}
	return nil
}

// SetInItem sets some fields of a mapping that is an item of a list in an entry, such as one of a role's conditions.
// The fields are those that the value has in JSON.
func (e *Editor) SetInItem(entry Entry, field string, index int, fields any) error {
	if err := e.setInItem(entry, field, index, fields); err != nil {
		return fmt.Errorf("cannot change %s of %s: %w", field, entry, err)
	}
	return nil
}

func (e *Editor) setInItem(entry Entry, field string, index int, fields any) error {
	node, err := e.findOwn(entry)
	if err != nil {
		return err
	}
	list, err := e.ownValue(node, field)
	if err != nil {
		return err
	}
	if list == nil || list.Kind != yaml.SequenceNode || index >= len(list.Content) {
		return ErrNotFound
	}
	item := list.Content[index]
	values, err := nodeOf(fields)
	if err := cmp.Or(err, e.checkUnshared(item), e.checkRemovable(item)); err != nil {
		return err
	}
	if item.Kind != yaml.MappingNode || values.Kind != yaml.MappingNode {
		return errors.New("it is not a mapping")
	}
	for pair := range slices.Chunk(values.Content, 2) {
		if err := e.setNode(item, pair[0].Value, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// Remove removes an entry. A section that loses its last entry becomes an empty list.
func (e *Editor) Remove(entry Entry) error {
	if err := e.remove(entry); err != nil {
		return fmt.Errorf("cannot remove %s: %w", entry, err)
	}
	return nil
}

func (e *Editor) remove(entry Entry) error {
	node, err := e.find(entry)
	if err != nil {
		return err
	}
	list, err := e.ownValue(e.root, entry.section)
	if err != nil {
		return err
	}
	if err := e.checkRemovable(node); err != nil {
		return err
	}
	isNode := func(other *yaml.Node) bool { return other == node }
	e.touch(list)
	list.Content = slices.DeleteFunc(list.Content, isNode)
	for field, index := range e.indexes[entry.section] {
		id := textOf(node, field)
		index[id] = slices.DeleteFunc(index[id], isNode)
	}
	return nil
}

// Bytes returns the edited file, in the encoding and with the line ends that it had. It returns an error, and never a
// damaged file, if the result would not mean exactly what the edits asked for.
func (e *Editor) Bytes() ([]byte, error) {
	s := &splicer{Editor: e, above: map[int][]string{}}
	edited, err := e.encode(s.apply())
	if err != nil {
		return nil, err
	}
	if again, err := parse(edited); err != nil || !equal(again.root, e.root) {
		return nil, errors.New("the file is laid out in a way that cannot be edited safely; make the change by hand")
	}
	return edited, nil
}

func (e *Editor) set(mapping *yaml.Node, field string, value any) error {
	node, err := nodeOf(value)
	if err != nil {
		return err
	}
	return e.setNode(mapping, field, node)
}

func (e *Editor) setNode(mapping *yaml.Node, field string, value *yaml.Node) error {
	at := keyIndex(mapping, field)
	if at < 0 {
		e.touch(mapping)
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: field}, value)
		return nil
	}
	if equal(mapping.Content[at+1], value) {
		return nil
	}
	if err := e.checkRemovable(mapping.Content[at+1]); err != nil {
		return err
	}
	e.touch(mapping)
	mapping.Content[at+1] = value
	return nil
}

// appendTo adds an item to the list under a mapping's key, and returns the item's node.
func (e *Editor) appendTo(mapping *yaml.Node, field string, item any, comment string) (*yaml.Node, error) {
	node, err := nodeOf(item)
	if err != nil {
		return nil, err
	}
	list, err := e.ownValue(mapping, field)
	switch {
	case err != nil:
		return nil, err
	case list == nil || list.ShortTag() == "!!null" || e.isBareBrackets(list):
		list = &yaml.Node{Kind: yaml.SequenceNode}
		e.touch(mapping)
		if at := keyIndex(mapping, field); at >= 0 {
			mapping.Content[at+1] = list
		} else if err := e.setNode(mapping, field, list); err != nil {
			return nil, err
		}
	case list.Kind != yaml.SequenceNode:
		return nil, errors.New("it is not a list")
	}
	e.touch(list)
	list.Content = append(list.Content, node)
	e.addComment(node, comment)
	return node, nil
}

// isBareBrackets reports whether a list is written as [], which is replaced so that its items can have their own lines.
func (e *Editor) isBareBrackets(list *yaml.Node) bool {
	return e.isWritten(list) && len(list.Content) == 0 && e.source[e.starts[list]:e.end(list)] == "[]"
}

// equal reports whether two nodes have the same structure and values.
func equal(a, b *yaml.Node) bool {
	if a.Kind != b.Kind {
		return false
	}
	if a.Kind == yaml.ScalarNode {
		return a.Anchor == b.Anchor && scalarText(a) == scalarText(b) && scalarType(a) == scalarType(b)
	}
	return a.Anchor == b.Anchor && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}

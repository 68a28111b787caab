package yamledit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// notInAnchor matches the characters that some YAML parsers refuse in an anchor's name.
var notInAnchor = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// AppendLike adds an entry that has the given fields, and takes all others from a base with <<. The base must have been
// added by this editor, to a file that was empty. It gets an anchor that is named after its id, and can no longer be
// changed or removed. The new entry takes one line unless it has a list or a mapping and is long.
func (e *Editor) AppendLike(base Entry, fields Fields) error {
	shared, err := e.find(base)
	if err == nil && e.isWritten(e.root) {
		err = errors.New("the file is not new")
	}
	if err != nil {
		return fmt.Errorf("cannot add an entry like %s: %w", base, err)
	}
	if err := e.Append(base.section, fields, ""); err != nil {
		return err
	}
	if shared.Anchor == "" {
		shared.Anchor = e.unusedAnchor(notInAnchor.ReplaceAllString(base.ids[0].value, "-"))
	}
	entries := lookUp(e.root, base.section).Content
	added := entries[len(entries)-1]
	e.unbroken[added] = isFlat(added)
	alias := &yaml.Node{Kind: yaml.AliasNode, Value: shared.Anchor, Alias: shared}
	added.Content = slices.Insert(added.Content, 0, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, alias)
	e.aliases[shared] = alias
	return nil
}

// unusedAnchor returns a name, with a number after it if an alias already has that name.
func (e *Editor) unusedAnchor(name string) string {
	taken := map[string]bool{"": true}
	for node := range e.aliases {
		taken[node.Anchor] = true
	}
	unused := name
	for number := 2; taken[unused]; number++ {
		unused = fmt.Sprintf("%s-%d", name, number)
	}
	return unused
}

package yamledit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Sign makes every comment that the editor writes start with a name, as in "# suggest: 412 calls". Such a comment
// replaces those with the same name above the same line, so that running a tool again does not pile its comments up.
func (e *Editor) Sign(name string) { e.signature = escape(name) + ": " }

// RemoveComments removes all the comment lines that the file had with the name given to Sign.
func (e *Editor) RemoveComments() { e.removesSigned = true }

// CommentOnFile writes a comment at the top of the file. Like every comment, it may have several lines, and is left out
// of a JSON file.
func (e *Editor) CommentOnFile(comment string) { e.addComment(e.root, comment) }

// CommentOnSection writes a comment above a top-level key.
func (e *Editor) CommentOnSection(section, comment string) error {
	at := keyIndex(e.root, section)
	if at < 0 {
		return fmt.Errorf("cannot comment on %s: %w", section, ErrNotFound)
	}
	e.addComment(e.root.Content[at], comment)
	return nil
}

// Comment writes a comment above the line on which an entry starts.
func (e *Editor) Comment(entry Entry, comment string) error {
	node, err := e.find(entry)
	if err != nil {
		return fmt.Errorf("cannot comment on %s: %w", entry, err)
	}
	e.addComment(node, comment)
	return nil
}

// CommentOnItem writes a comment above the line that has an item of a list in an entry, such as one of a role's scopes.
// Other items may be on that line, so the comment should name the item. If the entry does not write the item itself, the
// comment goes above the entry.
func (e *Editor) CommentOnItem(entry Entry, field, item, comment string) error {
	node, err := e.find(entry)
	if err != nil {
		return fmt.Errorf("cannot comment on %s: %w", entry, err)
	}
	if at := keyIndex(node, field); node.Kind == yaml.MappingNode && at >= 0 {
		list := node.Content[at+1]
		found := slices.IndexFunc(list.Content, func(other *yaml.Node) bool { return other.Value == item })
		if list.Kind == yaml.SequenceNode && found >= 0 {
			node = list.Content[found]
		}
	}
	e.addComment(node, comment)
	return nil
}

func (e *Editor) addComment(node *yaml.Node, comment string) {
	if e.isJSON {
		return
	}
	for line := range strings.Lines(comment) {
		e.comments[node] = append(e.comments[node], escape(strings.TrimSuffix(line, "\n")))
	}
}

// commentLines returns comments as whole lines of the file.
func (e *Editor) commentLines(comments []string, indent string) string {
	var out strings.Builder
	for _, comment := range comments {
		out.WriteString(indent + strings.TrimRight("# "+e.signature+comment, " ") + "\n")
	}
	return out.String()
}

// commentsWithin returns the comments on a node and on everything in it.
func (e *Editor) commentsWithin(node *yaml.Node) []string {
	comments := slices.Clone(e.comments[node])
	for _, child := range node.Content {
		comments = append(comments, e.commentsWithin(child)...)
	}
	return comments
}

// isSigned reports whether the line that starts at an offset is a comment with the editor's signature.
func (e *Editor) isSigned(line int) bool {
	comment, found := strings.CutPrefix(strings.TrimSpace(e.source[line:e.lineEnd(line)]), "# ")
	return found && e.signature != "" && strings.HasPrefix(comment+" ", e.signature) && !e.isInScalar(line)
}

// escape writes as an escape sequence each character that could end a comment, or hide or reorder its text.
func escape(line string) string {
	var out strings.Builder
	for _, character := range line {
		if unicode.IsPrint(character) {
			out.WriteRune(character)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return out.String()
}

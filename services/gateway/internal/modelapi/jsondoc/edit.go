package jsondoc

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// editHeadroom is the extra capacity of an edited document, which lets the usual edits fit without a second allocation.
const editHeadroom = 256

// Edit sets one member of an object.
type Edit struct {
	Object *Node
	Name   string
	// Value is JSON text.
	Value string
}

// splice replaces a range of the document's bytes.
type splice struct {
	start, end int
	text       string
}

// Edited returns a copy of the node's whole document with the edits applied. A member that does not exist yet is added
// at the end of its object. No edit may lie inside a value that another replaces.
func (n *Node) Edited(edits []Edit) []byte {
	text := n.doc.text
	result := make([]byte, 0, len(text)+editHeadroom)
	copied := 0
	for _, s := range splicesFor(edits) {
		result = append(result, text[copied:s.start]...)
		result = append(result, s.text...)
		copied = s.end
	}
	return append(result, text[copied:]...)
}

// splicesFor returns a splice for each edit, in document order.
func splicesFor(edits []Edit) []splice {
	splices := make([]splice, len(edits))
	extended := map[*Node]bool{}
	for i, edit := range edits {
		if member := edit.Object.Get(edit.Name); member != nil {
			splices[i] = splice{member.start, member.end, edit.Value}
			continue
		}
		text := Quote(edit.Name) + ":" + edit.Value
		if len(edit.Object.children) > 0 || extended[edit.Object] {
			text = "," + text
		}
		closingBrace := edit.Object.end - 1
		splices[i] = splice{closingBrace, closingBrace, text}
		extended[edit.Object] = true
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	return splices
}

// Quote returns text as a JSON string, with invalid Unicode replaced.
func Quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // The error only reports the replacement.
	return string(quoted)
}

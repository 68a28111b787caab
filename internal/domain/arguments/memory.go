package arguments

import "bytes"

// What the parts of JSON take once they are parsed into maps and slices, in bytes. A map's first member brings room for eight.
const objectMemory, memberMemory, elementMemory = 200, 200, 64

// copies is how often a call's arguments are in memory at once: as sent, decoded, canonical, and sealed for the payload store.
const copies = 8

// Shape counts the parts of JSON text. A member of an object is also counted as an element, except for the first.
type Shape struct{ Objects, Members, Elements int }

// ShapeOf takes no memory, and so can run before text is parsed. For malformed text, it counts at least the part that a parser accepts.
func ShapeOf(text []byte) (shape Shape) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{':
			shape.Objects++
		case ':':
			shape.Members++
		case '[', ',':
			shape.Elements++
		case '"':
			i = closingQuote(text, i)
		}
	}
	return shape
}

// closingQuote returns the length of the text for a string that does not end.
func closingQuote(text []byte, at int) int {
	for {
		next := bytes.IndexByte(text[at+1:], '"')
		if next < 0 {
			return len(text)
		}
		at += 1 + next
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// Memory estimates, from above, the bytes that JSON text takes while it is parsed and judged. For many small values, that is up to a hundred times its size.
func Memory(text []byte) int {
	shape := ShapeOf(text)
	return copies*len(text) + objectMemory*shape.Objects + memberMemory*shape.Members + elementMemory*shape.Elements
}

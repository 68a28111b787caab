package arguments

import "bytes"

// The memory, in bytes, that each part of JSON takes once it is parsed into maps and slices. A member counts for so much
// because Go allocates room for eight as soon as a map has one.
const (
	objectMemory  = 200
	memberMemory  = 200
	elementMemory = 64
)

// copies is an upper bound on how many copies of a call's arguments are in memory at once, in all their forms: as sent,
// decoded, canonical, and encrypted for the payload store.
const copies = 8

// Shape counts the parts of a JSON text. Elements counts every "[" and ",", so it also includes each member of an
// object after the first.
type Shape struct{ Objects, Members, Elements int }

// ShapeOf counts the parts of a JSON text without allocating, so it is safe to call before the text is parsed. For
// malformed text, it counts at least the part that a parser would accept.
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

// closingQuote returns the index of the quote that ends the string which opens at the given index, or len(text) if the
// string does not end.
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

// Memory returns an upper estimate of the bytes that a JSON text needs while it is parsed and its call is decided. For
// a text with many small values, that is up to a hundred times its size.
func Memory(text []byte) int {
	shape := ShapeOf(text)
	return copies*len(text) + objectMemory*shape.Objects + memberMemory*shape.Members + elementMemory*shape.Elements
}

package snapshot

import (
	"bufio"
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

const (
	// A text that was among the last textSlots is written as its slot, and is read back as the same string.
	textSlots   = 1 << 14
	longestKept = 256
	// maxDepth is where a chain of pointers is left for later, so that a long list needs no long stack.
	maxDepth = 64
)

// coder writes values or reads them. Each step is given where a value is, and does either, so the two cannot differ.
// Its first error stays, and all that is read after that is zero.
type coder struct {
	in  *bufio.Reader // nil while writing
	err error
	// What has been written is image, and then out.
	image Image
	out   []byte

	texts [textSlots]string

	// Each pointer and map has a number, from 1, by which it is found again.
	numbers map[reference]uint64
	objects []unsafe.Pointer
	depth   int
	later   []reference
}

type reference struct {
	at unsafe.Pointer
	as *plan
}

// makeRoom spares the copying that one growing buffer would need.
func (c *coder) makeRoom(size int) {
	if cap(c.out)-len(c.out) < size {
		c.cut()
		c.out = make([]byte, 0, max(size, bufferBytes))
	}
}

func (c *coder) cut() { c.image, c.out = append(c.image, c.out), c.out[len(c.out):] }

func (c *coder) number(value uint64) uint64 {
	if c.in == nil {
		c.makeRoom(binary.MaxVarintLen64)
		c.out = binary.AppendUvarint(c.out, value)
		return value
	}
	if c.err == nil {
		value, c.err = binary.ReadUvarint(c.in)
	}
	if c.err != nil {
		return 0
	}
	return value
}

func (c *coder) bytes(data []byte) {
	if c.in == nil {
		c.makeRoom(len(data))
		c.out = append(c.out, data...)
	} else if c.err == nil {
		_, c.err = io.ReadFull(c.in, data)
	}
}

// text is written as 0 if it is empty, as twice its slot plus one, or as twice its length, its slot and its bytes.
func (c *coder) text(text *string) {
	var head, slot uint64
	if c.in == nil && *text != "" {
		if head, slot = 2*uint64(len(*text)), xxhash.Sum64String(*text)%textSlots; c.texts[slot] == *text {
			head = 2*slot + 1
		}
	}
	switch head = c.number(head); {
	case head == 0:
		c.setText(text, "")
	case head%2 == 1:
		c.setText(text, c.texts[head/2])
	default:
		if slot = c.number(slot); c.in == nil {
			c.makeRoom(len(*text))
			c.out = append(c.out, *text...)
		} else {
			read := make([]byte, head/2)
			c.bytes(read)
			*text = unsafe.String(&read[0], len(read))
		}
		if len(*text) <= longestKept {
			c.texts[slot] = *text
		}
	}
}

// setText leaves alone a value that is being written, which others may be reading.
func (c *coder) setText(text *string, to string) {
	if c.in != nil {
		*text = to
	}
}

// shared codes a pointer or a map, and reports whether it is new, so that its content must follow.
func (c *coder) shared(at *unsafe.Pointer, as *plan) (isNew bool) {
	var number uint64
	if c.in != nil {
		if number = c.number(0); number > uint64(len(c.objects)) {
			return true
		}
		if *at = nil; number > 0 {
			*at = c.objects[number-1]
		}
		return false
	}
	if *at != nil {
		if number = c.numbers[reference{*at, as}]; number == 0 {
			number, isNew = uint64(len(c.numbers)+1), true
			c.numbers[reference{*at, as}] = number
		}
	}
	c.number(number)
	return isNew
}

// follow codes what a pointer leads to, now or once the stack is short again.
func (c *coder) follow(target reference) {
	if c.depth >= maxDepth {
		c.later = append(c.later, target)
		return
	}
	c.depth++
	target.as.code(c, target.at)
	c.depth--
}

func (c *coder) whole(root reference) {
	for c.later = append(c.later, root); len(c.later) > 0; {
		next := c.later[0]
		c.later = c.later[1:]
		c.follow(next)
	}
}

package snapshot

import (
	"bufio"
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

const (
	// textSlots is the size of the cache of recent strings. A string in the cache is written as its slot number, and
	// shares its memory again when it is read.
	textSlots = 1 << 14
	// maxCachedText is the length of the longest string that is cached.
	maxCachedText = 256
	// maxDepth limits the recursion through pointers. Deeper targets are queued, so that a long list needs no deep
	// stack.
	maxDepth = 64
)

// coder writes or reads values. Each method takes a value's address and does both jobs, so the two formats cannot
// differ. After the first error, everything reads as zero.
type coder struct {
	in  *bufio.Reader // nil while writing
	err error
	// The output so far is image followed by out.
	image Image
	out   []byte

	texts [textSlots]string

	// Each pointer and map is numbered from 1, so that a second reference to it is written as that number.
	numbers map[reference]uint64
	objects []unsafe.Pointer
	depth   int
	later   []reference
}

type reference struct {
	at unsafe.Pointer
	as *plan
}

// makeRoom starts a new buffer if this one is too full. One growing buffer would be copied many times.
func (c *coder) makeRoom(size int) {
	if cap(c.out)-len(c.out) < size {
		c.cut()
		c.out = make([]byte, 0, max(size, bufferBytes))
	}
}

// cut moves the buffered output to the image.
func (c *coder) cut() {
	c.image = append(c.image, c.out)
	c.out = c.out[len(c.out):]
}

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

// text codes a string. It starts with a number: 0 for the empty string, twice its slot plus one for a cached string, or
// twice its length for a new one, whose slot and bytes follow.
func (c *coder) text(text *string) {
	var head, slot uint64
	if c.in == nil && *text != "" {
		head = 2 * uint64(len(*text))
		slot = xxhash.Sum64String(*text) % textSlots
		if c.texts[slot] == *text {
			head = 2*slot + 1
		}
	}
	head = c.number(head)
	switch {
	case head == 0:
		c.setText(text, "")
	case head%2 == 1:
		c.setText(text, c.texts[head/2])
	default:
		slot = c.number(slot)
		if c.in == nil {
			c.makeRoom(len(*text))
			c.out = append(c.out, *text...)
		} else {
			read := make([]byte, head/2)
			c.bytes(read)
			*text = unsafe.String(&read[0], len(read))
		}
		if len(*text) <= maxCachedText {
			c.texts[slot] = *text
		}
	}
}

// setText assigns only while reading. While writing, other goroutines may be reading the value.
func (c *coder) setText(text *string, to string) {
	if c.in != nil {
		*text = to
	}
}

// shared codes a pointer or a map, and reports whether it is new, so that its content must follow.
func (c *coder) shared(at *unsafe.Pointer, as *plan) (isNew bool) {
	var number uint64
	if c.in != nil {
		number = c.number(0)
		if number > uint64(len(c.objects)) {
			return true
		}
		*at = nil
		if number > 0 {
			*at = c.objects[number-1]
		}
		return false
	}
	if *at != nil {
		number = c.numbers[reference{*at, as}]
		if number == 0 {
			number, isNew = uint64(len(c.numbers)+1), true
			c.numbers[reference{*at, as}] = number
		}
	}
	c.number(number)
	return isNew
}

// follow codes a pointer's target, or queues it if the recursion is too deep.
func (c *coder) follow(target reference) {
	if c.depth >= maxDepth {
		c.later = append(c.later, target)
		return
	}
	c.depth++
	target.as.code(c, target.at)
	c.depth--
}

// graph codes everything that can be reached from a root.
func (c *coder) graph(root reference) {
	c.later = append(c.later, root)
	for len(c.later) > 0 {
		next := c.later[0]
		c.later = c.later[1:]
		c.follow(next)
	}
}

package events

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// tree computes an RFC 6962 Merkle root in logarithmic memory, by keeping only the roots of its complete subtrees.
type tree struct {
	size uint64
	// peaks has the roots of the complete subtrees, largest first. There is one for each bit that is set in size.
	peaks []Hash
}

// add appends a leaf, and merges subtrees of equal size as a binary counter carries.
func (t *tree) add(leaf Hash) {
	for full := t.size; full%2 == 1; full /= 2 {
		last := len(t.peaks) - 1
		leaf = tlog.NodeHash(t.peaks[last], leaf)
		t.peaks = t.peaks[:last]
	}
	t.peaks = append(t.peaks, leaf)
	t.size++
}

// with returns a copy of the tree that has these leaves as well.
func (t *tree) with(leaves []Hash) *tree {
	grown := &tree{size: t.size, peaks: slices.Clone(t.peaks)}
	for _, leaf := range leaves {
		grown.add(leaf)
	}
	return grown
}

func (t *tree) root() Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.peaks[len(t.peaks)-1]
	for _, peak := range slices.Backward(t.peaks[:len(t.peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}

package events

import (
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A tile is tileSize consecutive commits, which form a complete subtree of height tileLevel in the log's Merkle tree.
const (
	tileLevel = 6
	tileSize  = 1 << tileLevel
)

// Tiles builds inclusion proofs for commits, with little memory. It divides the log into tiles of 64 commits, and keeps
// one hash for each. Proving a commit then needs the hashes of only its own tile and the last one to be read again. The
// zero value is an empty log.
type Tiles struct {
	// roots has the root of each complete tile, and partial is the tile that is being filled.
	roots   []Hash
	partial tree
}

// Add appends the log's next commit.
func (t *Tiles) Add(commit *Commit) {
	t.partial.add(tlog.RecordHash(commit.Hash[:]))
	if t.partial.size == tileSize {
		t.roots = append(t.roots, t.partial.root())
		t.partial = tree{}
	}
}

// Prover returns a function that proves commits against the checkpoint of the first size commits. read must return the
// hashes of the commits at positions first to last, inclusive.
//
// The function may be used while more commits are added, but only by one goroutine at a time.
func (t *Tiles) Prover(size uint64, read func(first, last uint64) ([]Hash, error)) func(*Commit) (ProvenCommit, error) {
	roots := slices.Clip(t.roots)
	leaves := map[int64][]Hash{} // the leaves of each tile that has been read
	known := map[int64]Hash{}    // the roots of subtrees of at least one tile, by stored hash index
	hashes := subtrees(func(level int, n int64) (Hash, error) {
		if level >= tileLevel {
			index := tlog.StoredHashIndex(level, n)
			if _, done := known[index]; !done {
				known[index] = rootOf(roots, level-tileLevel, n)
			}
			return known[index], nil
		}
		tile := (n << level) / tileSize
		if leaves[tile] == nil {
			commits, err := read(uint64(tile)*tileSize+1, min(uint64(tile+1)*tileSize, size))
			if err != nil {
				return Hash{}, err
			}
			for _, hash := range commits {
				leaves[tile] = append(leaves[tile], tlog.RecordHash(hash[:]))
			}
		}
		firstInTile := (tile * tileSize) >> level
		return rootOf(leaves[tile], level, n-firstInTile), nil
	})
	return func(commit *Commit) (ProvenCommit, error) {
		proof, err := tlog.ProveRecord(int64(size), int64(commit.Position-1), hashes)
		return ProvenCommit{Position: commit.Position, Events: int64(len(commit.Stored)), Hash: commit.Hash, Proof: proof}, err
	}
}

// rootOf returns the root of the nth complete subtree of height level, in a tree whose leaves are hashes.
func rootOf(hashes []Hash, level int, n int64) Hash {
	var subtree tree
	for _, hash := range hashes[n<<level : (n+1)<<level] {
		subtree.add(hash)
	}
	return subtree.root()
}

// subtrees adapts a function that returns the root of a subtree to tlog.HashReader.
type subtrees func(level int, n int64) (Hash, error)

func (root subtrees) ReadHashes(indexes []int64) (hashes []Hash, err error) {
	hashes = make([]Hash, len(indexes))
	for i := 0; i < len(indexes) && err == nil; i++ {
		hashes[i], err = root(tlog.SplitStoredHashIndex(indexes[i]))
	}
	return hashes, err
}

package events

import (
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A tile is so many commits in a row.
const (
	tileLevel = 6
	tileSize  = 1 << tileLevel
)

// Tiles keeps one hash for each tile of a log, which is enough to prove any commit by reading its own tile again.
type Tiles struct {
	roots []Hash
	open  tree
}

// Add takes the log's next commit.
func (t *Tiles) Add(commit *Commit) {
	if t.open.add(tlog.RecordHash(commit.Hash[:])); t.open.size == tileSize {
		t.roots, t.open = append(t.roots, t.open.root()), tree{}
	}
}

// Prover proves commits against the checkpoint of the first size that were added. It can be used while more are added.
// read gives the hashes of the commits from one position to another.
func (t *Tiles) Prover(size uint64, read func(first, last uint64) ([]Hash, error)) func(*Commit) (ProvenCommit, error) {
	roots, leaves, known := slices.Clip(t.roots), map[int64][]Hash{}, map[int64]Hash{}
	hashes := subtrees(func(level int, n int64) (Hash, error) {
		if index := tlog.StoredHashIndex(level, n); level >= tileLevel {
			if _, done := known[index]; !done {
				known[index] = rootOf(roots, level-tileLevel, n)
			}
			return known[index], nil
		}
		tile := n << level / tileSize
		if leaves[tile] == nil {
			commits, err := read(uint64(tile)*tileSize+1, min(uint64(tile+1)*tileSize, size))
			if err != nil {
				return Hash{}, err
			}
			for _, hash := range commits {
				leaves[tile] = append(leaves[tile], tlog.RecordHash(hash[:]))
			}
		}
		return rootOf(leaves[tile], level, n-tile*tileSize>>level), nil
	})
	return func(commit *Commit) (ProvenCommit, error) {
		proof, err := tlog.ProveRecord(int64(size), int64(commit.Position-1), hashes)
		return ProvenCommit{Position: commit.Position, Events: int64(len(commit.Stored)), Hash: commit.Hash, Proof: proof}, err
	}
}

// rootOf returns the root of the nth complete subtree at a level above some hashes.
func rootOf(hashes []Hash, level int, n int64) Hash {
	var subtree tree
	for _, hash := range hashes[n<<level : (n+1)<<level] {
		subtree.add(hash)
	}
	return subtree.root()
}

// subtrees is a tlog.HashReader.
type subtrees func(level int, n int64) (Hash, error)

func (root subtrees) ReadHashes(indexes []int64) (hashes []Hash, err error) {
	hashes = make([]Hash, len(indexes))
	for i := 0; i < len(indexes) && err == nil; i++ {
		hashes[i], err = root(tlog.SplitStoredHashIndex(indexes[i]))
	}
	return hashes, err
}

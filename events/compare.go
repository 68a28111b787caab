package events

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/note"
)

// comparison holds a log against checkpoints that were kept outside it. It notes the log's roots as they pass,
// and judges at the end, when the log's key is known.
type comparison struct {
	claims []claim // by size
	passed int     // how many of them have the log's root
}

type claim struct {
	KeptCheckpoint
	Checkpoint
	rootInLog Hash
}

func newComparison(kept []KeptCheckpoint) (*comparison, error) {
	c := new(comparison)
	for _, one := range kept {
		checkpoint, err := ParseCheckpoint(one.Note)
		if err != nil {
			return nil, fmt.Errorf("the note at %s is not a checkpoint", one.Place)
		}
		c.claims = append(c.claims, claim{KeptCheckpoint: one, Checkpoint: checkpoint})
	}
	slices.SortStableFunc(c.claims, func(a, b claim) int { return cmp.Compare(a.Size, b.Size) })
	return c, nil
}

// observe must be called at each size of the log.
func (c *comparison) observe(log *Verifier) {
	for ; c.passed < len(c.claims) && c.claims[c.passed].Size == log.Size(); c.passed++ {
		c.claims[c.passed].rootInLog = log.Checkpoint().Root
	}
}

// isSignedByLog reports whether a claim is signed by the log's key, or by an earlier one that still had the log at that size.
// If the log does not name a key that was lost, it takes a claim of that time whose root is the log's.
func (c *claim) isSignedByLog(log *Verifier, verifierKey string) bool {
	signedBy := func(public string) bool {
		key, err := note.NewVerifier(public)
		if err == nil {
			_, err = OpenCheckpoint(c.Note, key)
		}
		return err == nil
	}
	for i, handover := range log.handovers {
		if c.Size < log.handedOverAt[i] && (signedBy(handover.EarlierKey) || (handover.EarlierKey == "" && c.Root == c.rootInLog)) {
			return true
		}
	}
	return signedBy(verifierKey)
}

// judge blames the log only for checkpoints that its own keys have signed.
func (c *comparison) judge(log *Verifier, verifierKey string) error {
	size := log.Size()
	for _, claim := range c.claims {
		if !claim.isSignedByLog(log, verifierKey) {
			return fmt.Errorf("the checkpoint at %s is not signed by this log's key: it was altered, or one of the two is another Remit's", claim.Place)
		}
	}
	var agreed uint64
	for _, claim := range c.claims {
		switch {
		case claim.Size > size:
			newest := c.claims[len(c.claims)-1]
			return damagef(size+1, "its tail was cut: it has %d commits, and the checkpoint at %s was signed for %d", size, newest.Place, newest.Size)
		case claim.Root != claim.rootInLog:
			return damagef(min(agreed+1, claim.Size), "it was rewritten between there and position %d: its root is not the one that the checkpoint at %s was signed for", claim.Size, claim.Place)
		}
		agreed = claim.Size
	}
	return nil
}

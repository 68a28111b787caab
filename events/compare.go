package events

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/note"
)

// comparison checks a log against checkpoints that were stored outside it. It records the log's root at each
// checkpoint's size while the log is read, and compares them at the end, when the log's key is known.
type comparison struct {
	checkpoints []externalCheckpoint // sorted by size
	observed    int                  // how many of them have rootInLog set
}

// externalCheckpoint is a checkpoint from outside the log, with the root that the log turned out to have at its size.
type externalCheckpoint struct {
	KeptCheckpoint
	Checkpoint
	rootInLog Hash
}

func newComparison(kept []KeptCheckpoint) (*comparison, error) {
	c := new(comparison)
	for _, saved := range kept {
		checkpoint, err := ParseCheckpoint(saved.Note)
		if err != nil {
			return nil, fmt.Errorf("the note at %s is not a checkpoint", saved.Place)
		}
		c.checkpoints = append(c.checkpoints, externalCheckpoint{KeptCheckpoint: saved, Checkpoint: checkpoint})
	}
	slices.SortStableFunc(c.checkpoints, func(a, b externalCheckpoint) int { return cmp.Compare(a.Size, b.Size) })
	return c, nil
}

// observe records the log's current root for the checkpoints of its current size. It must be called at every size.
func (c *comparison) observe(log *Verifier) {
	for ; c.observed < len(c.checkpoints) && c.checkpoints[c.observed].Size == log.Size(); c.observed++ {
		c.checkpoints[c.observed].rootInLog = log.Checkpoint().Root
	}
}

// isSignedByLog reports whether the checkpoint is signed by the log's current key, or by an earlier key that was still
// in use at the checkpoint's size. If an earlier key was lost and the log does not name it, a checkpoint from that
// period is accepted if its root matches the log's.
func (c *externalCheckpoint) isSignedByLog(log *Verifier, verifierKey string) bool {
	signedBy := func(public string) bool {
		key, err := note.NewVerifier(public)
		if err == nil {
			_, err = OpenCheckpoint(c.Note, key)
		}
		return err == nil
	}
	for i, handover := range log.handovers {
		if c.Size >= log.handedOverAt[i] {
			continue
		}
		keyWasLost := handover.EarlierKey == ""
		if signedBy(handover.EarlierKey) || (keyWasLost && c.Root == c.rootInLog) {
			return true
		}
	}
	return signedBy(verifierKey)
}

// check returns a *Damage if the log contradicts a checkpoint. It checks all signatures first, so that the log is
// reported as damaged only on the evidence of its own keys.
func (c *comparison) check(log *Verifier, verifierKey string) error {
	size := log.Size()
	for _, checkpoint := range c.checkpoints {
		if !checkpoint.isSignedByLog(log, verifierKey) {
			return fmt.Errorf(
				"the checkpoint at %s is not signed by this log's key: it was altered, or one of the two is another Remit's",
				checkpoint.Place)
		}
	}
	var agreed uint64
	for _, checkpoint := range c.checkpoints {
		switch {
		case checkpoint.Size > size:
			newest := c.checkpoints[len(c.checkpoints)-1]
			return damagef(size+1,
				"its tail was cut: it has %d commits, and the checkpoint at %s was signed for %d",
				size, newest.Place, newest.Size)
		case checkpoint.Root != checkpoint.rootInLog:
			return damagef(min(agreed+1, checkpoint.Size),
				"it was rewritten between there and position %d: its root is not the one that the checkpoint at %s was signed for",
				checkpoint.Size, checkpoint.Place)
		}
		agreed = checkpoint.Size
	}
	return nil
}

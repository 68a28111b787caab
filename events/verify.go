package events

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// Damage is the first place at which a log is not what was written.
type Damage struct {
	Position uint64
	Cause    string
	// Kind, if set, is an error that errors.Is finds.
	Kind error
}

func (d *Damage) Unwrap() error { return d.Kind }

func (d *Damage) Error() string {
	return fmt.Sprintf("the log fails at position %d: %s", d.Position, d.Cause)
}

func damagef(position uint64, format string, args ...any) error {
	return &Damage{Position: position, Cause: fmt.Sprintf(format, args...)}
}

// Chain checks that each writer's commits follow one another. It can be given every commit, or those of one writer.
type Chain struct {
	heads map[string]link
}

type link struct {
	position uint64
	hash     Hash
}

// Add takes the next commit, and returns a *Damage if it does not follow its writer's last.
func (c *Chain) Add(commit *Commit) error {
	head := c.heads[commit.Subject]
	switch {
	case commit.Prev != head.hash && head.position == 0:
		return damagef(commit.Position, "it follows a commit of %s that is not there", commit.Subject)
	case commit.Prev != head.hash:
		return damagef(head.position, "it is not the commit that the one at position %d follows", commit.Position)
	case commit.ReadTo >= commit.Position:
		return damagef(commit.Position, "it comes before position %d, which its writer had read", commit.ReadTo)
	}
	if c.heads == nil {
		c.heads = map[string]link{}
	}
	c.heads[commit.Subject] = link{commit.Position, commit.Hash}
	return nil
}

// Verifier checks a whole log, commit by commit: that none is missing, each follows its writer's last,
// and every checkpoint matches. It keeps one hash for each commit since the last checkpoint.
// It checks no signature: its user does that for the last checkpoint, which covers all before it.
type Verifier struct {
	chain    Chain
	signed   *tree
	unsigned []Hash
	// handovers has each change of key, and handedOverAt its position.
	handovers    Handovers
	handedOverAt []uint64
}

// NewVerifier starts before a log's first commit.
func NewVerifier() *Verifier { return &Verifier{signed: new(tree)} }

// Size is how many commits have been added.
func (v *Verifier) Size() uint64 { return v.signed.size + uint64(len(v.unsigned)) }

// Checkpoint returns the checkpoint of all that has been added.
func (v *Verifier) Checkpoint() Checkpoint {
	return Checkpoint{Size: v.Size(), Root: v.signed.with(v.unsigned).root()}
}

// Handovers returns the changes of key in all that has been added. The result must not be changed.
func (v *Verifier) Handovers() Handovers { return v.handovers }

// Add takes the next commit, and returns a *Damage if the log is not intact.
func (v *Verifier) Add(commit *Commit) error {
	if next := v.Size() + 1; commit.Position != next {
		return damagef(next, "that commit is missing or out of order; the one from position %d stands there", commit.Position)
	}
	if err := v.chain.Add(commit); err != nil {
		return err
	}
	if commit.Subject == Audit.Subject() {
		if err := v.checkCheckpointsIn(commit); err != nil {
			return err
		}
	}
	v.unsigned = append(v.unsigned, tlog.RecordHash(commit.Hash[:]))
	return nil
}

func (v *Verifier) checkCheckpointsIn(commit *Commit) error {
	decoded, err := commit.Events()
	if err != nil {
		return damagef(commit.Position, "%v", err)
	}
	for _, event := range decoded {
		var signed string
		switch data := event.Data.(type) {
		case *CheckpointSigned:
			signed = data.Note
		case *CheckpointKeyReplaced:
			v.handovers, v.handedOverAt = append(v.handovers, *data), append(v.handedOverAt, commit.Position)
			if signed = data.Note; signed == "" {
				continue
			}
		default:
			continue
		}
		checkpoint, err := ParseCheckpoint(signed)
		if err != nil {
			return damagef(commit.Position, "%v", err)
		}
		if err := v.Check(checkpoint); err != nil {
			return err
		}
	}
	return nil
}

// Check compares a checkpoint with the commits added so far. Checkpoints must come in order.
func (v *Verifier) Check(checkpoint Checkpoint) error {
	switch next := v.Size() + 1; {
	case checkpoint.Size > v.Size():
		return damagef(next, "that commit is missing; a checkpoint was signed for %d", checkpoint.Size)
	case checkpoint.Size < v.signed.size:
		return damagef(next, "its checkpoint is older than the one before")
	}
	covered := checkpoint.Size - v.signed.size
	grown := v.signed.with(v.unsigned[:covered])
	if grown.root() != checkpoint.Root {
		return damagef(v.signed.size+1, "the commits from there to position %d are not the ones that were signed", checkpoint.Size)
	}
	v.signed, v.unsigned = grown, v.unsigned[covered:]
	return nil
}

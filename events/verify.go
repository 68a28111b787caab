package events

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// Damage is the error for a log that fails verification.
type Damage struct {
	// Position is the first position at which the log may differ from what was written.
	Position uint64
	// Cause describes the failure.
	Cause string
	// Kind is an optional error for [errors.Is] to match, such as [ErrOtherKey].
	Kind error
}

// Unwrap returns Kind.
func (d *Damage) Unwrap() error { return d.Kind }

// Error returns the position and the cause.
func (d *Damage) Error() string {
	return fmt.Sprintf("the log fails at position %d: %s", d.Position, d.Cause)
}

func damagef(position uint64, format string, args ...any) error {
	return &Damage{Position: position, Cause: fmt.Sprintf(format, args...)}
}

// Chain checks that each commit names the hash of its writer's previous commit. It can be given all commits, or only
// those of one writer. The zero value is ready to use.
type Chain struct {
	// heads has the last commit of each writer, by subject.
	heads map[string]link
}

type link struct {
	position uint64
	hash     Hash
}

// Add checks the next commit. It returns a [*Damage] if the commit does not follow its writer's previous one, or if its
// writer claims to have read a later position.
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

// Verifier checks an entire log, one commit at a time: that no commit is missing, that each follows its writer's
// previous one, and that every checkpoint matches. It keeps one hash in memory for each commit since the last
// checkpoint.
//
// A Verifier checks no signatures. The caller must verify that of the last checkpoint, which covers everything before
// it. [VerifyExport] does all of this for an export.
type Verifier struct {
	chain Chain
	// signed is the tree up to the last checkpoint, and unsigned has the leaves after it.
	signed   *tree
	unsigned []Hash
	// handovers has each change of key, and handedOverAt its position.
	handovers    Handovers
	handedOverAt []uint64
}

// NewVerifier returns a verifier that expects a log's first commit.
func NewVerifier() *Verifier { return &Verifier{signed: new(tree)} }

// Size returns the number of commits that have been added.
func (v *Verifier) Size() uint64 { return v.signed.size + uint64(len(v.unsigned)) }

// Checkpoint returns the unsigned checkpoint of all the commits that have been added.
func (v *Verifier) Checkpoint() Checkpoint {
	return Checkpoint{Size: v.Size(), Root: v.signed.with(v.unsigned).root()}
}

// Handovers returns the replacements of the log's key in the commits that have been added. The result must not be
// modified.
func (v *Verifier) Handovers() Handovers { return v.handovers }

// Add checks the next commit, and returns a [*Damage] if the log is not intact.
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

// checkCheckpointsIn checks the checkpoints in one of the audit service's commits, and records its handovers.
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
			v.handovers = append(v.handovers, *data)
			v.handedOverAt = append(v.handedOverAt, commit.Position)
			signed = data.Note
			if signed == "" { // The earlier key was lost.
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

// Check compares a checkpoint with the commits that have been added, and returns a [*Damage] if they differ.
// Checkpoints must be checked in order of size.
func (v *Verifier) Check(checkpoint Checkpoint) error {
	next := v.Size() + 1
	switch {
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
	v.signed = grown
	v.unsigned = v.unsigned[covered:]
	return nil
}

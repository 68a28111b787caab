package events

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// EvidenceFormat is the value of Format in the evidence files that this package writes and reads.
const EvidenceFormat = "remit evidence 1"

// Evidence is a self-contained file of one run's events, each with a proof that it is in the log. It also has the
// creation of each key in the chain of a sub-agent's call. It holds only hashes of all other events, so it can be given to
// an outside party, who can verify it offline.
type Evidence struct {
	Format string        `json:"format"`
	Tenant string        `json:"tenant"`
	RunID  string        `json:"run_id"`
	Events []ProvenEvent `json:"events"`
	// Commits proves the commits that contain the events, in log order.
	Commits []ProvenCommit `json:"commits"`
	// Checkpoint is a signed checkpoint of the log.
	Checkpoint string `json:"checkpoint"`
	// Manifest is a signed note which states that these are all of the run's events up to the checkpoint, so that none
	// can be removed unnoticed.
	Manifest string `json:"manifest"`
	// VerifierKey is the public key that the file claims to be signed with.
	VerifierKey string `json:"verifier_key"`
	// Handovers links the log's earlier keys to VerifierKey, for a reader who trusts one of the earlier keys.
	Handovers Handovers `json:"handovers,omitempty"`
}

// ProvenEvent is a stored event with its RFC 6962 inclusion proof, which leads to the hash of its commit.
type ProvenEvent struct {
	// Position is the position of the event's commit in the log.
	Position uint64 `json:"position"`
	// Ordinal is the event's index in its commit, from 0.
	Ordinal int64          `json:"ordinal"`
	Event   jsontext.Value `json:"event"`
	Proof   []Hash         `json:"proof"`
}

// ProvenCommit is a commit's hash with its RFC 6962 inclusion proof, which leads to the root of the checkpoint.
type ProvenCommit struct {
	Position uint64 `json:"position"`
	// Events is the total number of events in the commit.
	Events int64  `json:"events"`
	Hash   Hash   `json:"hash"`
	Proof  []Hash `json:"proof"`
}

// Prove returns the event at an index of the commit, with the proof that the commit contains it.
func (c *Commit) Prove(ordinal int) (ProvenEvent, error) {
	metadata, err := json.Marshal(c.Header)
	if err != nil || ordinal >= len(c.Stored) {
		return ProvenEvent{}, fmt.Errorf("the commit at position %d has no event %d", c.Position, ordinal)
	}
	leaves := []Hash{tlog.RecordHash(metadata)}
	for _, stored := range c.Stored {
		leaves = append(leaves, tlog.RecordHash(stored))
	}
	hashes := subtrees(func(level int, n int64) (Hash, error) { return rootOf(leaves, level, n), nil })
	proof, err := tlog.ProveRecord(int64(len(leaves)), int64(ordinal+1), hashes) // Leaf 0 is the header.
	return ProvenEvent{Position: c.Position, Ordinal: int64(ordinal), Event: c.Stored[ordinal], Proof: proof}, err
}

// manifest returns the text that Manifest signs. It cannot be mistaken for a checkpoint, because its second line is not
// a number.
func (e *Evidence) manifest(checkpoint Checkpoint) string {
	content := sha256.New()
	for _, proven := range e.Events {
		fmt.Fprintf(content, "%d %d\n", proven.Position, proven.Ordinal)
	}
	for _, commit := range e.Commits {
		fmt.Fprintf(content, "%d %d\n", commit.Position, commit.Events)
	}
	return fmt.Sprintf("%s\ntenant %q\nrun %q\n%d events, listed in %x\nlog %d %s\n",
		EvidenceFormat, e.Tenant, e.RunID, len(e.Events), content.Sum(nil), checkpoint.Size, checkpoint.Root)
}

// Sign sets Format and Manifest. Call it after the run, its events, its commits and the checkpoint have been set.
func (e *Evidence) Sign(signer note.Signer) error {
	checkpoint, err := ParseCheckpoint(e.Checkpoint)
	if err != nil {
		return err
	}
	signed, err := note.Sign(&note.Note{Text: e.manifest(checkpoint)}, signer)
	e.Format = EvidenceFormat
	e.Manifest = string(signed)
	return err
}

// Verify checks every signature, proof and chain of delegations, and returns the run's events. The file must be signed by
// trustedKey, or by a key to which trustedKey handed over the log. Otherwise the error wraps [ErrOtherKey].
//
// If trustedKey is empty, Verify uses the key in the file. That shows only that the file is consistent, so the caller
// must then decide whether to trust VerifierKey.
func (e *Evidence) Verify(trustedKey string) ([]Event, error) {
	key, err := note.NewVerifier(e.VerifierKey)
	switch {
	case e.Format != EvidenceFormat || err != nil:
		return nil, errors.New("it is not a run's evidence, in a format that this version of Remit reads")
	case trustedKey != "" && !e.Handovers.Leads(trustedKey, e.VerifierKey):
		return nil, fmt.Errorf("%w, so it is a forgery or from another Remit", ErrOtherKey)
	}
	checkpoint, err := OpenCheckpoint(e.Checkpoint, key)
	if err != nil {
		return nil, err
	}
	if text, signed := openNote(e.Manifest, key); !signed || text != e.manifest(checkpoint) {
		return nil, errors.New("its run, or its list of events, is not the one that was signed")
	}
	commits := map[uint64]ProvenCommit{}
	for _, commit := range e.Commits {
		leaf := tlog.RecordHash(commit.Hash[:])
		if tlog.CheckRecord(commit.Proof, int64(checkpoint.Size), checkpoint.Root, int64(commit.Position-1), leaf) != nil {
			return nil, fmt.Errorf("the commit at position %d is not the log's", commit.Position)
		}
		commits[commit.Position] = commit
	}
	decoded := make([]Event, len(e.Events))
	for i, proven := range e.Events {
		commit := commits[proven.Position]
		// The file may have been indented, and the hash is of the compact form. Leaf 0 of a commit is its header.
		stored := slices.Clone(proven.Event)
		if stored.Compact() != nil ||
			tlog.CheckRecord(proven.Proof, commit.Events+1, commit.Hash, proven.Ordinal+1, tlog.RecordHash(stored)) != nil {
			return nil, fmt.Errorf("its event number %d is not the one at position %d of the log", i+1, proven.Position)
		}
		decoded[i], err = decodeEvent(stored)
		if err != nil {
			return nil, err
		}
	}
	if _, err := ChainKeys(decoded); err != nil {
		return nil, err
	}
	return decoded, nil
}

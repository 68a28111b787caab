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

// EvidenceFormat names the format of an Evidence.
const EvidenceFormat = "remit evidence 1"

// Evidence is a run's events, each with the proof that it is in the log. Of all other events it holds only hashes.
type Evidence struct {
	Format string        `json:"format"`
	Tenant string        `json:"tenant"`
	RunID  string        `json:"run_id"`
	Events []ProvenEvent `json:"events"`
	// Commits has those that the events are in, in order.
	Commits []ProvenCommit `json:"commits"`
	// Checkpoint is a signed checkpoint of the log.
	Checkpoint string `json:"checkpoint"`
	// Manifest is a signed note that these are all the run's events up to there, so that none can be taken out.
	Manifest    string `json:"manifest"`
	VerifierKey string `json:"verifier_key"`
	// Handovers leads to VerifierKey from the log's earlier keys, for whoever trusts one of those.
	Handovers Handovers `json:"handovers,omitempty"`
}

// ProvenEvent is an event as it is stored, and its RFC 6962 path to its commit's hash.
type ProvenEvent struct {
	Position uint64         `json:"position"`
	Ordinal  int64          `json:"ordinal"`
	Event    jsontext.Value `json:"event"`
	Proof    []Hash         `json:"proof"`
}

// ProvenCommit is a commit's hash, and its RFC 6962 path to the checkpoint's root.
type ProvenCommit struct {
	Position uint64 `json:"position"`
	// Events counts all that it holds.
	Events int64  `json:"events"`
	Hash   Hash   `json:"hash"`
	Proof  []Hash `json:"proof"`
}

// Prove returns the commit's event at an index, with its proof.
func (c *Commit) Prove(ordinal int) (ProvenEvent, error) {
	metadata, err := json.Marshal(c.Header)
	if err != nil || ordinal >= len(c.Stored) {
		return ProvenEvent{}, fmt.Errorf("the commit at position %d has no event %d", c.Position, ordinal)
	}
	leaves := []Hash{tlog.RecordHash(metadata)}
	for _, stored := range c.Stored {
		leaves = append(leaves, tlog.RecordHash(stored))
	}
	proof, err := tlog.ProveRecord(int64(len(leaves)), int64(ordinal+1), subtrees(func(level int, n int64) (Hash, error) { return rootOf(leaves, level, n), nil }))
	return ProvenEvent{Position: c.Position, Ordinal: int64(ordinal), Event: c.Stored[ordinal], Proof: proof}, err
}

// manifest is no checkpoint, since its second line is no number.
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

// Sign adds the manifest.
func (e *Evidence) Sign(signer note.Signer) error {
	checkpoint, err := ParseCheckpoint(e.Checkpoint)
	if err != nil {
		return err
	}
	signed, err := note.Sign(&note.Note{Text: e.manifest(checkpoint)}, signer)
	e.Format, e.Manifest = EvidenceFormat, string(signed)
	return err
}

// Verify returns the events if trustedKey, or a key that this handed the log over to, vouches for each, and for there being no more.
// Given "" for the key it takes the file's own word for it, and the caller must then judge VerifierKey.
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
		if tlog.CheckRecord(commit.Proof, int64(checkpoint.Size), checkpoint.Root, int64(commit.Position-1), tlog.RecordHash(commit.Hash[:])) != nil {
			return nil, fmt.Errorf("the commit at position %d is not the log's", commit.Position)
		}
		commits[commit.Position] = commit
	}
	decoded := make([]Event, len(e.Events))
	for i, proven := range e.Events {
		commit, stored := commits[proven.Position], slices.Clone(proven.Event)
		if stored.Compact() != nil || tlog.CheckRecord(proven.Proof, commit.Events+1, commit.Hash, proven.Ordinal+1, tlog.RecordHash(stored)) != nil {
			return nil, fmt.Errorf("its event number %d is not the one at position %d of the log", i+1, proven.Position)
		}
		if decoded[i], err = decodeEvent(stored); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

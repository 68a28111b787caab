package events

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"
)

// maxLineOverhead is the space that a line of an export needs in addition to its commit.
const maxLineOverhead = 256

// ExportLine returns a commit's line in an export, including the newline. The line repeats the commit's hash, so that
// an edit can be traced to its exact position.
func ExportLine(commit *Commit) []byte {
	return fmt.Appendf(nil, "{\"position\":%d,\"hash\":\"%s\",\"commit\":%s}\n", commit.Position, commit.Hash, commit.Bytes)
}

// ExportEnd is the last line of an export.
type ExportEnd struct {
	// Checkpoint is a signed checkpoint of all the commits before it.
	Checkpoint string `json:"checkpoint"`
	// VerifierKey is the public key that the checkpoint claims to be signed with.
	VerifierKey string `json:"verifier_key"`
}

// Line returns e as a line of JSON, including the newline.
func (e ExportEnd) Line() []byte {
	line, _ := json.Marshal(e) // a signed note and its key are valid UTF-8
	return append(line, '\n')
}

// Verified summarizes an export that has passed verification.
type Verified struct {
	Commits uint64 `json:"commits"`
	Events  uint64 `json:"events"`
	// Root is the Merkle root of all the commits.
	Root Hash `json:"root"`
	// VerifierKey is the public key that signed the export.
	VerifierKey string `json:"verifier_key"`
	// Checkpoint is the signed note with which the export ends.
	Checkpoint string `json:"-"`
	// KeptCheckpoints counts the external checkpoints that the export was checked against.
	KeptCheckpoints int `json:"kept_checkpoints,omitzero"`
	// Losses lists the recoveries in which the log lost commits. Such a log is intact, but lacks what was lost.
	Losses []*LogRecovered `json:"losses,omitempty"`
}

// VerifyExport reads an export of the log to its end, and checks that no commit was changed, added, removed or
// reordered. The export must be signed by trustedKey, or by a key to which trustedKey handed over the log. If a check
// fails, the error is a [*Damage], whose position is also the line number.
//
// If trustedKey is empty, VerifyExport uses the key in the export. That shows only that the export is consistent, so
// the caller must then decide whether to trust the VerifierKey of the result.
func VerifyExport(export io.Reader, trustedKey string) (Verified, error) {
	return VerifyExportAgainst(export, trustedKey, nil)
}

// VerifyExportAgainst is [VerifyExport], and also requires the log to contain everything that each of the kept
// checkpoints covers. This detects what a log cannot reveal by itself: a truncation, or a rewrite by someone who has
// its signing key. [ReadCheckpoints] reads such checkpoints from a file.
func VerifyExportAgainst(export io.Reader, trustedKey string, kept []KeptCheckpoint) (Verified, error) {
	external, err := newComparison(kept)
	if err != nil {
		return Verified{}, err
	}
	lines := bufio.NewScanner(export)
	lines.Buffer(nil, MaxCommitBytes+maxLineOverhead)
	verifier := NewVerifier()
	var verified Verified
	for lines.Scan() {
		var line struct {
			Position uint64         `json:"position"`
			Commit   jsontext.Value `json:"commit"`
			ExportEnd
		}
		external.observe(verifier)
		next := verifier.Size() + 1
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			return Verified{}, damagef(next, "it is not a line of an export")
		}
		if line.Checkpoint != "" {
			verified.Commits = verifier.Size()
			verified.Root = verifier.Checkpoint().Root
			verified.VerifierKey = line.VerifierKey
			verified.Checkpoint = line.Checkpoint
			if err := verifyEnd(verifier, line.ExportEnd, lines); err != nil {
				return verified, err
			}
			verified.KeptCheckpoints = len(kept)
			return verified, cmp.Or(external.check(verifier, line.VerifierKey), checkSigner(verifier, trustedKey, line.VerifierKey))
		}
		commit, err := ParseCommit(line.Position, line.Commit)
		if err != nil {
			return Verified{}, damagef(next, "%v", err)
		}
		if !isLine(lines, ExportLine(commit)) {
			return Verified{}, damagef(next, "it does not match its hash")
		}
		if err := verifier.Add(commit); err != nil {
			return Verified{}, err
		}
		verified.Events += uint64(len(commit.Stored))
		verified.Losses = append(verified.Losses, lossesIn(commit)...)
	}
	err = lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return Verified{}, damagef(verifier.Size()+1, "it is longer than a commit can be")
	}
	if err != nil {
		return Verified{}, fmt.Errorf("the export breaks off at position %d: %w", verifier.Size()+1, err)
	}
	return Verified{}, damagef(verifier.Size()+1, "the export ends there, without its signed checkpoint")
}

// verifyEnd checks the export's final checkpoint, and that only blank lines follow it. Its signature covers every
// commit, and therefore every earlier checkpoint too.
func verifyEnd(verifier *Verifier, end ExportEnd, lines *bufio.Scanner) error {
	next := verifier.Size() + 1
	key, err := note.NewVerifier(end.VerifierKey)
	if err != nil || !isLine(lines, end.Line()) {
		return damagef(next, "it is not a line of an export")
	}
	checkpoint, err := OpenCheckpoint(end.Checkpoint, key)
	if err != nil {
		return damagef(next, "%v", err)
	}
	if err := verifier.Check(checkpoint); err != nil {
		return err
	}
	if checkpoint.Size < verifier.Size() {
		return damagef(checkpoint.Size+1, "the last checkpoint does not cover it")
	}
	for ; lines.Scan(); next++ {
		if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			return damagef(next+1, "it comes after the last checkpoint")
		}
	}
	return lines.Err()
}

// checkSigner checks that the export's key is trusted. It runs last, so that ErrOtherKey is reported only for an export
// that passes every other check.
func checkSigner(verifier *Verifier, trustedKey, signedBy string) error {
	if trustedKey == "" || verifier.handovers.Leads(trustedKey, signedBy) {
		return nil
	}
	cause := ErrOtherKey.Error() + ", so it is a forgery or another Remit's log"
	return &Damage{Position: verifier.Size() + 1, Cause: cause, Kind: ErrOtherKey}
}

// isLine reports whether the scanner's current line equals written, which ends in a newline.
func isLine(lines *bufio.Scanner, written []byte) bool {
	return bytes.Equal(lines.Bytes(), written[:len(written)-1])
}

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

// ExportLine returns a commit's line in an export. The hash is repeated so that an edit can be placed exactly.
func ExportLine(commit *Commit) []byte {
	return fmt.Appendf(nil, "{\"position\":%d,\"hash\":\"%s\",\"commit\":%s}\n", commit.Position, commit.Hash, commit.Bytes)
}

// ExportEnd is an export's last line.
type ExportEnd struct {
	// Checkpoint is a signed checkpoint of all the commits before it.
	Checkpoint string `json:"checkpoint"`
	// VerifierKey is the key that it claims to be signed with.
	VerifierKey string `json:"verifier_key"`
}

// Line returns the line.
func (e ExportEnd) Line() []byte {
	line, _ := json.Marshal(e) // a signed note and its key are valid UTF-8
	return append(line, '\n')
}

// Verified is what an intact export holds.
type Verified struct {
	Commits     uint64 `json:"commits"`
	Events      uint64 `json:"events"`
	Root        Hash   `json:"root"`
	VerifierKey string `json:"verifier_key"`
	// Checkpoint is the signed note that it ends with.
	Checkpoint string `json:"-"`
	// KeptCheckpoints counts those from outside that it was held against.
	KeptCheckpoints int `json:"kept_checkpoints,omitzero"`
	// Losses are the recoveries that the log records. It is intact, and lacks what they lost.
	Losses []*LogRecovered `json:"losses,omitempty"`
}

// VerifyExport reads an export to its end. If it is not a log that trustedKey signed, or a key that this handed it over to,
// the error is a *Damage, whose position is also the number of the line.
// Given "" for the key it takes the export's own word for it,
// and the caller must then judge the key in the result.
func VerifyExport(export io.Reader, trustedKey string) (Verified, error) {
	return VerifyExportAgainst(export, trustedKey, nil)
}

// VerifyExportAgainst is VerifyExport that also requires the log to hold all that each kept checkpoint was signed for.
// So it finds what the log cannot show of itself: a cut tail, and a rewriting by someone who has its key.
func VerifyExportAgainst(export io.Reader, trustedKey string, kept []KeptCheckpoint) (Verified, error) {
	const lineRoom = 256
	outside, err := newComparison(kept)
	if err != nil {
		return Verified{}, err
	}
	lines := bufio.NewScanner(export)
	lines.Buffer(nil, MaxCommitBytes+lineRoom)
	verifier, verified := NewVerifier(), Verified{}
	for lines.Scan() {
		var line struct {
			Position uint64         `json:"position"`
			Commit   jsontext.Value `json:"commit"`
			ExportEnd
		}
		outside.observe(verifier)
		next := verifier.Size() + 1
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			return Verified{}, damagef(next, "it is not a line of an export")
		}
		if line.Checkpoint != "" {
			verified.Commits, verified.Root, verified.VerifierKey = verifier.Size(), verifier.Checkpoint().Root, line.VerifierKey
			verified.Checkpoint = line.Checkpoint
			if err := verifyEnd(verifier, line.ExportEnd, lines); err != nil {
				return verified, err
			}
			verified.KeptCheckpoints = len(kept)
			return verified, cmp.Or(outside.judge(verifier, line.VerifierKey), checkSigner(verifier, trustedKey, line.VerifierKey))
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
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Verified{}, damagef(verifier.Size()+1, "it is longer than a commit can be")
	} else if err != nil {
		return Verified{}, fmt.Errorf("the export breaks off at position %d: %w", verifier.Size()+1, err)
	}
	return Verified{}, damagef(verifier.Size()+1, "the export ends there, without its signed checkpoint")
}

// verifyEnd checks the last signature, which covers every commit, and so every checkpoint before it.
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

// checkSigner is the last check, so that ErrOtherKey is only said of an export that passes all others.
func checkSigner(verifier *Verifier, trustedKey, signedBy string) error {
	if trustedKey == "" || verifier.handovers.Leads(trustedKey, signedBy) {
		return nil
	}
	return &Damage{Position: verifier.Size() + 1, Cause: ErrOtherKey.Error() + ", so it is a forgery or another Remit's log", Kind: ErrOtherKey}
}

func isLine(lines *bufio.Scanner, written []byte) bool {
	return bytes.Equal(lines.Bytes(), written[:len(written)-1])
}

package events

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// CheckpointSigned records a signed checkpoint, which vouches for every commit up to a position.
type CheckpointSigned struct {
	// Note is a signed note of three lines: the key's name, the position, and the base64 Merkle root of the commits'
	// hashes.
	Note string `json:"note"`
}

// Type returns "remit.checkpoint.signed.v1".
func (*CheckpointSigned) Type() string { return "remit.checkpoint.signed.v1" }

// Checkpoint commits to the content of the log's first Size commits. Root is the RFC 6962 Merkle root of their hashes.
type Checkpoint struct {
	Size uint64
	Root Hash
}

// Sign returns the checkpoint as a signed note, in the format of [golang.org/x/mod/sumdb/note].
func (c Checkpoint) Sign(signer note.Signer) (string, error) {
	signed, err := note.Sign(&note.Note{Text: c.text(signer.Name())}, signer)
	return string(signed), err
}

// text returns the body of the checkpoint's note. origin is the name of the signing key.
func (c Checkpoint) text(origin string) string {
	return fmt.Sprintf("%s\n%d\n%s\n", origin, c.Size, c.Root)
}

// OpenCheckpoint verifies that a note is signed by key and by no other, and returns the checkpoint in it.
func OpenCheckpoint(signed string, key note.Verifier) (Checkpoint, error) {
	text, genuine := openNote(signed, key)
	if !genuine {
		return Checkpoint{}, errors.New("its checkpoint is not signed by the log's key")
	}
	return ParseCheckpoint(text)
}

// openNote returns the text of a note, and whether key, and no other, has signed it.
func openNote(signed string, key note.Verifier) (text string, genuine bool) {
	opened, err := note.Open([]byte(signed), note.VerifierList(key))
	if err != nil || len(opened.UnverifiedSigs) > 0 {
		return "", false
	}
	// Lenient base64 ignores the spare bits of the last character, so that character could be changed without detection.
	_, err = base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64)
	return opened.Text, err == nil
}

// ParseCheckpoint returns the checkpoint in a note without verifying its signature. Use [OpenCheckpoint] for a note
// that is not already trusted.
func ParseCheckpoint(text string) (Checkpoint, error) {
	if lines := strings.Split(text, "\n"); len(lines) > 3 {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 64)
		root, rootErr := tlog.ParseHash(lines[2])
		if sizeErr == nil && rootErr == nil {
			return Checkpoint{Size: size, Root: root}, nil
		}
	}
	return Checkpoint{}, errors.New("its signed note is not a checkpoint")
}

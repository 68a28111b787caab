package events

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// ErrOtherKey means that an export or an evidence file is signed neither by the trusted key nor by a key to which the
// trusted key handed over the log.
var ErrOtherKey = errors.New("it is signed with another key than the trusted one")

// CheckpointKeyReplaced records a handover: the log gets a new key, which signs every later checkpoint.
type CheckpointKeyReplaced struct {
	// EarlierKey is the public key that is replaced. It is empty if that key was lost and the log does not name it.
	EarlierKey string `json:"earlier_key,omitempty"`
	// VerifierKey is the new public key.
	VerifierKey string `json:"verifier_key"`
	// Note is the earlier key's last checkpoint, with "next" and the new key as a fourth line. It is empty if that key
	// was lost.
	Note string `json:"note,omitempty"`
}

// Type returns "remit.checkpoint.key_replaced.v1".
func (*CheckpointKeyReplaced) Type() string { return "remit.checkpoint.key_replaced.v1" }

// ReplaceCheckpointKey returns the event that hands the log over from earlierKey to newKey at a checkpoint. signer is
// the private half of earlierKey. If that was lost, pass nil, and the handover is unsigned.
func ReplaceCheckpointKey(signer note.Signer, earlierKey, newKey string, at Checkpoint) (*CheckpointKeyReplaced, error) {
	replaced := &CheckpointKeyReplaced{EarlierKey: earlierKey, VerifierKey: newKey}
	if signer == nil {
		return replaced, nil
	}
	signed, err := note.Sign(&note.Note{Text: at.text(signer.Name()) + replaced.nextLine()}, signer)
	replaced.Note = string(signed)
	return replaced, err
}

func (r *CheckpointKeyReplaced) nextLine() string { return "next " + r.VerifierKey + "\n" }

// IsSigned reports whether the earlier key has signed the handover to the new key.
func (r *CheckpointKeyReplaced) IsSigned() bool {
	key, err := note.NewVerifier(r.EarlierKey)
	if err != nil {
		return false
	}
	text, genuine := openNote(r.Note, key)
	return genuine && strings.HasSuffix(text, "\n"+r.nextLine())
}

// Handovers lists the replacements of a log's key, oldest first.
type Handovers []CheckpointKeyReplaced

// Leads reports whether key is trustedKey, or follows from it through a chain of signed handovers.
func (h Handovers) Leads(trustedKey, key string) bool {
	for _, handover := range h {
		if trustedKey != key && handover.EarlierKey == trustedKey && handover.IsSigned() {
			trustedKey = handover.VerifierKey
		}
	}
	return trustedKey == key
}

// EarlierKeys returns the keys that have been replaced, oldest first. It leaves out lost keys that the log does not
// name.
func (h Handovers) EarlierKeys() (keys []string) {
	for _, handover := range h {
		keys = append(keys, handover.EarlierKey)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

package events

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// ErrOtherKey means that something is signed with neither the trusted key nor one that it has handed the log over to.
var ErrOtherKey = errors.New("it is signed with another key than the trusted one")

// CheckpointKeyReplaced hands the log over to a new key, which signs every later checkpoint.
type CheckpointKeyReplaced struct {
	// EarlierKey is empty if it was lost, and the log does not name it.
	EarlierKey  string `json:"earlier_key,omitempty"`
	VerifierKey string `json:"verifier_key"`
	// Note is the earlier key's last checkpoint, with "next" and the new key as a fourth line. It is empty if that key was lost.
	Note string `json:"note,omitempty"`
}

func (*CheckpointKeyReplaced) Type() string { return "remit.checkpoint.key_replaced.v1" }

// ReplaceCheckpointKey returns the handover at a checkpoint. The signer is that of earlierKey, or nil if it is lost.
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

// IsSigned reports whether the earlier key has named the new one.
func (r *CheckpointKeyReplaced) IsSigned() bool {
	key, err := note.NewVerifier(r.EarlierKey)
	if err != nil {
		return false
	}
	text, genuine := openNote(r.Note, key)
	return genuine && strings.HasSuffix(text, "\n"+r.nextLine())
}

// Handovers is the changes of a log's key, oldest first.
type Handovers []CheckpointKeyReplaced

// Leads reports whether a key is the trusted one, or has been handed the log by it, directly or by way of others.
func (h Handovers) Leads(trustedKey, key string) bool {
	for _, handover := range h {
		if trustedKey != key && handover.EarlierKey == trustedKey && handover.IsSigned() {
			trustedKey = handover.VerifierKey
		}
	}
	return trustedKey == key
}

// EarlierKeys lists the keys that have been replaced, oldest first, as far as the log names them.
func (h Handovers) EarlierKeys() (keys []string) {
	for _, handover := range h {
		keys = append(keys, handover.EarlierKey)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// Package logkeys tracks which key in checkpoints.key signs each part of the log, since the key can be replaced. The
// audit service uses it to sign checkpoints, and backup and `remit log verify` use it to check them.
package logkeys

import (
	"errors"

	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// Keys holds the keys of checkpoints.key. Its methods name a key by its public half. The empty string stands for a key
// that was lost and that the log does not name.
type Keys struct {
	held map[string]pair // by public key
	// First is the key that signs the start of the log, and Newest is the key to sign with now.
	First, Newest string
}

type pair struct {
	generation int
	signer     note.Signer
	verifier   note.Verifier
}

// New derives the keys.
func New(history keyring.History) (*Keys, error) {
	keys := &Keys{held: map[string]pair{}}
	for generation, seed := range history {
		if seed == (keyring.Key{}) {
			continue
		}
		signer, public, err := seed.CheckpointKeys()
		if err != nil {
			return nil, err
		}
		verifier, err := note.NewVerifier(public)
		if err != nil {
			return nil, err
		}
		keys.held[public], keys.Newest = pair{generation, signer, verifier}, public
		if generation == 0 {
			keys.First = public
		}
	}
	return keys, nil
}

// Signer returns the signer of the newest key.
func (k *Keys) Signer() note.Signer { return k.held[k.Newest].signer }

// Open returns the checkpoint in a note that was written while under was the log's key. It checks the signature unless
// that key is lost. The next key's checkpoints then cover the note, as they cover everything before them.
func (k *Keys) Open(under, signed string) (events.Checkpoint, error) {
	if key, held := k.held[under]; held {
		return events.OpenCheckpoint(signed, key.verifier)
	}
	return events.ParseCheckpoint(signed)
}

// Handover returns the event that replaces the log's key with the newest one. The checkpoint must cover the whole log.
func (k *Keys) Handover(under string, at events.Checkpoint) (*events.CheckpointKeyReplaced, error) {
	return events.ReplaceCheckpointKey(k.held[under].signer, under, k.Newest, at)
}

// Follow checks a replacement of the log's key: the current key must have signed it, and the new key must be a later
// one in the file.
func (k *Keys) Follow(under string, replaced *events.CheckpointKeyReplaced) error {
	from, held := k.held[under]
	if !held {
		return nil
	}
	if replaced.EarlierKey != under || !replaced.IsSigned() {
		return errors.New("its change of key is not signed by the log's key; if " + keyring.CheckpointsFile + " has been replaced, start with the new file")
	}
	if to, held := k.held[replaced.VerifierKey]; !held || to.generation <= from.generation {
		return errors.New("the log has passed to a key that is not a later one in " + keyring.CheckpointsFile + "; start with the new file")
	}
	return nil
}

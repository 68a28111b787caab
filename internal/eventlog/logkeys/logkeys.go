// Package logkeys follows which of the keys in checkpoints.key a log is signed with, as the log is read.
package logkeys

import (
	"errors"

	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// Keys is the keys of checkpoints.key. Its methods take and return public keys, of which "" is a lost key that the log does not name.
type Keys struct {
	held map[string]pair // by public key
	// First is the key that the log begins under, and Newest is the one to sign with.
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

// Signer is that of the newest key.
func (k *Keys) Signer() note.Signer { return k.held[k.Newest].signer }

// Open returns the checkpoint in a note that was written while the log was under a key. It checks the signature,
// unless that key is lost: then the next key's checkpoints vouch for the note, as for all before them.
func (k *Keys) Open(under, signed string) (events.Checkpoint, error) {
	if key, held := k.held[under]; held {
		return events.OpenCheckpoint(signed, key.verifier)
	}
	return events.ParseCheckpoint(signed)
}

// Handover returns the event that brings a log from an earlier key to the newest, at a checkpoint of all that it holds.
func (k *Keys) Handover(under string, at events.Checkpoint) (*events.CheckpointKeyReplaced, error) {
	return events.ReplaceCheckpointKey(k.held[under].signer, under, k.Newest, at)
}

// Follow returns an error unless a log under a key may go on under the one that the event names.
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

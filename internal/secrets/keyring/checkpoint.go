package keyring

import (
	"bytes"

	"golang.org/x/mod/sumdb/note"
)

// CheckpointKeys returns the signer of checkpoints that follows from a key, and its public key in the form of package note.
func (k Key) CheckpointKeys() (note.Signer, string, error) {
	private, public, err := note.GenerateKey(bytes.NewReader(k[:]), "remit-log")
	if err != nil {
		return nil, "", err
	}
	signer, err := note.NewSigner(private)
	return signer, public, err
}

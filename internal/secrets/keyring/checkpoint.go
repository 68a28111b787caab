package keyring

import (
	"bytes"

	"golang.org/x/mod/sumdb/note"
)

// CheckpointKeys derives the key pair that signs checkpoints. The public key is in the format of package note.
func (k Key) CheckpointKeys() (note.Signer, string, error) {
	private, public, err := note.GenerateKey(bytes.NewReader(k[:]), "remit-log")
	if err != nil {
		return nil, "", err
	}
	signer, err := note.NewSigner(private)
	return signer, public, err
}

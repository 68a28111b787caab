package keyring

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

// Parse returns the keys that stored data depends on, from the contents of a keyring's files by their names. It creates none.
func Parse(files map[string][]byte) (*Keyring, error) {
	ring := new(Keyring)
	for _, file := range []struct {
		name string
		key  *Key
	}{{"digests.key", &ring.Digests}, {"payloads.key", &ring.Payloads}, {"signing.key", &ring.Signing}, {"checkpoints.key", &ring.Checkpoints}} {
		text, found := files[file.name]
		if !found {
			return nil, fmt.Errorf("%s is missing", file.name)
		}
		decoded, err := hex.DecodeString(string(bytes.TrimSpace(text)))
		if err != nil || len(decoded) != len(file.key) {
			return nil, fmt.Errorf("%s is damaged: it should hold 64 hex digits", file.name)
		}
		*file.key = Key(decoded)
	}
	return ring, nil
}

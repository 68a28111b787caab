// Package keyring keeps the secrets that must stay outside the log, as files that only their owner can read.
package keyring

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/internal/durable"
)

// Key is a secret of 256 bits.
type Key [32]byte

// Keyring is one installation's secrets. Each is a file of its own, so that a service can be given only what it needs.
type Keyring struct {
	// Digests keys the digests of arguments and reports.
	Digests Key
	// Payloads seals the payload store.
	Payloads Key
	// Signing seals the private keys that sign permits.
	Signing Key
	// Checkpoints signs the log.
	Checkpoints Key
	// Console seals sign-ins. Nothing that is stored depends on it, so it is no part of ID, and a new one signs everybody out.
	Console Key
}

// The files of a keyring.
const (
	DigestsFile     = "digests.key"
	PayloadsFile    = "payloads.key"
	SigningFile     = "signing.key"
	CheckpointsFile = "checkpoints.key"
	ConsoleFile     = "console.key"
)

func (k *Keyring) files() map[string]*Key {
	return map[string]*Key{DigestsFile: &k.Digests, PayloadsFile: &k.Payloads, SigningFile: &k.Signing, CheckpointsFile: &k.Checkpoints, ConsoleFile: &k.Console}
}

// Open reads the keyring in dir, and creates what it lacks.
func Open(dir string) (*Keyring, error) {
	names := slices.Collect(maps.Keys(new(Keyring).files()))
	for _, name := range names {
		if _, err := Secret(filepath.Join(dir, name), newKey); err != nil {
			return nil, err
		}
	}
	return Read(dir, names...)
}

// Read returns a keyring with only the keys in these files. It creates nothing.
func Read(dir string, names ...string) (*Keyring, error) {
	files := map[string][]byte{}
	for _, name := range names {
		var err error
		if files[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	ring, err := parse(files, names)
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", dir, err)
	}
	return ring, nil
}

// Parse returns the keys that stored data depends on, from the contents of a keyring's files by their names.
func Parse(files map[string][]byte) (*Keyring, error) {
	return parse(files, []string{DigestsFile, PayloadsFile, SigningFile, CheckpointsFile})
}

func parse(files map[string][]byte, names []string) (*Keyring, error) {
	ring := new(Keyring)
	for _, name := range names {
		decoded, err := hex.DecodeString(string(bytes.TrimSpace(files[name])))
		if files[name] == nil {
			return nil, fmt.Errorf("%s is missing", name)
		} else if err != nil || len(decoded) != len(Key{}) {
			return nil, fmt.Errorf("%s is damaged: it should hold 64 hex digits", name)
		}
		*ring.files()[name] = Key(decoded)
	}
	return ring, nil
}

// Marks is like ID, for each key that has been read and that stored data depends on.
func (k *Keyring) Marks() map[string]string {
	marks := map[string]string{}
	for name, key := range k.files() {
		if *key != (Key{}) && name != ConsoleFile {
			sum := sha256.Sum256(key[:])
			marks[strings.TrimSuffix(name, ".key")] = hex.EncodeToString(sum[:16])
		}
	}
	return marks
}

func newKey() string {
	var key Key
	_, _ = rand.Read(key[:]) // never fails
	return hex.EncodeToString(key[:])
}

// ID tells keyrings apart, and reveals nothing of them.
func (k *Keyring) ID() string {
	sum := sha256.Sum256(bytes.Join([][]byte{k.Digests[:], k.Payloads[:], k.Signing[:], k.Checkpoints[:]}, nil))
	return hex.EncodeToString(sum[:16])
}

// CheckpointKeys returns the signer of checkpoints, and its public key in the form of package note.
func (k *Keyring) CheckpointKeys() (note.Signer, string, error) {
	private, public, err := note.GenerateKey(bytes.NewReader(k.Checkpoints[:]), "remit-log")
	if err != nil {
		return nil, "", err
	}
	signer, err := note.NewSigner(private)
	return signer, public, err
}

// Secret returns the text of a file. If there is none, it generates one, which is whole and synced before it is returned.
func Secret(path string, generate func() string) (string, error) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	secret, dir := generate(), filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(secret + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return "", err
	}
	return secret, errors.Join(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(dir)))
}

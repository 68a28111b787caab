// Package keyring manages the key files: the secrets that must stay outside the log, in files that only their owner can
// read. Package app reads them at a start and gives each service the keys that it needs. The log stores their
// fingerprints (a Record), so that Remit refuses to start with a damaged or wrong file.
package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Keyring is the keys that stored data depends on. Each is a file of its own, so that a service can be given only what it needs.
type Keyring struct {
	// Digests encrypts the digests of arguments and of completion reports.
	Digests History
	// Payloads seals the payload store.
	Payloads History
	// Signing seals the private keys that sign permits.
	Signing History
	// Checkpoints signs the log.
	Checkpoints History
}

// The files of a keyring.
const (
	DigestsFile     = "digests.key"
	PayloadsFile    = "payloads.key"
	SigningFile     = "signing.key"
	CheckpointsFile = "checkpoints.key"
)

// Files lists the files of a keyring.
func Files() []string { return []string{DigestsFile, PayloadsFile, SigningFile, CheckpointsFile} }

// Of returns the field that holds one file's keys. The name must be one of Files.
func (k *Keyring) Of(name string) *History {
	return map[string]*History{
		DigestsFile: &k.Digests, PayloadsFile: &k.Payloads, SigningFile: &k.Signing, CheckpointsFile: &k.Checkpoints,
	}[name]
}

// FileError reports a key file that cannot be used.
type FileError struct {
	Path string
	// Fault says what is wrong, as the rest of a sentence that starts with the path.
	Fault string
}

func (e *FileError) Error() string {
	return fmt.Sprintf("%s %s. Put it back from a backup, or if no copy is left run `remit key-file replace --lost %s`",
		e.Path, e.Fault, filepath.Base(e.Path))
}

// Open reads the keyring in dir, and creates any missing file. Use it only before a log exists, since a new key cannot
// read existing data.
func Open(dir string) (*Keyring, error) {
	for _, name := range Files() {
		if _, err := Secret(filepath.Join(dir, name), History{newKey()}.text); err != nil {
			return nil, err
		}
	}
	return Read(dir, Files()...)
}

// Read returns a keyring with only the keys in these files. It creates nothing.
// Each file that is missing or malformed gives a *FileError, and is left out of the keyring.
func Read(dir string, names ...string) (*Keyring, error) {
	files := map[string][]byte{}
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			files[name] = content
		} else if !errors.Is(err, fs.ErrNotExist) {
			return new(Keyring), err
		}
	}
	return parse(dir, files, names)
}

// Parse is like Read, for files that are already in memory, by name. It uses dir only in error messages.
func Parse(dir string, files map[string][]byte) (*Keyring, error) { return parse(dir, files, Files()) }

func parse(dir string, files map[string][]byte, names []string) (*Keyring, error) {
	ring := new(Keyring)
	var errs []error
	for _, name := range names {
		content, found := files[name]
		switch history, ok := parseHistory(string(content)); {
		case !found:
			errs = append(errs, &FileError{Path: filepath.Join(dir, name), Fault: "is missing"})
		case !ok:
			errs = append(errs, &FileError{Path: filepath.Join(dir, name), Fault: "is damaged: it should hold lines of 64 hex digits"})
		default:
			*ring.Of(name) = history
		}
	}
	return ring, errors.Join(errs...)
}

// Save writes one of the keyring's files into dir, in place of what is there.
func (k *Keyring) Save(dir, name string) error {
	return writeSecret(filepath.Join(dir, name), k.Of(name).text())
}

// ID identifies the whole keyring, and reveals nothing about its keys.
func (k *Keyring) ID() string {
	return hashKeys(slices.Concat(k.Digests, k.Payloads, k.Signing, k.Checkpoints))
}

// Fingerprints returns the fingerprint of each file that has been read, by its FingerprintName.
func (k *Keyring) Fingerprints() map[string]string {
	fingerprints := map[string]string{}
	for _, name := range Files() {
		if history := *k.Of(name); history != nil {
			fingerprints[FingerprintName(name)] = history.Fingerprint()
		}
	}
	return fingerprints
}

// FingerprintName returns the name under which a file's fingerprint is recorded.
func FingerprintName(file string) string { return strings.TrimSuffix(file, ".key") }

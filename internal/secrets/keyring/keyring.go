// Package keyring keeps the secrets that must stay outside the log, as files that only their owner can read.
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
	// Digests keys the digests of arguments and reports.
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

// Of returns the place of one file's keys. The name must be one of Files.
func (k *Keyring) Of(name string) *History {
	return map[string]*History{DigestsFile: &k.Digests, PayloadsFile: &k.Payloads, SigningFile: &k.Signing, CheckpointsFile: &k.Checkpoints}[name]
}

// FileError is a file of a keyring that cannot be used.
type FileError struct {
	Path string
	// Fault completes a sentence about the file.
	Fault string
}

func (e *FileError) Error() string {
	return fmt.Sprintf("%s %s. Put it back from a backup, or if no copy is left run `remit key-file replace --lost %s`", e.Path, e.Fault, filepath.Base(e.Path))
}

// Open reads the keyring in dir, and creates what it lacks. It is only for keys that no log depends on yet.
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

// Parse is Read for the contents of all files, by their names. Its errors say that they are in dir.
func Parse(dir string, files map[string][]byte) (*Keyring, error) { return parse(dir, files, Files()) }

func parse(dir string, files map[string][]byte, names []string) (*Keyring, error) {
	ring := new(Keyring)
	var faults []error
	for _, name := range names {
		content, found := files[name]
		switch history, ok := parseHistory(string(content)); {
		case !found:
			faults = append(faults, &FileError{Path: filepath.Join(dir, name), Fault: "is missing"})
		case !ok:
			faults = append(faults, &FileError{Path: filepath.Join(dir, name), Fault: "is damaged: it should hold lines of 64 hex digits"})
		default:
			*ring.Of(name) = history
		}
	}
	return ring, errors.Join(faults...)
}

// Save writes one of the keyring's files into dir, in place of what is there.
func (k *Keyring) Save(dir, name string) error {
	return writeSecret(filepath.Join(dir, name), k.Of(name).text())
}

// ID tells keyrings apart, and reveals nothing of them.
func (k *Keyring) ID() string {
	return fingerprint(slices.Concat(k.Digests, k.Payloads, k.Signing, k.Checkpoints))
}

// Marks has the mark of each file that has been read, under its MarkName.
func (k *Keyring) Marks() map[string]string {
	marks := map[string]string{}
	for _, name := range Files() {
		if history := *k.Of(name); history != nil {
			marks[MarkName(name)] = history.Mark()
		}
	}
	return marks
}

// MarkName is the name under which a file's mark is recorded.
func MarkName(file string) string { return strings.TrimSuffix(file, ".key") }

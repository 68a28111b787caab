package keyring

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const wrongKeys = "is damaged, out of date or another Remit's: the log was written with other keys"

// Record is what the log stores about its keyring, so that a damaged or wrong key file can be detected.
type Record struct {
	// ID identifies the whole keyring. It is empty if there is no log.
	ID string
	// Fingerprints has an entry for each file. A log has none until a process with all the key files has opened it.
	Fingerprints map[string]string
}

// Record returns what a log should keep of the keyring.
func (k *Keyring) Record() Record { return Record{ID: k.ID(), Fingerprints: k.Fingerprints()} }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	return r.ID == other.ID && maps.Equal(r.Fingerprints, other.Fingerprints)
}

// Check returns a *FileError for each file of a keyring, read from dir, that does not belong to the log. A file may
// have newer keys than the record, because a replacement writes the file first.
func (r Record) Check(dir string, ring *Keyring) error {
	if len(r.Fingerprints) == 0 {
		return r.checkByID(dir, ring)
	}
	var errs []error
	for _, name := range Files() {
		if history := *ring.Of(name); history != nil && !history.Extends(r.Fingerprints[FingerprintName(name)]) {
			errs = append(errs, &FileError{Path: filepath.Join(dir, name), Fault: wrongKeys})
		}
	}
	return errors.Join(errs...)
}

// checkByID checks a keyring against a record that has only the ID. That needs all the files, so a keyring that lacks
// one passes.
func (r Record) checkByID(dir string, ring *Keyring) error {
	var first []Key
	for _, name := range Files() {
		history := *ring.Of(name)
		if history == nil {
			return nil
		}
		first = append(first, history[0])
	}
	if r.ID == ring.ID() || r.ID == hashKeys(first) {
		return nil
	}
	if at := r.findChangedDigit(first); at >= 0 {
		return &FileError{Path: filepath.Join(dir, Files()[at]), Fault: wrongKeys}
	}
	return fmt.Errorf("in %s, one of %s %s. Put them back from a backup, or if no copy is left run `remit key-file replace --lost %s`",
		dir, strings.Join(Files(), ", "), wrongKeys, strings.Join(Files(), " "))
}

// findChangedDigit returns the index of the key that would match the record's ID if one hex digit were changed, or -1.
// It finds the file in which a flipped bit has left a well-formed but wrong key.
func (r Record) findChangedDigit(keys []Key) int {
	for index := range keys {
		for digit := range 2 * len(Key{}) {
			for change := range byte(16) {
				tried := slices.Clone(keys)
				tried[index][digit/2] ^= change << (4 * (digit % 2))
				if hashKeys(tried) == r.ID {
					return index
				}
			}
		}
	}
	return -1
}

// Replace returns the keyring in dir with a new key added to each of the named files. It writes nothing.
//
// Without lost, every file must belong to the log. With lost, the named files must be missing or damaged, and their
// earlier keys are given up.
func (r Record) Replace(dir string, names []string, lost bool) (*Keyring, error) {
	found, err := Read(dir, Files()...)
	if _, unusable := errors.AsType[*FileError](err); err != nil && (!lost || !unusable) {
		return nil, err
	}
	if lost {
		for _, name := range names {
			if r.matches(found, name) {
				return nil, fmt.Errorf("%s is intact; replace it without --lost, which keeps its earlier keys", filepath.Join(dir, name))
			}
		}
	}
	kept := slices.DeleteFunc(Files(), func(name string) bool { return lost && slices.Contains(names, name) })
	ring, err := Read(dir, kept...)
	if err := errors.Join(err, r.Check(dir, ring)); err != nil {
		return nil, err
	}
	// Without fingerprints, the files that are kept can only be checked together with those that are given up.
	if len(r.Fingerprints) == 0 && len(kept) > 0 {
		err := r.Check(dir, found)
		if file, named := errors.AsType[*FileError](err); err != nil && (!named || slices.Contains(kept, filepath.Base(file.Path))) {
			return nil, err
		}
	}
	for _, name := range names {
		history := ring.Of(name)
		if lost {
			*history = LostHistory(r.Fingerprints[FingerprintName(name)])
		}
		*history, err = history.Extended()
		if err != nil {
			return nil, fmt.Errorf("%s cannot be replaced: %w", name, err)
		}
	}
	return ring, nil
}

// matches reports whether a file belongs to the log, as far as the record can tell.
func (r Record) matches(ring *Keyring, name string) bool {
	history := *ring.Of(name)
	if len(r.Fingerprints) == 0 {
		return history != nil && r.ID == ring.ID()
	}
	return history.Extends(r.Fingerprints[FingerprintName(name)])
}

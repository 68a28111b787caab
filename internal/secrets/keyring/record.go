package keyring

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const notTheLogs = "is damaged, out of date or another Remit's: the log was written with other keys"

// Record is what a log keeps of its keyring, by which a damaged file is told from a sound one.
type Record struct {
	// ID is that of the whole keyring, and empty if there is no log.
	ID string
	// Marks has one for each file. A log has none until a process with all keys has opened it.
	Marks map[string]string
}

// Record returns what a log should keep of the keyring.
func (k *Keyring) Record() Record { return Record{ID: k.ID(), Marks: k.Marks()} }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool { return r.ID == other.ID && maps.Equal(r.Marks, other.Marks) }

// Check returns a *FileError for each file of a keyring, read from dir, that is not the log's.
// A file may have later keys than the record knows of, since it is replaced before the record is.
func (r Record) Check(dir string, ring *Keyring) error {
	if len(r.Marks) == 0 {
		return r.checkWhole(dir, ring)
	}
	var faults []error
	for _, name := range Files() {
		if history := *ring.Of(name); history != nil && !history.Continues(r.Marks[MarkName(name)]) {
			faults = append(faults, &FileError{Path: filepath.Join(dir, name), Fault: notTheLogs})
		}
	}
	return errors.Join(faults...)
}

// checkWhole can only judge all files together, and so passes a keyring that lacks one.
func (r Record) checkWhole(dir string, ring *Keyring) error {
	var first []Key
	for _, name := range Files() {
		history := *ring.Of(name)
		if history == nil {
			return nil
		}
		first = append(first, history[0])
	}
	if r.ID == ring.ID() || r.ID == fingerprint(first) {
		return nil
	}
	if at := r.findChangedDigit(first); at >= 0 {
		return &FileError{Path: filepath.Join(dir, Files()[at]), Fault: notTheLogs}
	}
	return fmt.Errorf("in %s, one of %s %s. Put them back from a backup, or if no copy is left run `remit key-file replace --lost %s`",
		dir, strings.Join(Files(), ", "), notTheLogs, strings.Join(Files(), " "))
}

// findChangedDigit returns the index of the key in which one other hex digit would give the record's ID, or -1.
// That is what a flipped bit does to a file that it leaves well formed.
func (r Record) findChangedDigit(keys []Key) int {
	for index := range keys {
		for digit := range 2 * len(Key{}) {
			for change := range byte(16) {
				tried := slices.Clone(keys)
				tried[index][digit/2] ^= change << (4 * (digit % 2))
				if fingerprint(tried) == r.ID {
					return index
				}
			}
		}
	}
	return -1
}

// Replace returns the keyring in dir with a new key in each of the named files, and writes nothing. All files must be
// the log's, unless lost is set: then the named ones must not be, and their earlier keys are given up.
func (r Record) Replace(dir string, names []string, lost bool) (*Keyring, error) {
	found, err := Read(dir, Files()...)
	if _, unusable := errors.AsType[*FileError](err); err != nil && (!lost || !unusable) {
		return nil, err
	}
	if lost {
		for _, name := range names {
			if r.vouchesFor(found, name) {
				return nil, fmt.Errorf("%s is intact; replace it without --lost, which keeps its earlier keys", filepath.Join(dir, name))
			}
		}
	}
	kept := slices.DeleteFunc(Files(), func(name string) bool { return lost && slices.Contains(names, name) })
	ring, err := Read(dir, kept...)
	if err := errors.Join(err, r.Check(dir, ring)); err != nil {
		return nil, err
	}
	// Without marks, the files that are kept can only be checked together with those that are given up.
	if len(r.Marks) == 0 && len(kept) > 0 {
		err := r.Check(dir, found)
		if file, named := errors.AsType[*FileError](err); err != nil && (!named || slices.Contains(kept, filepath.Base(file.Path))) {
			return nil, err
		}
	}
	for _, name := range names {
		history := ring.Of(name)
		if lost {
			*history = LostHistory(r.Marks[MarkName(name)])
		}
		if *history, err = history.Extended(); err != nil {
			return nil, fmt.Errorf("%s cannot be replaced: %w", name, err)
		}
	}
	return ring, nil
}

// vouchesFor reports whether a file may be the log's, for all that the record shows.
func (r Record) vouchesFor(ring *Keyring, name string) bool {
	history := *ring.Of(name)
	if len(r.Marks) == 0 {
		return history != nil && r.ID == ring.ID()
	}
	return history.Continues(r.Marks[MarkName(name)])
}

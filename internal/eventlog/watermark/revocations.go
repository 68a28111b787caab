package watermark

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
)

// RevocationsFileName is the name, in the data folder, of the second copy of the log's revocations.
const RevocationsFileName = "revocations"

// Revocations keeps a copy of each key revocation outside the log, one line of JSON each, so that a recovery can apply
// those that the log has lost. It is safe for concurrent use. A nil Revocations keeps nothing.
type Revocations struct {
	path string

	mu    sync.Mutex
	known map[string]bool // by key id
}

// OpenRevocations reads the file in a data folder, if there is one.
func OpenRevocations(folder string) (*Revocations, error) {
	found, err := ReadRevocations(folder)
	r := &Revocations{path: filepath.Join(folder, RevocationsFileName), known: map[string]bool{}}
	for _, revoked := range found {
		r.known[revoked.KeyID] = true
	}
	return r, err
}

// ReadRevocations returns the revocations stored in a data folder. It skips damaged lines.
func ReadRevocations(folder string) (found []*events.KeyRevoked, err error) {
	content, err := os.ReadFile(filepath.Join(folder, RevocationsFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(content) {
		if revoked := new(events.KeyRevoked); json.Unmarshal(line, revoked) == nil {
			found = append(found, revoked)
		}
	}
	return found, err
}

// Keep stores the revocations in a commit, except those that it already has.
func (r *Revocations) Keep(commit *events.Commit) error {
	if r == nil || commit.Writer() != events.Registry {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []byte
	err := commit.Each(func(event events.Event) error {
		if revoked, is := event.Data.(*events.KeyRevoked); is && !r.known[revoked.KeyID] {
			line, err := json.Marshal(revoked)
			r.known[revoked.KeyID] = true
			// The newline comes first, in case a crash has cut the previous line short.
			lines = append(append(lines, '\n'), line...)
			return err
		}
		return nil
	})
	if err != nil || lines == nil {
		return err
	}
	file, err := os.OpenFile(r.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

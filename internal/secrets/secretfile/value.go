package secretfile

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

// pollInterval is how often Watch reads the files. A change is in use after two reads that agree.
const pollInterval = time.Second

// Value is what some files held when they were last valid. Get is safe for concurrent use, and reads no file.
type Value[T any] struct {
	// name is what errors and the log call the files, such as a variable or a setting.
	name  string
	paths []string
	parse func(contents [][]byte) (T, error)

	current atomic.Pointer[T]
	// seen identifies the result of the last read, and handled the last one that was taken up or reported.
	seen, handled digest
}

type digest [sha256.Size]byte

// Load reads files that change together, such as a certificate and its key. parse gets their contents in order.
func Load[T any](name string, parse func(contents [][]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{name: name, paths: paths, parse: parse}
	contents, state, err := v.read()
	if err == nil {
		err = v.store(contents)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	v.seen, v.handled = state, state
	return v, nil
}

// LoadSecret is Load for the file of one secret, which is read as Read does.
func LoadSecret(name, path string) (*Value[string], error) {
	return Load(name, func(contents [][]byte) (string, error) { return parseSecret(contents[0]) }, path)
}

// Get returns the last good value.
func (v *Value[T]) Get() T { return *v.current.Load() }

// Refresh reads the files again. It takes up a change only if the previous call saw the same, because the first part of
// a secret that is still being written looks valid. It logs each fault once. Calls must not overlap.
func (v *Value[T]) Refresh() {
	contents, state, err := v.read()
	isStable := state == v.seen
	v.seen = state
	if !isStable || state == v.handled {
		return
	}
	v.handled = state
	if err == nil {
		err = v.store(contents)
	}
	if err != nil {
		slog.Warn("a changed file cannot be used, so its last good content stays in use", "file_of", v.name, "cause", err)
		return
	}
	slog.Info("a changed file is now in use", "file_of", v.name)
}

func (v *Value[T]) read() (contents [][]byte, state digest, err error) {
	hash := sha256.New()
	for _, path := range v.paths {
		content, err := readFile(path)
		if err != nil {
			return nil, sha256.Sum256([]byte(err.Error())), err
		}
		contents = append(contents, content)
		fmt.Fprintf(hash, "%d:%s", len(content), content)
	}
	return contents, digest(hash.Sum(nil)), nil
}

func (v *Value[T]) store(contents [][]byte) error {
	parsed, err := v.parse(contents)
	if err == nil {
		v.current.Store(&parsed)
	}
	return err
}

// Refresher is a Value of any type.
type Refresher interface{ Refresh() }

// Watch refreshes the values until the context ends. It polls, because notifications of changes are not delivered on
// network file systems, and are lost when a symbolic link is replaced.
func Watch(ctx context.Context, values []Refresher) {
	if len(values) == 0 {
		return
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			for _, value := range values {
				value.Refresh()
			}
		}
	}
}

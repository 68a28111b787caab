package testkit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

// Decode parses JSON, and panics if it cannot.
func Decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %.200s", err, text))
	}
	return value
}

// Equal reports an error, labelled with what, unless got equals want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v; want %v", what, got, want)
	}
}

// Contains reports an error for each part that the text lacks.
func Contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %.1000s", part, text)
		}
	}
}

// TempFile writes the text to a new temporary file, and returns its path.
func TempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	testbed.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Concurrently calls do from n goroutines, and waits for all of them.
func Concurrently(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// Timeout limits a wait for something that should happen. It is long, because only a failing test reaches it.
const Timeout = time.Minute

package testbed

import (
	"testing"
	"time"
)

// Eventually waits for something that must happen. Its patience is no measure of speed, and only keeps a test from hanging.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

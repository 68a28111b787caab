package testbed

import (
	"testing"
	"time"
)

// Eventually waits until a condition holds. Its one-minute timeout only keeps a test from hanging, and does not measure
// speed.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

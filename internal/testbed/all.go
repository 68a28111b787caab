package testbed

import (
	"os"
	"os/exec"
	"testing"
)

// AllVariable is the environment variable that `scripts/test -all` sets. It turns on the tests that are slow or that
// need more than Go, and makes a missing tool a failure.
const AllVariable = "TEST_ALL"

// OnlyWithAll skips the test unless every test was asked for. The reason completes the sentence "this test ...".
func OnlyWithAll(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv(AllVariable) == "" {
		t.Skipf("this test %s, so only scripts/test -all runs it", reason)
	}
}

// NeedBubblewrap lets the test go on if this machine can make a sandbox. Otherwise it skips the test, or fails it if
// every test was asked for.
func NeedBubblewrap(t testing.TB) {
	t.Helper()
	output, err := exec.Command("bwrap", "--unshare-user", "--dev-bind", "/", "/", "/bin/sh", "-c", ":").CombinedOutput()
	if err != nil {
		OnlyWithAll(t, "needs bubblewrap")
		t.Fatalf("bubblewrap cannot make a sandbox: %v: %s", err, output)
	}
}

package testkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

// Module is the path of the product's Go module.
const Module = "github.com/remit-gateway/remit"

// The programs under test, which Main sets. Binary runs the commands that end at once, and ServerBinary those that keep
// running. `scripts/test -all` builds only ServerBinary with the race detector, because the detector would make each of
// the many commands take four times as long to start.
var Binary, ServerBinary string

// Unoptimised is a flag of `go build` that shortens the build, for a test that compiles Remit again.
const Unoptimised = "-gcflags=" + Module + "/...=-N -l -dwarf=false"

// Main is the TestMain of every area. It tests the programs that E2E_BINARY and E2E_SERVER_BINARY name, which is how
// scripts/test shares one build among all areas. Without them it builds bin/e2e/remit from the working tree.
func Main(m *testing.M) {
	harness.BecomeChild()
	Binary = os.Getenv("E2E_BINARY")
	if Binary == "" {
		Binary = buildShared()
	}
	ServerBinary = cmp.Or(os.Getenv("E2E_SERVER_BINARY"), Binary)
	m.Run()
}

// MainWithoutRace is Main for an area that spends its time in other programs or in starting servers, and sends them few
// requests at once. The race detector would make it much slower, and see little that the other areas do not show it.
func MainWithoutRace(m *testing.M) {
	_ = os.Unsetenv("E2E_SERVER_BINARY") // it cannot fail for a valid name
	Main(m)
}

// buildShared builds Remit in a folder that all areas share. They take turns by a file lock, so in `go test ./e2e/...`
// the first area links the binary and the others find that it is up to date.
func buildShared() (program string) {
	dir := testbed.Path("bin/e2e")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		panic(err)
	}
	lock := testbed.Must(os.Open(dir))
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		panic(err)
	}
	return Build(dir)
}

// Build compiles Remit into dir with extra flags for `go build`, and returns the binary's path. It panics on failure.
func Build(dir string, flags ...string) (program string) {
	program = filepath.Join(dir, "remit")
	command := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{Module + "/cmd/remit"})...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return program
}

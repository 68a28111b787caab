package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const diskBytes = 64 << 20

// Disk is a file system of 64 MiB in memory, which one test can fill.
type Disk struct {
	Dir string
	t   testing.TB
}

// MountDisk mounts a Disk with bubblewrap, until the test ends.
func MountDisk(t testing.TB) *Disk {
	t.Helper()
	NeedBubblewrap(t)
	mountPoint := t.TempDir()
	holder := exec.Command("bwrap", "--dev-bind", "/", "/", "--size", fmt.Sprint(diskBytes), "--tmpfs", mountPoint, "sh", "-c", "echo $$; exec cat")
	holder.Stderr = os.Stderr
	input, output := Must(holder.StdinPipe()), Must(holder.StdoutPipe())
	if err := holder.Start(); err != nil {
		t.Fatalf("a disk of the test's own needs bubblewrap: %v", err)
	}
	t.Cleanup(func() { _, _ = input.Close(), holder.Wait() })
	var pid int
	Must(fmt.Fscan(output, &pid))
	d := &Disk{Dir: filepath.Join(fmt.Sprintf("/proc/%d/root", pid), mountPoint), t: t}
	var stat syscall.Statfs_t
	if err := syscall.Statfs(d.Dir, &stat); err != nil || stat.Blocks*uint64(stat.Bsize) != diskBytes {
		t.Fatalf("%s is not the test's own disk (%v)", d.Dir, err)
	}
	return d
}

func (d *Disk) ballast() string { return filepath.Join(d.Dir, "ballast") }

// Fill uses up the disk, except for the given number of bytes.
func (d *Disk) Fill(except int64) {
	d.t.Helper()
	if err := os.WriteFile(d.ballast(), make([]byte, diskBytes+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v", err)
	}
	Must(0, os.Truncate(d.ballast(), Must(os.Stat(d.ballast())).Size()-except))
}

// Free gives back what Fill took.
func (d *Disk) Free() { Must(0, os.Remove(d.ballast())) }

package natsstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// MinFreeBytes is the free space below which a disk counts as full, so that writes are refused before they fail.
	MinFreeBytes = 16 << 20
	// probeBytes is the size of the test write that precedes each start of the server.
	probeBytes = 1 << 20
)

// ErrFull is wrapped by every error of Store.CheckSpace.
var ErrFull = errors.New("the log's disk is full")

var (
	errLowOnSpace  = fmt.Errorf("%w: less than %d MiB is free", ErrFull, MinFreeBytes>>20)
	errWriteFailed = fmt.Errorf("%w: a write has failed for lack of space", ErrFull)
)

// isLowOnSpace reports whether the disk has less than MinFreeBytes. It is false for a file system that does not report
// its size, where only a failed write shows that it is full.
func isLowOnSpace(dir string) bool {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return false
	}
	return disk.Bavail*uint64(disk.Bsize) < MinFreeBytes
}

// probeDisk checks the free space and then tries a write, because free space does not show a quota or a lack of inodes.
func probeDisk(dir string) error {
	if isLowOnSpace(dir) {
		return errLowOnSpace
	}
	probe, err := os.OpenFile(filepath.Join(dir, "trial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// The bytes are random because a file system could compress zeros away.
	content := make([]byte, probeBytes)
	_, _ = rand.Read(content) // never fails
	_, err = probe.Write(content)
	return errors.Join(err, probe.Sync(), probe.Close(), os.Remove(probe.Name()))
}

// mentionsFullDisk reports whether a line of the server's error log is about a full disk. The text is the only sign of
// that: NATS does not wrap the causes of its errors, and sends no reply to a write that failed.
func mentionsFullDisk(message string) bool {
	return strings.Contains(message, syscall.ENOSPC.Error()) || strings.Contains(message, syscall.EDQUOT.Error())
}

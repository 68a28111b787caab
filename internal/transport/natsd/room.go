package natsd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// Reserve is the free space below which a disk counts as full, so that writes are refused before they fail.
	Reserve = 16 << 20

	trialBytes = 1 << 20
)

// ErrFull is in every error of Store.Room.
var ErrFull = errors.New("the log's disk is full")

var (
	errBelowReserve = fmt.Errorf("%w: less than %d MiB is free", ErrFull, Reserve>>20)
	errWriteFailed  = fmt.Errorf("%w: a write has failed for want of room", ErrFull)
)

// belowReserve is false for a disk that does not tell its size, where only a failed write shows that it is full.
func belowReserve(dir string) bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < Reserve
}

// checkRoom also tries a write, since free space does not show a quota, or a lack of inodes.
func checkRoom(dir string) error {
	if belowReserve(dir) {
		return errBelowReserve
	}
	trial, err := os.OpenFile(filepath.Join(dir, "trial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	noise := make([]byte, trialBytes)
	_, _ = rand.Read(noise) // never fails; a disk could compress zeros away
	_, err = trial.Write(noise)
	return errors.Join(err, trial.Sync(), trial.Close(), os.Remove(trial.Name()))
}

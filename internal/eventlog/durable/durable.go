// Package durable makes changes to folders outlast a power cut.
package durable

import (
	"errors"
	"os"
)

// SyncDir makes a folder's entries durable. Syncing a file does not do that for its name.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

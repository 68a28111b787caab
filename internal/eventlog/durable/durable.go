// Package durable creates files so that they survive a power cut. It is for Remit's own files outside NATS: keys,
// watermarks and backups.
package durable

import (
	"errors"
	"os"
)

// SyncDir makes the names in a folder durable. Syncing a file saves only its content.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

const (
	// maxKeyFiles limits the number of files in the keys folder, since all are held in memory.
	maxKeyFiles = 1000
	// maxKeyBytes limits the size of one key file.
	maxKeyBytes = 64 << 10
)

// KeyPaths says where an installation keeps its keys.
type KeyPaths struct {
	// Folder is the folder of the key files.
	Folder string
	// RootKey is the file of the root key.
	RootKey string
}

// keySet is the contents of an installation's key files.
type keySet struct {
	files map[string][]byte // the files of the keys folder, by name
	root  []byte            // the root key, or nil if there is none
	ring  *keyring.Keyring
}

// readKeys reads every regular file in the keys folder, and the root key if it exists. It follows symbolic links,
// because that is how a container sees a mounted secret.
func readKeys(paths KeyPaths) (*keySet, error) {
	entries, err := os.ReadDir(paths.Folder)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxKeyFiles {
		return nil, fmt.Errorf("%s has more than %d files", paths.Folder, maxKeyFiles)
	}
	k := &keySet{files: map[string][]byte{}}
	for _, entry := range entries {
		path := filepath.Join(paths.Folder, entry.Name())
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			k.files[entry.Name()], err = readKey(path)
		}
		if err != nil {
			return nil, err
		}
	}
	k.ring, err = keyring.Parse(paths.Folder, k.files)
	if err != nil {
		return nil, err
	}
	k.root, err = readKey(paths.RootKey)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return k, nil
}

func readKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, path, maxKeyBytes)
}

// readAtMost reads everything, and fails if that is more than limit bytes. The name is for the error.
func readAtMost(from io.Reader, name string, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if err == nil && len(content) > limit {
		err = fmt.Errorf("%s is larger than %d KiB", name, limit>>10)
	}
	return content, err
}

// missingAt returns the contents of the key files that do not exist at paths yet, by path. It fails if any file there
// holds a different key, which a restore must never overwrite.
func (k *keySet) missingAt(paths KeyPaths) (map[string][]byte, error) {
	missing := map[string][]byte{}
	for name, content := range k.files {
		missing[filepath.Join(paths.Folder, name)] = content
	}
	if k.root != nil {
		missing[filepath.Clean(paths.RootKey)] = k.root
	}
	var conflicts []string
	for path, content := range missing {
		present, err := readKey(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case bytes.Equal(bytes.TrimSpace(present), bytes.TrimSpace(content)):
			delete(missing, path)
		default:
			conflicts = append(conflicts, path)
		}
	}
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return nil, fmt.Errorf("there are other keys than the backup's in %s; move them away, or restore into another folder",
			strings.Join(conflicts, ", "))
	}
	return missing, nil
}

func writeKeys(files map[string][]byte) error {
	for path, content := range files {
		dir := filepath.Dir(path)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		// The parent is synced too, because the folder may be new.
		if err := errors.Join(durable.WriteNew(path, writeBytes(content)), durable.SyncDir(filepath.Dir(dir))); err != nil {
			return err
		}
	}
	return nil
}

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
	maxKeyFiles = 1000
	maxKeyBytes = 64 << 10
)

// KeyPaths says where an installation keeps its keys.
type KeyPaths struct {
	Folder, RootKey string
}

// keys is the contents of an installation's key files.
type keys struct {
	files map[string][]byte // those in the folder, by name
	root  []byte            // nil if there is none
	ring  *keyring.Keyring
}

// readKeys takes every file in the folder, and follows links, as which a mounted secret appears.
func readKeys(paths KeyPaths) (*keys, error) {
	entries, err := os.ReadDir(paths.Folder)
	if err != nil {
		return nil, err
	} else if len(entries) > maxKeyFiles {
		return nil, fmt.Errorf("%s has more than %d files", paths.Folder, maxKeyFiles)
	}
	k := &keys{files: map[string][]byte{}}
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
	if k.ring, err = keyring.Parse(paths.Folder, k.files); err != nil {
		return nil, err
	}
	if k.root, err = readKey(paths.RootKey); err != nil && !errors.Is(err, fs.ErrNotExist) {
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

func readAtMost(from io.Reader, name string, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if err == nil && len(content) > limit {
		err = fmt.Errorf("%s is larger than %d KiB", name, limit>>10)
	}
	return content, err
}

// missingAt returns the files that are yet to be written, by path. It refuses a place that has other keys.
func (k *keys) missingAt(paths KeyPaths) (map[string][]byte, error) {
	missing := map[string][]byte{}
	for name, content := range k.files {
		missing[filepath.Join(paths.Folder, name)] = content
	}
	if k.root != nil {
		missing[filepath.Clean(paths.RootKey)] = k.root
	}
	var others []string
	for path, content := range missing {
		switch present, err := readKey(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case bytes.Equal(bytes.TrimSpace(present), bytes.TrimSpace(content)):
			delete(missing, path)
		default:
			others = append(others, path)
		}
	}
	if slices.Sort(others); len(others) > 0 {
		return nil, fmt.Errorf("there are other keys than the backup's in %s; move them away, or restore into another folder", strings.Join(others, ", "))
	}
	return missing, nil
}

func writeKeys(files map[string][]byte) error {
	for path, content := range files {
		dir := filepath.Dir(path)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := errors.Join(durable.WriteNew(path, writing(content)), durable.SyncDir(filepath.Dir(dir))); err != nil {
			return err
		}
	}
	return nil
}

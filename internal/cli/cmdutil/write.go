package cmdutil

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/remit-gateway/remit/internal/eventlog/durable"
)

// maxLinks is how many symbolic links in a row WriteFile follows, as Linux does.
const maxLinks = 40

// WriteFile replaces a file's content atomically: after any failure, the file has either its old content or the new.
// It follows symbolic links, and keeps the file's mode and, where the user may, its owner. A new file gets the given
// mode, less the umask.
func WriteFile(path string, content []byte, newMode fs.FileMode) error {
	if err := writeFile(path, content, newMode); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func writeFile(path string, content []byte, mode fs.FileMode) error {
	target, existing, err := followLinks(path)
	if err != nil {
		return err
	}
	if existing != nil {
		if !existing.Mode().IsRegular() {
			return errors.New("it is not a regular file")
		}
		mode = existing.Mode().Perm()
	}
	// The name is hidden, so that a command that reads the folder meanwhile skips it.
	temporary := filepath.Join(filepath.Dir(target), ".remit-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(temporary)
	_, err = file.Write(content)
	if err := errors.Join(err, keepAccess(file, existing), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, target); err != nil {
		return errors.Unwrap(err)
	}
	return durable.SyncDir(filepath.Dir(target))
}

// followLinks returns the path to which a path leads, and the file there, or nil if there is none yet.
func followLinks(path string) (string, fs.FileInfo, error) {
	for range maxLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(folder, name)
		info, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return path, nil, nil
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, info, err
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(path) {
			path = folder + string(filepath.Separator) + path // Join would resolve ".." without regard to links
		}
	}
	return "", nil, syscall.ELOOP
}

// keepAccess gives a file the owner and the mode of the one that it replaces, if there is one.
func keepAccess(file *os.File, existing fs.FileInfo) error {
	if existing == nil {
		return nil
	}
	if owner, ok := existing.Sys().(*syscall.Stat_t); ok {
		// Only root may give a file away, and others may still set a group that they are in.
		_ = file.Chown(-1, int(owner.Gid))
		_ = file.Chown(int(owner.Uid), -1)
	}
	return file.Chmod(existing.Mode().Perm())
}

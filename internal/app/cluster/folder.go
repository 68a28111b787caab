package cluster

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// Only its owner can enter the folder of secrets itself. Everything inside it is readable by all, so that a container's
// user, whatever its id, can read the subfolder that is mounted for it.
const (
	privateFolderMode = 0o700
	subfolderMode     = 0o755
	fileMode          = 0o644
)

// folder writes files into the subfolders of a folder of secrets. It keeps its first error, and does nothing after that.
type folder struct {
	root string
	err  error
}

// write creates or atomically replaces a file.
func (f *folder) write(part, name, text string) {
	if f.err != nil {
		return
	}
	dir := filepath.Join(f.root, part)
	path := filepath.Join(dir, name)
	temporary := path + ".new"
	// The modes are set again with Chmod, because a strict umask would narrow them.
	f.err = cmp.Or(
		os.MkdirAll(dir, subfolderMode),
		os.Chmod(dir, subfolderMode),
		os.WriteFile(temporary, []byte(text), fileMode),
		os.Chmod(temporary, fileMode),
	)
	if f.err == nil {
		f.err = os.Rename(temporary, path)
	}
}

// readOrCreate returns the text of a file, with a newline at its end. If the file does not exist, generate gives its text.
func (f *folder) readOrCreate(part, name string, generate func() string) string {
	if f.err != nil {
		return ""
	}
	path := filepath.Join(f.root, part, name)
	text, err := keyring.Secret(path, generate)
	f.err = cmp.Or(err, os.Chmod(path, fileMode), os.Chmod(filepath.Dir(path), subfolderMode))
	return text + "\n"
}

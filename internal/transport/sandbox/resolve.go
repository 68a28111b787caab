package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// link is a symbolic link. No parent in its path is itself a link.
type link struct{ path, target string }

// resolve is like filepath.EvalSymlinks for an absolute path, but also returns the links that it followed. The sandbox
// has to recreate them, so that the program finds the file under its original name.
func resolve(path string) (resolved string, links []link, err error) {
	resolved = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", nil, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", nil, err
		}
		if len(links) == maxLinks {
			return "", nil, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		links = append(links, link{next, target})
		rest = target + "/" + rest
	}
	return resolved, links, nil
}

package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxEntries limits the size of a folder whose entries are mounted one by one. Bubblewrap takes 9,000 arguments, and
// each entry needs three.
const maxEntries = 1000

// mounts collects the bubblewrap flags that build a program's file system.
type mounts struct {
	flags []string
	// last has the flags that make folders read-only. They come last, after everything has been mounted inside those
	// folders.
	last []string
}

// mountFlags returns the flags for a tree of grants. The program gets its own /proc and /dev, and an empty /tmp unless
// the host's is granted.
func mountFlags(root *node) ([]string, error) {
	m := &mounts{flags: []string{"--proc", "/proc", "--dev", "/dev"}}
	var err error
	if root.access <= empty {
		tmp := root.at("/tmp")
		tmp.access = max(tmp.access, empty)
		err = m.addChildren("/", root, inherited)
	} else {
		err = m.addEntries("/", root, root.access)
	}
	return append(m.flags, m.last...), err
}

// add mounts a path and everything under it. outer is the access that the path already has through a mount of a folder
// above it, or inherited if there is no such mount.
func (m *mounts) add(path string, n *node, outer access) error {
	own := cmp.Or(n.access, outer)
	switch {
	case n.target != "":
		if outer == inherited {
			m.flags = append(m.flags, "--symlink", n.target, path)
		}
		return nil
	case own == private:
		if outer != inherited { // The path is a folder: mustMountEntries has dealt with private files.
			m.flags = append(m.flags, "--tmpfs", path, "--remount-ro", path)
		}
		return nil
	case own == inherited:
		return m.addChildren(path, n, inherited)
	case own == empty && outer == inherited:
		m.flags = append(m.flags, "--tmpfs", path)
		return m.addChildren(path, n, inherited)
	case own == empty:
		own = outer
	}
	if own == readWithScratch && !canMountEntries(path) {
		own = read
	}
	if own == readWithScratch || mustMountEntries(path, n, own) {
		m.flags = append(m.flags, "--tmpfs", path)
		if own != readWithScratch {
			m.last = append(m.last, "--remount-ro", path)
		}
		return m.addEntries(path, n, own)
	}
	// Each writable folder on the way to another grant is mounted too. A mount point cannot be renamed, so the program
	// cannot move a private folder to a place where the next process would see it.
	if own == write || own != outer {
		m.bind(path, own)
	}
	return m.addChildren(path, n, own)
}

func (m *mounts) bind(path string, own access) {
	flag := "--ro-bind-try" // An entry may be removed between being listed and being mounted.
	if own == write {
		flag = "--bind-try"
	}
	m.flags = append(m.flags, flag, path, path)
}

func (m *mounts) addChildren(path string, n *node, outer access) error {
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		if err := m.add(filepath.Join(path, name), n.children[name], outer); err != nil {
			return err
		}
	}
	return nil
}

// mustMountEntries reports whether a folder has to be mounted entry by entry. That is so if it holds a private file,
// which cannot be hidden under a mount because Linux drops the mount when an editor replaces the file. It is also so if
// it is writable and holds a link that must not change, because nothing can be mounted on a link.
func mustMountEntries(path string, n *node, own access) bool {
	for name, child := range n.children {
		if (child.access == private && !isFolder(filepath.Join(path, name))) || (child.target != "" && own == write) {
			return true
		}
	}
	return false
}

func canMountEntries(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) <= maxEntries
}

// addEntries mounts each entry that a folder has now, except for the private ones.
func (m *mounts) addEntries(path string, n *node, own access) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if len(entries) > maxEntries {
		return fmt.Errorf("%s has a file that is private to Remit, among more than %d others; move that file out of it", path, maxEntries)
	}
	if own == readWithScratch {
		own = read
	}
	for _, entry := range entries {
		entryPath := filepath.Join(path, entry.Name())
		child := *cmp.Or(n.children[entry.Name()], new(node))
		if entryPath == "/proc" || entryPath == "/dev" || isCopyOfPrivateFile(entryPath, n) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			child.target, _ = os.Readlink(entryPath)
			if child.target == "" {
				continue
			}
		}
		child.access = cmp.Or(child.access, own)
		if child.access == empty {
			child.access = own
		}
		if err := m.add(entryPath, &child, inherited); err != nil {
			return err
		}
	}
	return nil
}

// isCopyOfPrivateFile reports whether a file looks like an editor's copy of a private file in the same folder, such as
// remit.yaml~ or .remit.yaml.swp beside remit.yaml.
func isCopyOfPrivateFile(path string, folder *node) bool {
	dir, base := filepath.Split(path)
	for name, sibling := range folder.children {
		before, after, found := strings.Cut(base, name)
		isVariant := found && strings.Trim(before, ".#") == "" && strings.IndexAny(after, ".~#-") == 0
		if isVariant && sibling.access == private && !isFolder(dir+name) {
			return true
		}
	}
	return false
}

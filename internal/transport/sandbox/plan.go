package sandbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a program may do with a path. If two are inferred for one path, the one that is later in this list
// wins.
type access uint8

const (
	// inherited means that the path has the access of the folder above it.
	inherited access = iota
	// empty gives the program an empty folder of its own in place of the host's.
	empty
	read
	// readWithScratch lets the program read a folder's entries, and create files there that only it can see.
	readWithScratch
	write
	// private hides the path.
	private
)

// grant gives access to an absolute path, and to everything under it that has no grant of its own.
type grant struct {
	path   string
	access access
	// listed is set for a path in the Rules. Such a path must exist, and its access overrides an inferred one.
	listed bool
	// links are the symbolic links that were followed to reach the path.
	links []link
}

// node is a path in the tree of grants: one that has a grant, or is a parent of one. Its parents are never symbolic
// links.
type node struct {
	access access
	// target is set for a symbolic link.
	target   string
	children map[string]*node
}

// at returns the node of a path, and creates it if it does not exist.
func (n *node) at(path string) *node {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[name] == nil {
			n.children[name] = new(node)
		}
		n = n.children[name]
	}
	return n
}

// accessTo returns the access that the nearest grant gives to a path.
func (n *node) accessTo(path string) access {
	nearest := n.access
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		n = n.children[name]
		if n == nil {
			break
		}
		nearest = cmp.Or(n.access, nearest)
	}
	return nearest
}

// plan arranges the grants in a tree, and applies the protections. It fails if a grant names a private path itself.
func plan(wanted []grant, protected Protected) (*node, error) {
	grants, err := resolveAll(wanted)
	if err != nil {
		return nil, err
	}
	root := new(node)
	for _, g := range dropGrantsUnderWritable(grants) {
		if g.listed || (g.access != inherited && g.access > root.at(g.path).access) {
			root.at(g.path).access = g.access
		}
		for _, l := range g.links {
			root.at(l.path).target = l.target
		}
	}
	for _, path := range protected.Code {
		if resolved, links, err := resolveRelative(path); err == nil {
			root.pinLinks(links)
			if root.accessTo(resolved) == write {
				root.at(resolved).access = read
			}
		}
	}
	for _, path := range protected.Private {
		resolved, links, err := resolveRelative(path)
		if err != nil {
			continue // The program runs as the same user, so it cannot reach a path that Remit cannot.
		}
		if at := slices.IndexFunc(grants, func(g grant) bool { return g.access != empty && within(g.path, resolved) }); at >= 0 {
			return nil, fmt.Errorf("its entry names %s, and %s is private to Remit", grants[at].path, resolved)
		}
		root.pinLinks(links)
		*root.at(resolved) = node{access: private}
	}
	for _, path := range protected.Reserved {
		root.reserve(path)
	}
	return root, nil
}

// reserve makes a path private if it is missing. If its folder is missing too, it does that for the folder.
func (n *node) reserve(path string) {
	if _, _, err := resolveRelative(path); err == nil {
		return
	}
	folder, links, err := resolveRelative(filepath.Dir(path))
	if err == nil {
		n.pinLinks(links)
		*n.at(filepath.Join(folder, filepath.Base(path))) = node{access: private}
	} else if filepath.Dir(path) != path {
		n.reserve(filepath.Dir(path))
	}
}

// pinLinks stops the program from redirecting symbolic links that Remit itself follows.
func (n *node) pinLinks(links []link) {
	for _, l := range links {
		if n.accessTo(l.path) == write {
			n.at(l.path).target = l.target
		}
	}
}

func resolveRelative(path string) (string, []link, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", nil, err
	}
	return resolve(absolute)
}

// resolveAll follows the links in each grant's path, and keeps the grants in order. It drops an inferred grant whose
// path does not exist, or is under /proc or /dev.
func resolveAll(wanted []grant) (grants []grant, err error) {
	for _, g := range wanted {
		resolved, links, err := resolve(g.path)
		switch {
		case err != nil && g.listed:
			return nil, fmt.Errorf("its sandbox lists a path that cannot be used: %w", err)
		case within(resolved, "/proc") && g.listed:
			return nil, fmt.Errorf("its sandbox lists %s, and the machine's /proc is private to Remit", g.path)
		case err != nil, !g.listed && (isKernelPath(g.path) || isKernelPath(resolved)):
			continue
		}
		g.path = resolved
		g.links = slices.Concat(g.links, links)
		grants = append(grants, g)
	}
	return grants, nil
}

func isKernelPath(path string) bool { return within(path, "/proc") || within(path, "/dev") }

// dropGrantsUnderWritable removes the inferred grants that pass through a writable folder. The folder's own grant
// already covers what is inside it, and an earlier process may have planted a link there that leads anywhere.
func dropGrantsUnderWritable(grants []grant) []grant {
	isInWritable := func(path string) bool {
		return slices.ContainsFunc(grants, func(g grant) bool { return g.access == write && path != g.path && within(path, g.path) })
	}
	var kept []grant
	for _, g := range grants {
		followsLink := slices.ContainsFunc(g.links, func(l link) bool { return isInWritable(l.path) })
		switch {
		case followsLink && !g.listed:
		case isInWritable(g.path) && !g.listed:
			g.access = inherited // The grant is kept only for its links.
			kept = append(kept, g)
		default:
			kept = append(kept, g)
		}
	}
	return kept
}

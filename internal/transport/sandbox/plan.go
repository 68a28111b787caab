package sandbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a program may do with a path. Of two that are inferred for one path, the later in this list wins.
type access uint8

const (
	// inherited is the access of the folder above.
	inherited access = iota
	// empty is a folder of the program's own, in place of the machine's.
	empty
	read
	// readWithScratch is a folder whose entries can be read, and in which new files are the program's own.
	readWithScratch
	write
	private
)

// grant gives access to an absolute path, and to all under it that has no grant of its own.
type grant struct {
	path   string
	access access
	// listed is set for a path in the Rules. It must exist, and it wins over an inferred one, which need not.
	listed bool
	// links are those that were followed to find the path.
	links []link
}

// node is a path that has a grant, or leads to one. No symbolic link is followed on the way to it.
type node struct {
	access access
	// target is set for a symbolic link.
	target   string
	children map[string]*node
}

// at returns the node of a path, and makes it if need be.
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
		if n = n.children[name]; n == nil {
			break
		}
		nearest = cmp.Or(n.access, nearest)
	}
	return nearest
}

// plan arranges the grants by path, and takes out what is protected.
func plan(wanted []grant, protected Protected) (*node, error) {
	grants, err := resolveAll(wanted)
	if err != nil {
		return nil, err
	}
	root := new(node)
	for _, g := range withoutWhatItCanChange(grants) {
		if g.listed || (g.access != inherited && g.access > root.at(g.path).access) {
			root.at(g.path).access = g.access
		}
		for _, l := range g.links {
			root.at(l.path).target = l.target
		}
	}
	for _, path := range protected.Code {
		if resolved, links, err := resolveRelative(path); err == nil {
			root.keepLinks(links)
			if root.accessTo(resolved) == write {
				root.at(resolved).access = read
			}
		}
	}
	for _, path := range protected.Private {
		resolved, links, err := resolveRelative(path)
		if err != nil {
			continue // what Remit cannot reach, a program of the same user cannot either
		}
		if at := slices.IndexFunc(grants, func(g grant) bool { return g.access != empty && within(g.path, resolved) }); at >= 0 {
			return nil, fmt.Errorf("its entry names %s, and %s is private to Remit", grants[at].path, resolved)
		}
		root.keepLinks(links)
		*root.at(resolved) = node{access: private}
	}
	return root, nil
}

// keepLinks stops the program from pointing elsewhere a link that Remit follows.
func (n *node) keepLinks(links []link) {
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

// resolveAll follows the links in each path, and keeps the order of the grants. It leaves out the inferred ones that do not exist.
func resolveAll(wanted []grant) (grants []grant, err error) {
	for _, g := range wanted {
		resolved, links, err := resolve(g.path)
		switch {
		case err != nil && g.listed:
			return nil, fmt.Errorf("its sandbox lists a path that cannot be used: %w", err)
		case within(resolved, "/proc") && g.listed:
			return nil, fmt.Errorf("its sandbox lists %s, and the machine's /proc is private to Remit", g.path)
		case err != nil, !g.listed && (within(g.path, "/proc") || within(g.path, "/dev") || within(resolved, "/proc") || within(resolved, "/dev")):
			continue
		}
		g.path, g.links = resolved, slices.Concat(g.links, links)
		grants = append(grants, g)
	}
	return grants, nil
}

// withoutWhatItCanChange leaves out the inferred grants that pass through a writable folder. The folder's own access covers
// what is inside it, and an earlier process may have put a link there that leads anywhere.
func withoutWhatItCanChange(grants []grant) []grant {
	isInWritable := func(path string) bool {
		return slices.ContainsFunc(grants, func(g grant) bool { return g.access == write && path != g.path && within(path, g.path) })
	}
	var kept []grant
	for _, g := range grants {
		followsLink := slices.ContainsFunc(g.links, func(l link) bool { return isInWritable(l.path) })
		switch {
		case followsLink && !g.listed:
		case isInWritable(g.path) && !g.listed:
			g.access = inherited // its links are still needed
			kept = append(kept, g)
		default:
			kept = append(kept, g)
		}
	}
	return kept
}

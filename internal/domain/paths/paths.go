// Package paths decides, from a path's text alone, whether the path may lead into a folder. It implements the functions
// inside, reaches, resolve and patchPaths of a policy's conditions, and package shell uses it for touches.
//
// It never reads the disk, because the files are on the agent's machine. These functions keep agents out of folders, so
// any doubt counts as a match: a relative path is tried from every directory outside the folder, and letter case is
// ignored, as it is by some file systems.
package paths

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// MaxBytes limits the length of a path and of a folder. If either is longer, they match.
const MaxBytes = 4096

// Path is the name of a file or a directory.
type Path struct {
	Text string
	// Glob says that *, ? and [ in the text are wildcards.
	Glob bool
}

// From resolves the path against a working directory. It returns the path unchanged if the path is not relative, or if
// the directory is relative or empty.
func (p Path) From(directory string) Path {
	if isAnchored(p.Text) || !isAnchored(directory) {
		return p
	}
	return Path{Text: directory + "/" + strings.TrimSpace(p.Text), Glob: p.Glob}
}

// isAnchored reports whether a path starts at the root or at a home directory.
func isAnchored(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~")
}

// Inside reports whether the path may be the folder, or something in it.
// A relative folder stands for every folder with that name.
func (p Path) Inside(folder string) bool { return p.matches(folder, false) }

// Reaches reports whether a recursive search of the path may enter the folder: the path is inside it, or is a parent of it.
// A relative folder is taken to be in the working directory.
func (p Path) Reaches(folder string) bool { return p.matches(folder, true) }

func (p Path) matches(folder string, recursive bool) bool {
	text := strings.ToLower(strings.TrimSpace(p.Text))
	if len(p.Text) > MaxBytes || len(folder) > MaxBytes || strings.ContainsRune(text, 0) {
		return true
	}
	descents, known := split(text, p.Glob)
	if !known {
		return true
	}
	target := parseFolder(folder)
	for _, d := range descents {
		if d.enters(target) || d.entersProcessLinks() || (d.anyDepth && d.isParentOf(target)) {
			return true
		}
	}
	return recursive && descents[len(descents)-1].isParentOf(target)
}

// origin is the directory in which a descent starts.
type origin int

const (
	workingDirectory origin = iota
	root
	// unknownDirectory is the home directory, or wherever ".." leads.
	unknownDirectory
)

// descent is a part of a path that has no "..". A path is split at each "..", because after a symbolic link, ".." can
// lead anywhere.
type descent struct {
	origin origin
	names  []string
	glob   bool
	// anyDepth says that the names are followed by the wildcard **.
	anyDepth bool
}

// split returns the descents of a path, of which there is at least one. It returns false if the path could lead
// anywhere, as ~user or a glob that may match ".." can.
func split(text string, glob bool) (descents []descent, known bool) {
	names := strings.Split(text, "/")
	current := descent{glob: glob}
	switch {
	case strings.HasPrefix(text, "/"):
		current.origin = root
	case names[0] == "~":
		current.origin = unknownDirectory
		names = names[1:]
	case strings.HasPrefix(text, "~"):
		return nil, false
	}
	for _, name := range names {
		switch {
		case name == "" || name == ".":
			continue
		case name == "..":
			descents = append(descents, current)
			current = descent{origin: unknownDirectory, glob: glob}
		case glob && mayExpandToDots(name):
			return nil, false
		case glob && strings.Contains(name, "**"):
			current.anyDepth = true
		case !current.anyDepth:
			current.names = append(current.names, name)
		}
	}
	return append(descents, current), true
}

// mayExpandToDots reports whether a glob may match "." or "..". One that starts with a wildcard never does.
func mayExpandToDots(pattern string) bool {
	return strings.HasPrefix(pattern, ".") && (mayMatch(pattern, ".") || mayMatch(pattern, ".."))
}

// mayMatch reports whether a glob may match a name. It compares only the text before the first wildcard and after the
// last, so it never misses a match, whatever the dialect of the glob.
func mayMatch(pattern, name string) bool {
	first := strings.IndexAny(pattern, "*?[")
	if first < 0 {
		return pattern == name
	}
	last := max(first, strings.LastIndexAny(pattern, "*?]"))
	return strings.HasPrefix(name, pattern[:first]) && strings.HasSuffix(name, pattern[last+1:])
}

func parseFolder(folder string) descent {
	folder = path.Clean(strings.ToLower(folder))
	parsed := descent{origin: workingDirectory}
	if path.IsAbs(folder) {
		parsed.origin = root
	}
	parsed.names = slices.DeleteFunc(strings.Split(folder, "/"), func(name string) bool {
		return name == "" || name == "." || name == ".." || name == "~"
	})
	return parsed
}

// agrees reports whether the descent's names, starting at the index from, may equal others. It compares only as many
// names as the shorter of the two has.
func (d descent) agrees(from int, others []string) bool {
	names := d.names[from:]
	shared := min(len(names), len(others))
	return slices.EqualFunc(names[:shared], others[:shared], func(name, other string) bool {
		return name == other || (d.glob && mayMatch(name, other))
	})
}

// routesTo lists the ways to an absolute folder from each directory that the descent may start in. For /a/b they are
// a/b and, unless the descent starts at the root, b.
func (d descent) routesTo(folder descent) (routes [][]string) {
	routes = append(routes, folder.names)
	for i := 1; d.origin != root && i < len(folder.names); i++ {
		routes = append(routes, folder.names[i:])
	}
	return routes
}

// enters reports whether the descent may reach the folder or something in it.
func (d descent) enters(folder descent) bool {
	if folder.origin == root {
		return slices.ContainsFunc(d.routesTo(folder), func(route []string) bool {
			return len(d.names) >= len(route) && d.agrees(0, route)
		})
	}
	for from := 0; from+len(folder.names) <= len(d.names); from++ {
		if d.agrees(from, folder.names) {
			return true
		}
	}
	return false
}

// isParentOf reports whether the descent may lie on the way to the folder.
func (d descent) isParentOf(folder descent) bool {
	if folder.origin == root {
		return slices.ContainsFunc(d.routesTo(folder), func(route []string) bool { return d.agrees(0, route) })
	}
	return d.origin != workingDirectory || d.agrees(0, folder.names)
}

// processName matches a name under /proc that may be a process's directory.
var processName = regexp.MustCompile(`^(self|thread-self|\d+)$|[*?[]`)

// entersProcessLinks reports whether the descent may go into /proc or /dev/fd, whose links lead to every folder and
// open file.
func (d descent) entersProcessLinks() bool {
	switch {
	case len(d.names) == 0:
		return false
	case d.agrees(0, []string{"proc"}):
		return d.origin == root || len(d.names) == 1 || processName.MatchString(d.names[1])
	default:
		return len(d.names) > 1 && d.agrees(0, []string{"dev", "fd"})
	}
}

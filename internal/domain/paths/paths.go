// Package paths decides from a path's text alone whether it may lead into a folder.
//
// It reads no disk. A relative path is tried from every directory outside the
// folder, and a doubt counts as a match. Letter case is ignored, as some file systems ignore it.
package paths

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// MaxBytes bounds a path and a folder. A longer one matches everything.
const MaxBytes = 4096

// Path is the name of a file or a directory.
type Path struct {
	Text string
	// Glob says that the wildcards *, ? and [ in the text stand for other names.
	Glob bool
}

// From returns the path as it is meant in a working directory. If the directory is relative or empty, the path stays as it is.
func (p Path) From(directory string) Path {
	if isAnchored(p.Text) || !isAnchored(directory) {
		return p
	}
	return Path{Text: directory + "/" + strings.TrimSpace(p.Text), Glob: p.Glob}
}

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
	legs, known := split(text, p.Glob)
	if !known {
		return true
	}
	target := parseFolder(folder)
	for _, leg := range legs {
		if leg.enters(target) || leg.entersProcessLinks() || (leg.anyDepth && leg.isParentOf(target)) {
			return true
		}
	}
	return recursive && legs[len(legs)-1].isParentOf(target)
}

// origin is where a sequence of names starts.
type origin int

const (
	workingDirectory origin = iota
	root
	// elsewhere is the home directory, or wherever .. leads.
	elsewhere
)

// leg is a part of a path that only descends. A path is split at each .., because after a symbolic link, .. can lead anywhere.
type leg struct {
	origin origin
	names  []string
	glob   bool
	// anyDepth says that the names are followed by **.
	anyDepth bool
}

// split returns the legs of a path, of which there is at least one. It returns false if the path could lead anywhere.
func split(text string, glob bool) (legs []leg, known bool) {
	names := strings.Split(text, "/")
	current := leg{glob: glob}
	switch {
	case strings.HasPrefix(text, "/"):
		current.origin = root
	case names[0] == "~":
		current.origin, names = elsewhere, names[1:]
	case strings.HasPrefix(text, "~"):
		return nil, false
	}
	for _, name := range names {
		switch {
		case name == "" || name == ".":
		case name == "..":
			legs = append(legs, current)
			current = leg{origin: elsewhere, glob: glob}
		case glob && mayExpandToDots(name):
			return nil, false
		case glob && strings.Contains(name, "**"):
			current.anyDepth = true
		case !current.anyDepth:
			current.names = append(current.names, name)
		}
	}
	return append(legs, current), true
}

// mayExpandToDots reports whether a pattern may stand for . or .., which a leading wildcard never does.
func mayExpandToDots(pattern string) bool {
	return strings.HasPrefix(pattern, ".") && (mayMatch(pattern, ".") || mayMatch(pattern, ".."))
}

// mayMatch compares only the text before a pattern's first wildcard and after its last, which holds in every dialect of globs.
func mayMatch(pattern, name string) bool {
	first := strings.IndexAny(pattern, "*?[")
	if first < 0 {
		return pattern == name
	}
	last := max(first, strings.LastIndexAny(pattern, "*?]"))
	return strings.HasPrefix(name, pattern[:first]) && strings.HasSuffix(name, pattern[last+1:])
}

func parseFolder(folder string) leg {
	folder = path.Clean(strings.ToLower(folder))
	parsed := leg{origin: workingDirectory}
	if path.IsAbs(folder) {
		parsed.origin = root
	}
	parsed.names = slices.DeleteFunc(strings.Split(folder, "/"), func(name string) bool {
		return name == "" || name == "." || name == ".." || name == "~"
	})
	return parsed
}

// agrees reports whether the leg's names from an index on may equal other names, as far as both go.
func (l leg) agrees(from int, others []string) bool {
	names := l.names[from:]
	shared := min(len(names), len(others))
	return slices.EqualFunc(names[:shared], others[:shared], func(name, other string) bool {
		return name == other || (l.glob && mayMatch(name, other))
	})
}

// routesTo lists the names that lead to an absolute folder from each directory that the leg may start in.
func (l leg) routesTo(folder leg) (routes [][]string) {
	routes = append(routes, folder.names)
	for i := 1; l.origin != root && i < len(folder.names); i++ {
		routes = append(routes, folder.names[i:])
	}
	return routes
}

func (l leg) enters(folder leg) bool {
	if folder.origin == root {
		return slices.ContainsFunc(l.routesTo(folder), func(route []string) bool {
			return len(l.names) >= len(route) && l.agrees(0, route)
		})
	}
	for from := 0; from+len(folder.names) <= len(l.names); from++ {
		if l.agrees(from, folder.names) {
			return true
		}
	}
	return false
}

func (l leg) isParentOf(folder leg) bool {
	if folder.origin == root {
		return slices.ContainsFunc(l.routesTo(folder), func(route []string) bool { return l.agrees(0, route) })
	}
	return l.origin != workingDirectory || l.agrees(0, folder.names)
}

var processName = regexp.MustCompile(`^(self|thread-self|\d+)$|[*?[]`)

// entersProcessLinks reports whether the leg may go into /proc or /dev/fd, whose links lead to every folder and open file.
func (l leg) entersProcessLinks() bool {
	switch {
	case len(l.names) == 0:
		return false
	case l.agrees(0, []string{"proc"}):
		return l.origin == root || len(l.names) == 1 || processName.MatchString(l.names[1])
	default:
		return len(l.names) > 1 && l.agrees(0, []string{"dev", "fd"})
	}
}

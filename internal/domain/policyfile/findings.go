package policyfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// fieldPath is the path of a value in the file, such as tools[2].risk_tier.
type fieldPath string

func (p fieldPath) field(name string) fieldPath {
	return fieldPath(strings.TrimPrefix(string(p)+"."+name, "."))
}
func (p fieldPath) item(index int) fieldPath { return fieldPath(fmt.Sprintf("%s[%d]", p, index)) }
func (p fieldPath) parent() fieldPath        { return p[:max(strings.LastIndexAny(string(p), ".["), 0)] }

// findings collects errors or warnings, each with its path, file and line.
type findings struct {
	*sources
	list []finding
	// omitted counts the findings beyond MaxFindings.
	omitted int
	// suppressed holds the paths at and under which nothing more is reported, so that one mistake gives one error.
	suppressed map[fieldPath]bool
	// origins leads from each field that a tool inherits to the default that supplies it.
	origins map[fieldPath]fieldPath
}

// finding has its line as sources numbers it.
type finding struct {
	at      fieldPath
	line    int
	message string
}

// addf adds a finding. If the path is not written in the file, the finding gets the line of its nearest parent that is.
// A finding about an inherited value is moved to the default that supplies it.
func (f *findings) addf(at fieldPath, format string, args ...any) {
	if f.isSuppressed(at) {
		return
	}
	for outer := at; outer != ""; outer = outer.parent() {
		if origin, inherited := f.origins[outer]; inherited {
			f.addf(origin+at[len(outer):], format, args...)
			return
		}
	}
	f.addOnLine(f.lineOf(at), at, fmt.Sprintf(format, args...))
}

// addOnLine adds a finding, unless the list has the same one.
func (f *findings) addOnLine(line int, at fieldPath, message string) {
	switch found := (finding{at, line, message}); {
	case slices.Contains(f.list, found):
	case len(f.list) == MaxFindings:
		f.omitted++
	default:
		f.list = append(f.list, found)
	}
}

func (f *findings) isSuppressed(at fieldPath) bool {
	for outer := at; outer != ""; outer = outer.parent() {
		if f.suppressed[outer] {
			return true
		}
	}
	return false
}

// rejectf adds a finding, and suppresses any further ones about the same value.
func (f *findings) rejectf(at fieldPath, format string, args ...any) {
	f.addf(at, format, args...)
	f.suppress(at)
}

// suppress drops all later findings at and under a path.
func (f *findings) suppress(at fieldPath) {
	if f.suppressed == nil {
		f.suppressed = map[fieldPath]bool{}
	}
	f.suppressed[at] = true
}

// sorted returns the findings in the order of their files and lines, followed by a count of those that were omitted.
func (f *findings) sorted() (sorted []api.Finding) {
	slices.SortStableFunc(f.list, func(a, b finding) int { return cmp.Compare(a.line, b.line) })
	for _, found := range f.list {
		position := f.position(found.line)
		sorted = append(sorted, api.Finding{File: position.File, Line: position.Line, Path: f.localPath(found.at), Message: found.message})
	}
	if f.omitted > 0 {
		return append(sorted, api.Finding{Message: fmt.Sprintf("and %d more", f.omitted)})
	}
	return sorted
}

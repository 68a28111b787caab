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

// findings collects errors or warnings, each with its path and line.
type findings struct {
	// lines gives the line of each path that is written in the file.
	lines map[fieldPath]int
	list  []api.Finding
	// omitted counts the findings beyond MaxFindings.
	omitted int
	// suppressed holds the paths at and under which nothing more is reported, so that one mistake gives one error.
	suppressed map[fieldPath]bool
}

// addf adds a finding. If the path is not written in the file, the finding gets the line of its nearest parent that is.
func (f *findings) addf(at fieldPath, format string, args ...any) {
	for outer := at; outer != ""; outer = outer.parent() {
		if f.suppressed[outer] {
			return
		}
	}
	if len(f.list) == MaxFindings {
		f.omitted++
		return
	}
	written := at
	for written != "" && f.lines[written] == 0 {
		written = written.parent()
	}
	f.list = append(f.list, api.Finding{Path: string(at), Line: f.lines[written], Message: fmt.Sprintf(format, args...)})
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

// sorted returns the findings in the order of their lines, followed by a count of those that were omitted.
func (f *findings) sorted() []api.Finding {
	slices.SortStableFunc(f.list, func(a, b api.Finding) int { return cmp.Compare(a.Line, b.Line) })
	if f.omitted > 0 {
		return append(f.list, api.Finding{Message: fmt.Sprintf("and %d more", f.omitted)})
	}
	return f.list
}

// Package policyfile reads a policy as people write it, and says what is wrong or risky in it, and where.
package policyfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxBytes bounds a policy file, and its stored JSON.
	MaxBytes = 32 << 20
	// MaxDepth bounds its nesting.
	MaxDepth = 64
	// MaxFindings bounds the faults, or warnings, that are listed.
	MaxFindings = 500

	// expansion is how many times its own size a file may grow to while it is read.
	expansion = 100
)

// File is a policy that has been read and found free of faults.
type File struct {
	*policy.Policy
	lines map[place]int
	// catalogWarnings were found while models were completed, since the policy no longer shows what it left out.
	catalogWarnings []api.Finding
}

// Read reads YAML or JSON, and completes its models from the price table.
// If anything is wrong, the error is an *api.Problem that lists every fault.
func Read(source []byte) (*File, error) {
	faults := &findings{lines: map[place]int{}}
	document := new(policy.Document)
	if root := parse(source, faults); root != nil {
		filler := &filler{findings: faults, room: min(expansion*len(source)+MaxBytes/4, 8*MaxBytes)}
		filler.fill(reflect.ValueOf(document).Elem(), root, "", 1)
		warnings := &findings{lines: faults.lines}
		each("models", document.Models, resolver{faults: faults, warnings: warnings}.resolve)
		file := &File{Policy: policy.New(document), lines: faults.lines, catalogWarnings: warnings.list}
		if filler.room >= 0 {
			(&checker{findings: faults, Policy: file.Policy}).checkAll()
		}
		if len(faults.list) == 0 {
			return file, nil
		}
	}
	problem := api.CodeInvalidPolicy.Problemf("the policy was not applied, because of these faults:")
	problem.Errors = faults.sorted()
	return nil, problem
}

// place is a path into the file, such as tools[2].risk_tier.
type place string

func (p place) field(name string) place { return place(strings.TrimPrefix(string(p)+"."+name, ".")) }
func (p place) item(index int) place    { return place(fmt.Sprintf("%s[%d]", p, index)) }
func (p place) parent() place           { return p[:max(strings.LastIndexAny(string(p), ".["), 0)] }

// findings collects what is found at places, and knows their lines.
type findings struct {
	lines   map[place]int
	list    []api.Finding
	omitted int
	// unread holds the places whose value could not be read, so that one fault is not reported as several.
	unread map[place]bool
}

func (f *findings) addf(at place, format string, args ...any) {
	for outer := at; outer != ""; outer = outer.parent() {
		if f.unread[outer] {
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

// unreadablef reports a value that could not be read.
func (f *findings) unreadablef(at place, format string, args ...any) {
	f.addf(at, format, args...)
	f.passOver(at)
}

// passOver keeps any more from being said about a place.
func (f *findings) passOver(at place) {
	if f.unread == nil {
		f.unread = map[place]bool{}
	}
	f.unread[at] = true
}

func (f *findings) sorted() []api.Finding {
	slices.SortStableFunc(f.list, func(a, b api.Finding) int { return cmp.Compare(a.Line, b.Line) })
	if f.omitted > 0 {
		return append(f.list, api.Finding{Message: fmt.Sprintf("and %d more", f.omitted)})
	}
	return f.list
}

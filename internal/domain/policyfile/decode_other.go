package policyfile

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Decoded is a file other than a policy that has been decoded as a policy is, with the same rules and messages. Its
// paths have the form tests[2].name.
type Decoded struct {
	errs     *findings
	complete bool
}

// Decode decodes YAML or JSON into the struct that target points to, by its JSON tags. It reports ifEmpty as the error
// of a file that has no content but comments.
func Decode(file api.PolicyFile, target any, ifEmpty string) *Decoded {
	errs := &findings{sources: &sources{lines: map[fieldPath]int{}, names: []string{file.Name}, firstLines: []int{1}}}
	root, fault := parse(file.Content)
	switch {
	case fault != nil:
		errs.addOnLine(max(fault.line, 1), "", fault.message)
		return &Decoded{errs: errs}
	case root == nil:
		errs.addOnLine(1, "", ifEmpty)
		return &Decoded{errs: errs}
	}
	d := &decoder{findings: errs, bytesLeft: min(minExpandedBytes+maxExpansion*len(file.Content), maxExpandedBytes)}
	d.decode(reflect.ValueOf(target).Elem(), root, "", 1)
	return &Decoded{errs: errs, complete: !d.stopped() && root.Kind == yaml.MappingNode}
}

// HasSection reports whether a file can be parsed, and has a top-level field of a policy.
func HasSection(source []byte) bool {
	root, _ := parse(source)
	if root == nil || root.Kind != yaml.MappingNode {
		return false
	}
	for pair := range slices.Chunk(root.Content, 2) {
		if slices.Contains(FieldNames[policy.Document](), pair[0].Value) {
			return true
		}
	}
	return false
}

// IsComplete reports whether all of the file was decoded. If not, further checks would report false errors.
func (d *Decoded) IsComplete() bool { return d.complete }

// Line returns the line of a path, or 0 if the file does not have it.
func (d *Decoded) Line(path string) int { return d.errs.lines[fieldPath(path)] }

// IsWritten reports whether the file has a path, even with no value.
func (d *Decoded) IsWritten(path string) bool { return d.Line(path) != 0 }

// Addf adds an error, unless the value at the path could not be decoded and so has one already.
func (d *Decoded) Addf(path, format string, args ...any) {
	d.errs.addf(fieldPath(path), format, args...)
}

// Findings returns the errors, in the order of their lines.
func (d *Decoded) Findings() []api.Finding { return d.errs.sorted() }

// FieldNames returns the names that a file uses for the fields of a struct. The result must not be changed.
func FieldNames[T any]() []string { return shapeOf(reflect.TypeFor[T]()).names }

// Hint returns a suggestion to append to a message about an unknown name, or "".
func Hint(name string, candidates []string) string { return hint(name, candidates) }

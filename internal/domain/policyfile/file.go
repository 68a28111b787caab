package policyfile

import (
	"reflect"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxBytes limits the size of a policy file, and of its stored JSON.
	//remit:limit Policies | bytes | A policy
	MaxBytes = 32 << 20
	// MaxDepth limits how deeply a file may nest.
	//remit:limit Policies | levels | Nesting of a policy
	MaxDepth = 64
	// MaxFindings limits how many errors, or warnings, are listed. The rest are only counted.
	MaxFindings = 500

	// YAML aliases can make a small file expand without end. A file's expanded size is limited to minExpandedBytes plus
	// maxExpansion times its own size, and to maxExpandedBytes.
	maxExpansion     = 100
	minExpandedBytes = MaxBytes / 4
	maxExpandedBytes = 8 * MaxBytes
)

// File is a policy that has been read and has no errors.
type File struct {
	*policy.Policy
	// lines gives the line of each path that the file has, for Warnings.
	lines map[fieldPath]int
	// catalogWarnings holds the warnings that arose while models were completed from the price table. They cannot be
	// found later, because the completed policy does not show which fields were left out.
	catalogWarnings []api.Finding
}

// Read reads and checks a policy in YAML or JSON, and completes its models from the price table. If the policy is
// invalid, the error is an *api.Problem that lists every error with its line.
func Read(source []byte) (*File, error) {
	errs := &findings{lines: map[fieldPath]int{}}
	root := parse(source, errs)
	if root == nil {
		return nil, invalidPolicy(errs)
	}

	document := new(policy.Document)
	d := &decoder{findings: errs, bytesLeft: min(minExpandedBytes+maxExpansion*len(source), maxExpandedBytes)}
	d.decode(reflect.ValueOf(document).Elem(), root, "", 1)

	warnings := &findings{lines: errs.lines}
	each("models", document.Models, resolver{errs: errs, warnings: warnings}.resolve)

	file := &File{Policy: policy.New(document), lines: errs.lines, catalogWarnings: warnings.list}
	if !d.stopped() { // otherwise the document is incomplete, and checking it would report false errors
		(&checker{findings: errs, Policy: file.Policy}).checkAll()
	}
	if len(errs.list) > 0 {
		return nil, invalidPolicy(errs)
	}
	return file, nil
}

func invalidPolicy(errs *findings) error {
	problem := api.CodeInvalidPolicy.Problemf("the policy was not applied, because of these errors:")
	problem.Errors = errs.sorted()
	return problem
}

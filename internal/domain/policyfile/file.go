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
	*sources
	// entries gives the path of each entry that has an id.
	entries map[entryID]fieldPath
	// catalogWarnings holds the warnings that arose while models were completed from the price table. They cannot be
	// found later, because the completed policy does not show which fields were left out.
	catalogWarnings []finding
}

// Read is ReadFiles for a policy in one file that has no name.
func Read(source []byte) (*File, error) { return ReadFiles([]api.PolicyFile{{Content: source}}) }

// ReadFiles reads and checks a policy from files in YAML or JSON. It completes models from the price table, and tools
// from their servers. If the policy is invalid, the error is an *api.Problem that lists every error with its file and
// line.
func ReadFiles(files []api.PolicyFile) (*File, error) {
	size := 0
	for _, file := range files {
		size += len(file.Content)
	}
	if size > MaxBytes || len(files) > MaxFiles {
		return nil, api.CodeTooLarge.Problemf("a policy may have %d MiB in %d files", MaxBytes>>20, MaxFiles)
	}
	written := &sources{lines: map[fieldPath]int{}, firstEntries: map[string][]int{}}
	errs := &findings{sources: written, origins: map[fieldPath]fieldPath{}}
	roots := parseFiles(files, errs)
	if roots == nil {
		return nil, invalidPolicy(errs)
	}

	document := new(policy.Document)
	d := &decoder{findings: errs, bytesLeft: min(minExpandedBytes+maxExpansion*size, maxExpandedBytes)}
	d.decode(reflect.ValueOf(document).Elem(), d.join(roots), "", 1)
	if d.stopped() { // the document is incomplete, and checking it would report false errors
		return nil, invalidPolicy(errs)
	}

	warnings := &findings{sources: written}
	each("models", document.Models, resolver{errs: errs, warnings: warnings}.resolve)
	completeTools(document, errs)

	file := &File{Policy: policy.New(document), sources: written, entries: map[entryID]fieldPath{}, catalogWarnings: warnings.list}
	(&checker{findings: errs, Policy: file.Policy, entries: file.entries}).checkAll()
	if len(errs.list) > 0 {
		return nil, invalidPolicy(errs)
	}
	return file, nil
}

// Encode returns a policy as the JSON that goes into the log, unless that is too large.
func Encode(document *policy.Document) ([]byte, error) {
	stored, err := document.JSON()
	if len(stored) > MaxBytes {
		return nil, api.CodeTooLarge.Problemf("the policy is larger than %d MiB as JSON", MaxBytes>>20)
	}
	return stored, err
}

func invalidPolicy(errs *findings) error {
	problem := api.CodeInvalidPolicy.Problemf("the policy was not applied, because of these errors:")
	problem.Errors = errs.sorted()
	return problem
}

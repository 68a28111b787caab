package policyfile

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the candidate of which name is most likely a misspelling, or "" if none is close. It gives up on very
// many candidates or a very long name, to limit the work.
func closest(name string, candidates []string) (best string) {
	const maxCandidates, maxNameBytes = 2000, 64
	if len(candidates) > maxCandidates || len(name) > maxNameBytes {
		return ""
	}
	maxDistance := min(len(name)/3, 3)
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance <= maxDistance {
			best = candidate
			maxDistance = distance - 1 // a later candidate must be closer
		}
	}
	return best
}

// hint returns a suggestion to append to a message about an unknown name, or "".
func hint(name string, candidates []string) string {
	if meant := closest(name, candidates); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return ""
}

package policyfile

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the candidate that a name is most likely a misspelling of, or "".
func closest(name string, candidates []string) (best string) {
	const mostCandidates, longestName = 2000, 64
	if len(candidates) > mostCandidates || len(name) > longestName {
		return ""
	}
	within := min(len(name)/3, 3)
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance <= within {
			best, within = candidate, distance-1
		}
	}
	return best
}

func hint(name string, candidates []string) string {
	if meant := closest(name, candidates); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return ""
}

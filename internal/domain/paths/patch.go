package paths

import (
	"regexp"
	"strings"
)

var patchHeader = regexp.MustCompile(`(?i)^\*\*\*\s*(?:(?:add|update|delete) file|move to):(.*)`)

// InPatch lists the files that a patch adds, changes, deletes or moves to. The patch is in the apply_patch format of
// OpenAI's models. An indented header counts too, because some tools accept one.
func InPatch(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		if header := patchHeader.FindStringSubmatch(strings.TrimSpace(line)); header != nil {
			files = append(files, strings.TrimSpace(header[1]))
		}
	}
	return files
}

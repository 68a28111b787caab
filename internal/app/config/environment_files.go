package config

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// maxEnvironmentFileBytes limits how much of each file EnvironmentFiles searches.
const maxEnvironmentFileBytes = 1 << 20

// setsVariable matches the assignment of one of Remit's variables, or of a model provider's key.
var setsVariable = regexp.MustCompile(`\b(REMIT_[A-Z0-9_]+|(ANTHROPIC|OPENAI)_API_KEY)[ \t]*[=: ]`)

// EnvironmentFiles lists the files from which the process's secret variables may have come, so that a sandbox can hide
// them. These are the files in the usual places that set such a variable. Remit does not load them itself, so it cannot
// know of one that is kept elsewhere.
func (s *Settings) EnvironmentFiles() (files []string) {
	candidates := slices.Concat(
		filesIn(".", envFileNames...),
		filesIn(filepath.Dir(s.File), envFileNames...),
		filesIn("/etc/default", "remit*"),
	)
	if home, err := os.UserHomeDir(); err == nil {
		candidates = append(candidates, filesIn(home, ".env*", ".*rc", ".*profile", ".zshenv", ".*_history")...)
	}
	for _, path := range candidates {
		absolute, err := filepath.Abs(path)
		if err == nil && !slices.Contains(files, absolute) && setsVariable.Match(readStart(path)) {
			files = append(files, absolute)
		}
	}
	return files
}

var envFileNames = []string{".env*", "*.env"}

// filesIn returns the paths of a folder's entries whose names match any of the patterns.
func filesIn(folder string, patterns ...string) (paths []string) {
	entries, _ := os.ReadDir(folder) // an unreadable folder counts as empty
	for _, entry := range entries {
		matches := func(pattern string) bool {
			matched, _ := filepath.Match(pattern, entry.Name())
			return matched
		}
		if slices.ContainsFunc(patterns, matches) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// readStart returns the first maxEnvironmentFileBytes of a file, or nil if it cannot be read. It reads only regular
// files, because reading a pipe could block for ever.
func readStart(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxEnvironmentFileBytes))
	return start
}

package config

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// maxEnvironmentFileBytes is how much of a file EnvironmentFiles searches.
const maxEnvironmentFileBytes = 1 << 20

var setsVariable = regexp.MustCompile(`\b(REMIT_[A-Z0-9_]+|(ANTHROPIC|OPENAI)_API_KEY)[ \t]*[=: ]`)

// EnvironmentFiles lists the files from which the process's variables may have come: those in the usual places that set one of them.
// Remit does not load such files itself, so it cannot know of one that is kept elsewhere.
func (s *Settings) EnvironmentFiles() (files []string) {
	candidates := slices.Concat(filesIn(".", envFileNames...), filesIn(filepath.Dir(s.File), envFileNames...), filesIn("/etc/default", "remit*"))
	if home, err := os.UserHomeDir(); err == nil {
		candidates = append(candidates, filesIn(home, ".env*", ".*rc", ".*profile", ".zshenv", ".*_history")...)
	}
	for _, path := range candidates {
		if absolute, err := filepath.Abs(path); err == nil && !slices.Contains(files, absolute) && setsVariable.Match(startOf(path)) {
			files = append(files, absolute)
		}
	}
	return files
}

var envFileNames = []string{".env*", "*.env"}

func filesIn(folder string, patterns ...string) (paths []string) {
	entries, _ := os.ReadDir(folder) // one that cannot be read has none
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

// startOf returns nothing for what is not a regular file, since reading a pipe could wait for ever.
func startOf(path string) []byte {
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

package testbed

import (
	"os"
	"path/filepath"
	"sync"
)

// Path returns the absolute path of a file that is named from the repository's root, whichever package the test is in.
func Path(name string) string { return filepath.Join(root(), name) }

var root = sync.OnceValue(func() string {
	for dir := Must(os.Getwd()); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
	}
	panic("the test does not run inside the repository")
})

package chengine

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
)

// Version is that of the package which scripts/install-clickhouse fetches.
const Version = "26.7.3-stable.1"

const libraryName = "libchdb.so"

// DefaultLibrary is the engine beside the binary, as scripts/package has it. Without one, it is where scripts/install-clickhouse puts it.
func DefaultLibrary() string {
	if self, err := os.Executable(); err == nil {
		self, err = filepath.EvalSymlinks(self)
		if beside := filepath.Join(filepath.Dir(self), libraryName); err == nil && isFile(beside) {
			return beside
		}
	}
	cache, _ := os.UserCacheDir() // without one the path is not found, which is reported
	return filepath.Join(cache, "remit", "clickhouse-"+Version, libraryName)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// installCommand fetches the engine. Whoever used `go install` has no checkout, but has the script in Go's module cache.
func installCommand() string {
	const script = "scripts/install-clickhouse"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Sum != "" {
		return fmt.Sprintf("`bash $(go env GOMODCACHE)/%s@%s/%s`", build.Main.Path, build.Main.Version, script)
	}
	return script + " in Remit's source"
}

package chengine

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
)

// Version is the version of the chDB package that scripts/install-clickhouse fetches.
const Version = "26.7.3-stable.1"

const libraryName = "libchdb.so"

// DefaultLibrary returns the path of the chDB library. That is the file beside the executable if there is one, as in an
// archive from scripts/package. Otherwise it is where scripts/install-clickhouse puts the library, whether or not it is
// there yet.
func DefaultLibrary() string {
	if path, found := libraryBesideExecutable(); found {
		return path
	}
	cache, _ := os.UserCacheDir() // Without a cache folder the path does not exist, which Engine.Err reports.
	return filepath.Join(cache, "remit", "clickhouse-"+Version, libraryName)
}

func libraryBesideExecutable() (path string, found bool) {
	self, err := os.Executable()
	if err != nil {
		return "", false
	}
	self, err = filepath.EvalSymlinks(self)
	if err != nil {
		return "", false
	}
	path = filepath.Join(filepath.Dir(self), libraryName)
	info, err := os.Stat(path)
	return path, err == nil && info.Mode().IsRegular()
}

// installCommand tells the user how to fetch the library. Someone who used `go install` has no checkout, but has the
// script in Go's module cache.
func installCommand() string {
	const script = "scripts/install-clickhouse"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Sum != "" {
		return fmt.Sprintf("`bash $(go env GOMODCACHE)/%s@%s/%s`", build.Main.Path, build.Main.Version, script)
	}
	return script + " in Remit's source"
}

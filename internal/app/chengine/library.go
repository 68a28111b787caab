package chengine

import (
	"os"
	"path/filepath"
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

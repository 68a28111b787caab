package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installationParts are the paths under an installation's prefix that its executables need.
var installationParts = strings.Fields("lib lib64 libexec ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf etc/npmrc pyvenv.cfg")

// codeGrants lets a program read an executable or a script, and the code that is installed with it.
func codeGrants(path string) []grant {
	resolved, links, err := resolve(path)
	if err != nil {
		return nil
	}
	grants := append(readable(resolved), surroundingCode(resolved)...)
	for _, l := range links {
		grants = append(grants, installationGrants(filepath.Dir(l.path))...)
	}
	for i := range grants {
		grants[i].links = links
	}
	return grants
}

// surroundingCode grants the package, the installation or the project that a file belongs to.
func surroundingCode(path string) []grant {
	if outside, _, isPackage := strings.Cut(path, "/node_modules/"); isPackage {
		return packageGrants(outside)
	}
	folder := filepath.Dir(path)
	installation := installationGrants(folder)
	if !isScript(path) { // The folder of a compiled program may hold anything, so it is not granted.
		return append(installation, readable(filepath.Join(folder, "lib"))...)
	}
	project := projectOf(folder)
	if project == "" && installation == nil {
		project = folder
	}
	return append(installation, projectGrants(project)...)
}

// installationGrants grants a folder of executables and the libraries beside it. It returns nil for any other folder.
func installationGrants(folder string) (grants []grant) {
	prefix := filepath.Dir(folder)
	switch name := filepath.Base(folder); {
	case name == "shims" && !isShared(prefix): // The prefix belongs to a version manager, such as pyenv.
		return readable(prefix)
	case name == "bin" || name == "sbin":
		for _, part := range append([]string{name}, installationParts...) {
			grants = append(grants, readable(filepath.Join(prefix, part))...)
		}
	}
	return grants
}

// projectOf returns the nearest folder, at or above the given one, that has a project's manifest, or "" if none does.
func projectOf(folder string) string {
	for above := folder; !isShared(above); above = filepath.Dir(above) {
		for _, manifest := range []string{"package.json", "pyproject.toml", "deno.json", "Gemfile", "composer.json"} {
			if _, err := os.Stat(filepath.Join(above, manifest)); err == nil {
				return above
			}
		}
	}
	return ""
}

// projectGrants lets a program read a folder of its code, and create scratch files in it.
func projectGrants(folder string) []grant {
	switch {
	case folder == "":
		return nil
	case isShared(folder):
		return packageGrants(folder)
	default:
		return append(packageGrants(folder), grant{path: folder, access: readWithScratch})
	}
}

// packageGrants grants the places where Node.js looks for packages: in a folder, and in each folder above it.
func packageGrants(folder string) (grants []grant) {
	for folder = filepath.Join("/", folder); ; folder = filepath.Dir(folder) {
		grants = append(grants, readable(filepath.Join(folder, "node_modules"), filepath.Join(folder, "package.json"))...)
		if folder == "/" {
			return grants
		}
	}
}

// interpreterOf returns the program that a script's #! line names, or "". For "#!/usr/bin/env NAME", it looks for NAME
// in searchPath, which has the form of PATH, and returns env itself if NAME is not there.
func interpreterOf(script, searchPath string) string {
	line, isScript := strings.CutPrefix(firstLine(script), "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 || !filepath.IsAbs(words[0]) {
		return ""
	}
	at := slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") })
	if filepath.Base(words[0]) != "env" || at < 0 {
		return words[0]
	}
	for _, folder := range filepath.SplitList(searchPath) {
		candidate := filepath.Join(folder, words[1+at])
		_, err := os.Stat(candidate) //nolint:gosec // the script and the folders are the operator's
		if err == nil && filepath.IsAbs(candidate) {
			return candidate
		}
	}
	return words[0]
}

// firstLine returns the first line of a regular file, or "". It reads only as much as Linux does to find an
// interpreter.
func firstLine(path string) string {
	const maxBytes = 256
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}

package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// moduleSource is the parsed source of a module, and of the standard packages math and time. That is enough to evaluate
// its limits, and far quicker than compiling its dependencies.
type moduleSource struct {
	positions *token.FileSet
	packages  []*sourcePackage
}

type sourcePackage struct {
	path  string
	files []*ast.File
	// checked is nil until the package has been type-checked.
	checked *types.Package
}

// loadSource parses the module in the folder root, without its tests.
func loadSource(root string) (*moduleSource, error) {
	list := exec.Command("go", "list", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}{{range .GoFiles}}\t{{.}}{{end}}", "./...", "math", "time")
	list.Dir = root
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}

	source := &moduleSource{positions: token.NewFileSet()}
	for line := range strings.Lines(string(output)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		pkg := &sourcePackage{path: fields[0]}
		for _, name := range fields[2:] {
			file, err := parser.ParseFile(source.positions, filepath.Join(fields[1], name), nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			pkg.files = append(pkg.files, file)
		}
		source.packages = append(source.packages, pkg)
	}
	return source, nil
}

// check type-checks the declarations of a package, once. It ignores errors, because most imports are not loaded. A
// constant that depends on one of those gets an unknown value, and never a wrong one.
func (s *moduleSource) check(pkg *sourcePackage) *types.Package {
	if pkg.checked == nil {
		config := types.Config{Importer: s, IgnoreFuncBodies: true, Error: func(error) {}}
		pkg.checked, _ = config.Check(pkg.path, s.positions, pkg.files, nil)
	}
	return pkg.checked
}

// Import implements [types.Importer].
func (s *moduleSource) Import(path string) (*types.Package, error) {
	for _, pkg := range s.packages {
		if pkg.path == path {
			return s.check(pkg), nil
		}
	}
	return nil, fmt.Errorf("%s is not loaded", path)
}

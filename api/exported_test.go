package api_test

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Other programs cannot import an internal package, and pkg.go.dev does not show its types as part of this API. So no
// exported name of a public package may lead to one, whether by an alias, a field, a method or a signature.
func TestThePublicAPINeedsNoInternalType(t *testing.T) {
	const module = "github.com/remit-gateway/remit/"
	public := []string{module + "api", module + "client", module + "events"}
	imports := newImporter(t, public)
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		names := slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
		if len(names) == 0 {
			t.Errorf("%s has no exported names", path)
		}
		for _, name := range names {
			w := walker{t: t, pkg: pkg, name: name, seen: map[types.Type]bool{}}
			w.walk(pkg.Scope().Lookup(name).Type())
		}
	}
}

// newImporter returns an importer that reads the compiler's export data for some packages.
func newImporter(t *testing.T, paths []string) types.Importer {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	var stderr bytes.Buffer
	list.Stderr = &stderr
	output, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	files := strings.Split(string(output), "\n")
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[slices.Index(paths, path)])
	})
}

// walker visits every type that a user of one exported name can reach, and reports those from internal packages.
type walker struct {
	t    *testing.T
	pkg  *types.Package
	name string
	seen map[types.Type]bool
}

func (w walker) walk(typ types.Type) {
	if w.seen[typ] {
		return
	}
	w.seen[typ] = true
	switch typ := typ.(type) {
	case *types.Alias:
		w.check(typ.Obj())
		w.walk(typ.Rhs())
	case *types.Named:
		w.walkNamed(typ)
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Exported() || field.Embedded() {
				w.walk(field.Type())
			}
		}
	case *types.Interface:
		for method := range typ.Methods() {
			w.walk(method.Type())
		}
	case *types.Signature:
		w.walk(typ.Params())
		w.walk(typ.Results())
	case *types.Tuple:
		for variable := range typ.Variables() {
			w.walk(variable.Type())
		}
	case *types.TypeParam:
		w.walk(typ.Constraint())
	case *types.Map:
		w.walk(typ.Key())
		w.walk(typ.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		w.walk(typ.Elem())
	}
}

func (w walker) walkNamed(named *types.Named) {
	w.check(named.Obj())
	for argument := range named.TypeArgs().Types() {
		w.walk(argument)
	}
	if named.Obj().Pkg() != w.pkg {
		return // The package that declares a type is responsible for its fields and methods.
	}
	w.walk(named.Underlying())
	for method := range named.Methods() {
		if method.Exported() {
			w.walk(method.Type())
		}
	}
}

func (w walker) check(typeName *types.TypeName) {
	if pkg := typeName.Pkg(); pkg != nil && slices.Contains(strings.Split(pkg.Path(), "/"), "internal") {
		w.t.Errorf("%s.%s needs the internal type %s.%s", w.pkg.Name(), w.name, pkg.Path(), typeName.Name())
	}
}

package policy

import (
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/remit-gateway/remit/internal/domain/paths"
	"github.com/remit-gateway/remit/internal/domain/shell"
)

// functions is the CEL library with which conditions judge shell commands and paths.
type functions struct{}

// CompileOptions implements cel.Library.
func (functions) CompileOptions() []cel.EnvOption {
	script, text := cel.ObjectType("shell.Script"), cel.StringType
	return []cel.EnvOption{
		ext.NativeTypes(reflect.TypeFor[shell.Script](), ext.ParseStructTags(true)),
		func(env *cel.Env) (*cel.Env, error) {
			parse := func(source ref.Val) ref.Val { return env.CELTypeAdapter().NativeToValue(shell.Parse(stringOf(source))) }
			return cel.Function("shell", cel.Overload("shell", []*cel.Type{text}, script, cel.UnaryBinding(parse)))(env)
		},
		cel.Function("touches",
			cel.MemberOverload("touches_anywhere", []*cel.Type{script, text}, cel.BoolType, cel.FunctionBinding(touches)),
			cel.MemberOverload("touches_from", []*cel.Type{script, text, text}, cel.BoolType, cel.FunctionBinding(touches))),
		cel.Function("resolve", cel.Overload("resolve", []*cel.Type{text, text}, text, cel.BinaryBinding(resolve))),
		pathFunction("inside", paths.Path.Inside),
		pathFunction("reaches", paths.Path.Reaches),
		cel.Function("patchPaths", cel.Overload("patchPaths", []*cel.Type{text}, cel.ListType(text), cel.UnaryBinding(patchPaths))),
	}
}

// ProgramOptions implements cel.Library. It gives each function a cost that grows with its work, so that
// MaxExpressionCost limits these functions too.
func (functions) ProgramOptions() []cel.ProgramOption {
	comparePaths := func(args []ref.Val) int { return min(len(stringOf(args[0]))+len(stringOf(args[1])), 2*paths.MaxBytes) }
	compareScript := func(args []ref.Val) int {
		cwd := cwdOf(args)
		return scriptOf(args[0]).PathCount(cwd) * (1 + (len(stringOf(args[1]))+len(cwd))/10)
	}
	return []cel.ProgramOption{cel.CostTrackerOptions(
		costOf("shell", func(args []ref.Val) int { return min(len(stringOf(args[0])), shell.MaxBytes) }),
		costOf("touches_anywhere", compareScript),
		costOf("touches_from", compareScript),
		costOf("resolve", comparePaths),
		costOf("inside", comparePaths),
		costOf("reaches", comparePaths),
		costOf("patchPaths", func(args []ref.Val) int { return len(stringOf(args[0])) / 10 }),
	)}
}

func costOf(overload string, units func(args []ref.Val) int) cost.TrackerOption {
	return cost.OverloadTracker(overload, func(args []ref.Val, _ ref.Val) *uint64 { return new(uint64(1 + units(args))) })
}

// stringOf returns a CEL string's value, and "" for any other type. CEL rejects a call with an argument of the wrong
// type, but still asks for its cost.
func stringOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// scriptOf returns the script in a CEL value, and an opaque script for any other type.
func scriptOf(value ref.Val) *shell.Script {
	if script, ok := value.Value().(*shell.Script); ok {
		return script
	}
	return &shell.Script{Opaque: true}
}

// touches implements script.touches(folder) and script.touches(folder, cwd).
func touches(args ...ref.Val) ref.Val {
	return types.Bool(scriptOf(args[0]).Touches(stringOf(args[1]), cwdOf(args)))
}

func cwdOf(touchesArgs []ref.Val) string {
	if len(touchesArgs) < 3 {
		return ""
	}
	return stringOf(touchesArgs[2])
}

func resolve(path, cwd ref.Val) ref.Val {
	return types.String(paths.Path{Text: stringOf(path)}.From(stringOf(cwd)).Text)
}

// pathFunction declares the CEL function name(path, folder). The path is not treated as a glob, because file names such
// as [id].tsx are common.
func pathFunction(name string, test func(paths.Path, string) bool) cel.EnvOption {
	binding := cel.BinaryBinding(func(path, folder ref.Val) ref.Val {
		return types.Bool(test(paths.Path{Text: stringOf(path)}, stringOf(folder)))
	})
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType, binding))
}

// patchPaths lists the files that a patch names. It is an error if there are none, so that a patch in an unknown format
// is not taken to be harmless.
func patchPaths(patch ref.Val) ref.Val {
	files := paths.InPatch(stringOf(patch))
	if len(files) == 0 {
		return types.NewErr("the patch names no file")
	}
	return types.NewStringList(types.DefaultTypeAdapter, files)
}

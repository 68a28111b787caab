package policy

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/remit-gateway/remit/events"
)

const (
	// MaxExpressionCost limits the work of one evaluation, in CEL's units: about one for each operation or ten bytes
	// scanned.
	//remit:limit Policies | units | One evaluation of a condition
	MaxExpressionCost = 1_000_000
	// MaxExpressionLength limits the number of characters in an expression.
	MaxExpressionLength = 8192
)

// The errors of evaluating an expression. CEL's own errors are never passed on, because they can quote arguments.
var (
	ErrTooCostly    = errors.New("it takes too much work on arguments of this size")
	ErrNotEvaluated = errors.New("an argument that it reads is missing, or of another type")
)

// environment declares the variables and functions that a condition can use.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("arguments", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("agent", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("user", cel.StringType), cel.Variable("model", cel.StringType), cel.Variable("tenant", cel.StringType),
		cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(MaxExpressionLength),
		cel.ASTValidators(cel.ValidateRegexLiterals()), ext.Strings(), ext.Sets(), cel.Lib(functions{}),
	)
})

// Expression is a compiled CEL condition.
type Expression struct {
	// Reads lists the arguments that the expression uses, each as a path of keys. Array indexes are not part of a path.
	Reads [][]string
	// ReadsUser and ReadsAgent say whether the expression uses the variables user and agent.
	ReadsUser, ReadsAgent bool
	program               cel.Program
}

// Expression compiles a condition. The result, or the error, is cached for all rules of this policy that have the same
// source.
func (p *Policy) Expression(source string) (*Expression, error) {
	type result struct {
		expression *Expression
		err        error
	}
	cached, _ := p.programs.Load(source)
	compiled, ok := cached.(result)
	if !ok {
		compiled.expression, compiled.err = compileExpression(source)
		p.programs.Store(source, compiled)
	}
	return compiled.expression, compiled.err
}

func compileExpression(source string) (*Expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, err := compileBoolean(env, source)
	if err != nil {
		return nil, err
	}
	expression := new(Expression)
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher()) {
		switch path := pathOf(node); {
		case len(path) == 0:
			// The node does not read a variable.
		case len(path) == 1:
			expression.ReadsUser = expression.ReadsUser || path[0] == "user"
			expression.ReadsAgent = expression.ReadsAgent || path[0] == "agent"
		case path[0] == "arguments":
			expression.Reads = append(expression.Reads, path[1:])
		case path[0] == "agent" && path[1] != "id" && path[1] != "version":
			return nil, fmt.Errorf("agent has an id and a version, and no %s", path[1])
		}
	}
	expression.program, err = env.Program(checked, cel.CostLimit(MaxExpressionCost), cel.EvalOptions(cel.OptOptimize))
	return expression, err
}

// compileBoolean parses and checks an expression that must give true or false.
func compileBoolean(env *cel.Env, source string) (*cel.Ast, error) {
	checked, issues := env.Compile(source)
	if errs := issues.Errors(); len(errs) > 0 {
		return nil, fmt.Errorf("%s (at character %d)", errs[0].Message, errs[0].Location.Column()+1)
	}
	if output := checked.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, and must give true or false", output)
	}
	return checked, nil
}

// pathOf returns the name of the variable that a node reads, followed by the keys that it selects. It returns nil for
// any other kind of node.
func pathOf(node ast.NavigableExpr) []string {
	children := node.Children()
	switch {
	case node.Kind() == ast.IdentKind:
		return pathOfIdentifier(node)
	case node.Kind() == ast.SelectKind:
		return extend(pathOf(children[0]), node.AsSelect().FieldName())
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.Index:
		if key, ok := children[1].AsLiteral().(types.String); ok {
			return extend(pathOf(children[0]), string(key))
		}
		if _, ok := children[1].AsLiteral().(types.Int); ok {
			return pathOf(children[0])
		}
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.In:
		// In `"a" in x`, "a" is a key only if x is an object. That is certain only when x is arguments itself.
		if key, ok := children[0].AsLiteral().(types.String); ok && children[1].AsIdent() == "arguments" {
			return extend(pathOf(children[1]), string(key))
		}
	}
	return nil
}

// pathOfIdentifier resolves a macro's loop variable to the list that it ranges over: in
// arguments.items.all(i, i.price < 5), the path of i is arguments.items. Any other identifier is its own path.
func pathOfIdentifier(node ast.NavigableExpr) []string {
	inner := node
	for {
		outer, ok := inner.Parent()
		if !ok {
			return []string{node.AsIdent()}
		}
		if outer.Kind() == ast.ComprehensionKind {
			loop := outer.AsComprehension()
			if loop.IterVar() == node.AsIdent() && loop.IterRange().ID() != inner.ID() {
				return pathOf(outer.Children()[0])
			}
		}
		inner = outer
	}
}

func extend(path []string, key string) []string {
	if path == nil {
		return nil
	}
	return append(slices.Clip(path), key)
}

// Holds evaluates the condition for a call, using its names whether they are trusted or only asserted. The error is
// ErrTooCostly or ErrNotEvaluated.
func (e *Expression) Holds(call *events.Call, arguments map[string]any) (bool, error) {
	return e.evaluate(variables{call: call, arguments: arguments})
}

// ReadsAsserted reports whether the condition uses a name that the call only asserts.
func (e *Expression) ReadsAsserted(call *events.Call) bool {
	return (e.ReadsUser && call.Asserted.User) || (e.ReadsAgent && call.Asserted.Agent)
}

// HoldsUnasserted is like Holds, but uses "" for each name that the call only asserts.
func (e *Expression) HoldsUnasserted(call *events.Call, arguments map[string]any) (bool, error) {
	return e.evaluate(variables{call: call, arguments: arguments, onlyVerified: true})
}

func (e *Expression) evaluate(given variables) (bool, error) {
	value, _, err := e.program.Eval(given)
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return false, ErrTooCostly
	}
	holds, ok := value.(types.Bool)
	if err != nil || !ok {
		return false, ErrNotEvaluated
	}
	return bool(holds), nil
}

// variables implements cel.Activation: it gives an expression the values of one call.
type variables struct {
	call         *events.Call
	arguments    map[string]any
	onlyVerified bool
}

func (v variables) names() events.Names {
	if v.onlyVerified {
		return v.call.Verified()
	}
	return v.call.Names()
}

func (variables) Parent() cel.Activation { return nil }

func (v variables) ResolveName(name string) (any, bool) {
	switch name {
	case "arguments":
		return v.arguments, true
	case "agent":
		return map[string]string{"id": v.names().Agent, "version": v.names().AgentVersion}, true
	case "user":
		return v.names().User, true
	case "model":
		return v.call.Model, true
	case "tenant":
		return v.call.Tenant, true
	default:
		return nil, false
	}
}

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
	// MaxExpressionCost bounds one evaluation, in CEL's units: about one for each operation or ten bytes scanned.
	MaxExpressionCost = 1_000_000
	// MaxExpressionLength bounds an expression's characters.
	MaxExpressionLength = 8192
)

// Why an expression has no value. CEL's own errors can quote arguments, and so are never passed on.
var (
	ErrTooCostly    = errors.New("it takes too much work on arguments of this size")
	ErrNotEvaluated = errors.New("an argument that it reads is missing, or of another type")
)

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
	// Reads lists the arguments that it names, each as its path of keys. Steps into arrays are left out.
	Reads [][]string
	// ReadsUser and ReadsAgent say whether it uses those variables.
	ReadsUser, ReadsAgent bool
	program               cel.Program
}

// Expression compiles a condition, once for all the rules of this policy that share it.
func (p *Policy) Expression(source string) (*Expression, error) {
	type result struct {
		expression *Expression
		err        error
	}
	known, _ := p.programs.Load(source)
	compiled, ok := known.(result)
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
	checked, issues := env.Compile(source)
	if faults := issues.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("%s (at character %d)", faults[0].Message, faults[0].Location.Column()+1)
	}
	if output := checked.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, and must give true or false", output)
	}
	expression := new(Expression)
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher()) {
		switch path := pathOf(node); {
		case len(path) == 1:
			expression.ReadsUser = expression.ReadsUser || path[0] == "user"
			expression.ReadsAgent = expression.ReadsAgent || path[0] == "agent"
		case len(path) == 0:
		case path[0] == "arguments":
			expression.Reads = append(expression.Reads, path[1:])
		case path[0] == "agent" && path[1] != "id" && path[1] != "version":
			return nil, fmt.Errorf("agent has an id and a version, and no %s", path[1])
		}
	}
	expression.program, err = env.Program(checked, cel.CostLimit(MaxExpressionCost), cel.EvalOptions(cel.OptOptimize))
	return expression, err
}

// pathOf returns a variable's name and the keys that a node follows from it, or nil if it does something else.
// It sees through the variable of a macro: in arguments.items.all(i, i.price < 5), i.price is arguments.items.price.
func pathOf(node ast.NavigableExpr) []string {
	children := node.Children()
	switch {
	case node.Kind() == ast.IdentKind:
		for inner := node; ; {
			outer, ok := inner.Parent()
			if !ok {
				return []string{node.AsIdent()}
			}
			if outer.Kind() == ast.ComprehensionKind {
				if loop := outer.AsComprehension(); loop.IterVar() == node.AsIdent() && loop.IterRange().ID() != inner.ID() {
					return pathOf(outer.Children()[0])
				}
			}
			inner = outer
		}
	case node.Kind() == ast.SelectKind:
		return extend(pathOf(children[0]), node.AsSelect().FieldName())
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.Index:
		if key, ok := children[1].AsLiteral().(types.String); ok {
			return extend(pathOf(children[0]), string(key))
		} else if _, ok := children[1].AsLiteral().(types.Int); ok {
			return pathOf(children[0])
		}
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.In:
		// Only at the top is the right side surely an object, so that the left is a key and not an element.
		if key, ok := children[0].AsLiteral().(types.String); ok && children[1].AsIdent() == "arguments" {
			return extend(pathOf(children[1]), string(key))
		}
	}
	return nil
}

func extend(path []string, key string) []string {
	if path == nil {
		return nil
	}
	return append(slices.Clip(path), key)
}

// Holds evaluates the condition for a call, with all its names. The error is ErrTooCostly or ErrNotEvaluated.
func (e *Expression) Holds(call *events.Call, arguments map[string]any) (bool, error) {
	return e.evaluate(variables{call, arguments, false})
}

// ReadsAsserted reports whether the condition uses a name that the call only asserts.
func (e *Expression) ReadsAsserted(call *events.Call) bool {
	return (e.ReadsUser && call.Asserted.User) || (e.ReadsAgent && call.Asserted.Agent)
}

// HoldsUnasserted is Holds with the asserted names left empty.
func (e *Expression) HoldsUnasserted(call *events.Call, arguments map[string]any) (bool, error) {
	return e.evaluate(variables{call, arguments, true})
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

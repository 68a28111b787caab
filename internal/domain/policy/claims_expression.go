package policy

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// claimsEnvironment declares what the when of an identity provider's rule can use.
var claimsEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("claims", cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(MaxExpressionLength),
		cel.ASTValidators(cel.ValidateRegexLiterals()), ext.Strings(), ext.Sets(),
	)
})

// ClaimsExpression is a compiled CEL condition on a token's claims.
type ClaimsExpression struct {
	program cel.Program
	tree    ast.NavigableExpr
}

// claimsSource keeps these expressions apart from conditions with the same text in Policy.programs.
type claimsSource string

// ClaimsExpression compiles the when of an identity provider's rule, and caches it.
func (p *Policy) ClaimsExpression(source string) (*ClaimsExpression, error) {
	if cached, found := p.programs.Load(claimsSource(source)); found {
		return cached.(*ClaimsExpression), nil
	}
	env, err := claimsEnvironment()
	if err != nil {
		return nil, err
	}
	checked, err := compileBoolean(env, source)
	if err != nil {
		return nil, err
	}
	program, err := env.Program(checked, cel.CostLimit(MaxExpressionCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	expression := &ClaimsExpression{program, ast.NavigateAST(checked.NativeRep())}
	p.programs.Store(claimsSource(source), expression)
	return expression, nil
}

// Holds reports whether the condition is true. One that cannot be evaluated, as when a claim is missing, is not.
func (e *ClaimsExpression) Holds(claims map[string]any) bool {
	value, _, err := e.program.Eval(map[string]any{"claims": claims})
	return err == nil && value == types.True
}

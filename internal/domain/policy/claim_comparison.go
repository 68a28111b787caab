package policy

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// ClaimEquals is the Function of a ClaimComparison that is written with == or in.
const ClaimEquals = "=="

// ClaimComparison is a place where a rule's condition compares a claim with a text. Warnings are made from these.
type ClaimComparison struct {
	Claim string
	// Function is ClaimEquals, or the name of a method such as startsWith.
	Function string
	// Text is the method's argument.
	Text string
}

// Comparisons lists the expression's comparisons, wherever they are in it.
func (e *ClaimsExpression) Comparisons() (all []ClaimComparison) {
	for _, node := range ast.MatchDescendants(e.tree, ast.KindMatcher(ast.CallKind)) {
		if comparison, ok := comparisonOf(node); ok {
			all = append(all, comparison)
		}
	}
	return all
}

// Requires reports whether the expression can be true only if a comparison that passes the test is. It follows only
// && and ||, and answers false when it cannot tell.
func (e *ClaimsExpression) Requires(test func(ClaimComparison) bool) bool {
	return requires(e.tree, test)
}

func requires(node ast.NavigableExpr, test func(ClaimComparison) bool) bool {
	if node.Kind() != ast.CallKind {
		return false
	}
	switch sides := node.Children(); node.AsCall().FunctionName() {
	case operators.LogicalAnd:
		return requires(sides[0], test) || requires(sides[1], test)
	case operators.LogicalOr:
		return requires(sides[0], test) && requires(sides[1], test)
	default:
		comparison, ok := comparisonOf(node)
		return ok && test(comparison)
	}
}

func comparisonOf(call ast.NavigableExpr) (_ ClaimComparison, ok bool) {
	sides, function := slices.Clone(call.Children()), call.AsCall().FunctionName()
	if len(sides) != 2 {
		return ClaimComparison{}, false
	}
	if function == operators.Equals && sides[0].Kind() == ast.LiteralKind {
		slices.Reverse(sides)
	}
	path := pathOf(sides[0])
	if len(path) != 2 || path[0] != "claims" {
		return ClaimComparison{}, false
	}
	text, isText := sides[1].AsLiteral().(types.String)
	if (function == operators.Equals && isText) || (function == operators.In && sides[1].Kind() == ast.ListKind) {
		return ClaimComparison{Claim: path[1], Function: ClaimEquals}, true
	}
	return ClaimComparison{Claim: path[1], Function: function, Text: string(text)}, isText && call.AsCall().IsMemberFunction()
}

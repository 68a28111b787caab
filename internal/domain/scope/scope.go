// Package scope says what a set of scopes grants.
package scope

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// The scopes that name no tool.
const (
	ModelChat       = "model:chat"
	ModelEmbeddings = "model:embeddings"
	SpendRequest    = "spend:request"
	// AssertUser makes the names in a key's calls count as if the key stated them. It is for a trusted backend.
	AssertUser = "assert:user"

	AdminPolicy       = "admin:policy"
	AdminKeys         = "admin:keys"
	AdminFreeze       = "admin:freeze"
	AdminAudit        = "admin:audit"
	AdminPayloads     = "admin:payloads"
	AdminTasks        = "admin:tasks"
	AdminReconcile    = "admin:reconcile"
	ApprovalDecide    = "approval:decide"
	ApprovalEmergency = "approval:emergency"
	RailRedeem        = "rail:redeem"
)

// The parts of a tool scope.
const (
	ToolPrefix     = "tool:"
	ApprovalSuffix = "_requires_approval"
	BlockedSuffix  = "_blocked"
)

var (
	agent    = Set{ModelChat, ModelEmbeddings, SpendRequest}
	operator = Set{
		AdminPolicy, AdminKeys, AdminFreeze, AdminAudit, AdminPayloads, AdminTasks, AdminReconcile,
		ApprovalDecide, ApprovalEmergency, RailRedeem,
	}
	// All is what the root key has.
	All = slices.Concat(operator, agent, Set{ToolPrefix + "*"})

	toolID = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
)

// Access is what scopes say about a tool, from the weakest statement to the one that overrides all others.
type Access int

// The kinds of Access.
const (
	None Access = iota
	Granted
	NeedsApproval
	Blocked
)

// Set is the scopes of a key or a role.
type Set []string

// Has reports whether the set holds exactly this scope.
func (s Set) Has(scope string) bool { return slices.Contains(s, scope) }

// Access returns the strongest statement that the set makes about a scope, or about all that a pattern matches.
func (s Set) Access(needed string) Access {
	strongest := None
	for _, held := range s {
		if pattern, access := Split(held); Matches(pattern, needed) {
			strongest = max(strongest, access)
		}
	}
	return strongest
}

// Exceeds returns a scope of s that grants more than other does, or a restriction of other that s would escape.
// It looks at patterns, not at tools, so the answer also holds for tools registered later.
func (s Set) Exceeds(other Set) (scope string, exceeds bool) {
	for _, held := range s {
		pattern, access := Split(held)
		if access == Blocked {
			continue
		}
		if other.Access(pattern) == None {
			return held, true
		}
		for _, restriction := range other {
			restricted, strength := Split(restriction)
			if overlap, ok := narrower(pattern, restricted); ok && s.Access(overlap) < strength {
				return restriction, true
			}
		}
	}
	return "", false
}

func narrower(a, b string) (pattern string, overlap bool) {
	if Matches(a, b) {
		return b, true
	}
	return a, Matches(b, a)
}

// Split parts a scope into its pattern and what it says about all that the pattern matches.
func Split(scope string) (string, Access) {
	if pattern, ok := strings.CutSuffix(scope, BlockedSuffix); ok {
		return pattern, Blocked
	}
	if pattern, ok := strings.CutSuffix(scope, ApprovalSuffix); ok {
		return pattern, NeedsApproval
	}
	return scope, Granted
}

// Matches reports whether name is the pattern or, if the pattern ends in *, starts with the rest of it.
func Matches(pattern, name string) bool {
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		return strings.HasPrefix(name, prefix)
	}
	return pattern == name
}

// IsOperator reports whether the scope is for those who run Remit, rather than for agents.
func IsOperator(scope string) bool { return operator.Has(scope) }

// RaisesLimits reports whether a holder of the scope could widen what agents may do.
func RaisesLimits(scope string) bool {
	return IsOperator(scope) && scope != AdminAudit && scope != AdminPayloads && scope != RailRedeem
}

// IsRootOnly reports whether only the root key grants the scope.
func IsRootOnly(scope string) bool { return strings.HasPrefix(scope, "approval:") }

// Check says why a string is no scope.
func Check(scope string) error {
	if agent.Has(scope) || operator.Has(scope) || scope == AssertUser {
		return nil
	}
	pattern, _ := Split(scope)
	tools, ok := strings.CutPrefix(pattern, ToolPrefix)
	if !ok {
		return errors.New("is no scope; use tool:<id>, tool:<prefix>.*, " + strings.Join(slices.Concat(agent, Set{AssertUser}, operator), ", "))
	}
	return CheckToolPattern(tools)
}

// CheckToolPattern accepts a tool id, an id followed by ".*", or "*".
func CheckToolPattern(pattern string) error {
	if pattern == "*" {
		return nil
	}
	return CheckToolID(strings.TrimSuffix(pattern, ".*"))
}

// CheckToolID says why a string cannot name a tool.
func CheckToolID(id string) error {
	if !toolID.MatchString(id) {
		return errors.New("must name a tool in letters, digits, _ and -, in parts joined by dots")
	}
	if _, access := Split(id); access != Granted {
		return errors.New("must not name a tool that ends in " + ApprovalSuffix + " or " + BlockedSuffix)
	}
	return nil
}

// Package scope defines the scopes that keys and roles hold, and decides what a set of them grants.
//
// A tool scope is "tool:" and a tool's id or a pattern, such as tool:crm.*. It may end in _requires_approval or
// _blocked, which override a plain grant of the same tool. All other scopes are fixed names.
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
	// Delegate lets a key create keys for sub-agents, each with part of what it has itself.
	Delegate = "delegate"
	// AssertUser makes the user and other names in a key's calls trusted. It is for a trusted backend that
	// signs its users in, never for an agent.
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
	agent    = Set{ModelChat, ModelEmbeddings, SpendRequest, Delegate}
	operator = Set{
		AdminPolicy, AdminKeys, AdminFreeze, AdminAudit, AdminPayloads, AdminTasks, AdminReconcile,
		ApprovalDecide, ApprovalEmergency, RailRedeem,
	}
	// All is the set of scopes that the root key has. It lacks Delegate, because only a tenant's key has sub-agents.
	All = slices.Concat(operator, Set{ModelChat, ModelEmbeddings, SpendRequest, ToolPrefix + "*"})

	toolID = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
)

// Access is what a set of scopes says about a tool. When several scopes match a tool, the highest value wins.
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

// Access returns the highest Access among the scopes in the set that match needed. If needed is itself a pattern, only
// scopes that cover all of it count.
func (s Set) Access(needed string) Access {
	strongest := None
	for _, held := range s {
		if pattern, access := Split(held); Matches(pattern, needed) {
			strongest = max(strongest, access)
		}
	}
	return strongest
}

// Exceeds reports whether s allows anything that other does not. If so, it returns the cause: a scope of s that other
// lacks, or a restriction in other that s would escape. It compares patterns and not tools, so the answer also holds
// for tools that are registered later.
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

// narrower returns the more specific of two patterns, and false if no name matches both.
func narrower(a, b string) (pattern string, overlap bool) {
	if Matches(a, b) {
		return b, true
	}
	return a, Matches(b, a)
}

// Split separates a scope into its pattern and the Access that its suffix gives.
func Split(scope string) (string, Access) {
	if pattern, ok := strings.CutSuffix(scope, BlockedSuffix); ok {
		return pattern, Blocked
	}
	if pattern, ok := strings.CutSuffix(scope, ApprovalSuffix); ok {
		return pattern, NeedsApproval
	}
	return scope, Granted
}

// Matches reports whether a name equals the pattern or, if the pattern ends in *, starts with the text before the *.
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

// IsRootOnly reports whether only the root key may give the scope to another key.
func IsRootOnly(scope string) bool { return strings.HasPrefix(scope, "approval:") }

// Check returns an error if a string is not a valid scope. The message is written to follow the string.
func Check(scope string) error {
	if agent.Has(scope) || operator.Has(scope) || scope == AssertUser {
		return nil
	}
	pattern, _ := Split(scope)
	tools, ok := strings.CutPrefix(pattern, ToolPrefix)
	if !ok {
		fixed := slices.Concat(agent, Set{AssertUser}, operator)
		return errors.New("is not a scope; use tool:<id>, tool:<prefix>.*, " + strings.Join(fixed, ", "))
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

// CheckToolID returns an error if a string is not a valid tool id. An id must not end in a scope's suffix, because a
// scope that names the tool would then be ambiguous.
func CheckToolID(id string) error {
	if !toolID.MatchString(id) {
		return errors.New("must name a tool in letters, digits, _ and -, in parts joined by dots")
	}
	if _, access := Split(id); access != Granted {
		return errors.New("must not name a tool that ends in " + ApprovalSuffix + " or " + BlockedSuffix)
	}
	return nil
}

// Package suggest turns the calls of a period into the least change of a policy that lets them through.
//
// A suggestion only adds to the policy, apart from ending its observe entries, and widening the conditions on tenants
// that earlier suggestions wrote (tenants.go). It adds an entry or a scope only for a call that observing let through
// for want of it. Each call that ran and would still be refused is counted in an item for review. The checks of package
// judge decide which calls those are, so the two cannot disagree.
//
// It takes two steps, because what a run needs of a limit depends on the prices of the new tools. [NewDraft] takes the
// [Traffic] and adds models (models.go), tools (tools.go) and scopes (scopes.go). [Draft.Finish] takes the [Usage] at
// the draft's prices, and adds limits (limits.go) and what went unused (unused.go). review.go counts the refusals.
// The command line makes the edits in YAML files with files.go, and describes them with summary.go.
package suggest

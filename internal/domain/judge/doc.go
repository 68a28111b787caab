// Package judge decides whether one version of the registry allows a call, and whether a person must approve it. It is
// pure, and knows nothing of budgets: the ledger checks limits afterwards.
//
// Authorization calls CallOrObserve for every intent. The approval service uses Call to check an approver's edit, and the gateway
// to check requests that cost nothing. The ledger's replays call Rejudge. The rules come from packages catalog and
// policy.
//
// The checks run in a fixed order, and the first that fails gives the denial:
//
//  1. The checks that checks.go lists for the kind of call. They are in judge.go, tool.go, arguments.go and model.go.
//  2. If the gateway is to make the call, its fallback models pass and the gateway has met no obstacle (proxied.go).
//  3. Last, a tool call may need approval (approval.go), so that nobody is asked about a call that would be denied.
//
// An observed call (observe.go) is denied only by the hard checks and by step 2. The results of the others are recorded.
//
// Explain (explain.go) gives the result of every check, with the place in the policy that decided it (places.go).
package judge

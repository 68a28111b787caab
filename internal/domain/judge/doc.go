// Package judge decides whether one version of the registry allows a call, and whether a person must approve it. It is
// pure, and knows nothing of budgets: the ledger checks limits afterwards.
//
// Authorization calls Call for every intent. The approval service calls it to check an approver's edit, and the gateway
// to check requests that cost nothing. The ledger's replays call Rejudge. The rules come from packages catalog and
// policy.
//
// The checks run in a fixed order, and the first that fails gives the denial:
//
//  1. No freeze stops the call, and the key's tenant and role are in the policy (judge.go).
//  2. The checks for its kind pass. For a purchase or a model call, they are in judge.go. For a tool call they are,
//     in turn, the tool's scopes and allowed callers (tool.go), and its schema and conditions (arguments.go).
//  3. If the gateway is to make the call, its fallback models pass and the gateway has met no obstacle (proxied.go).
//  4. Last, a tool call may need approval (approval.go), so that nobody is asked about a call that would be denied.
package judge

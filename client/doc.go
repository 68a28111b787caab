// Package client is the Go client for Remit, a control plane that decides what AI agents may do and spend. Package
// [github.com/remit-gateway/remit/api] defines the requests and responses, and explains the terms.
//
// # Agents
//
// An agent creates a [Client] with its API key, and wraps each tool call in [Client.Guard]. Guard asks Remit, waits if a
// person has to approve, runs the call only if it is allowed, and reports the outcome and the cost. [Client.Invoke] has
// Remit make the call instead. To buy something, an agent gets a spend token with [Client.Spend].
// To pay for HTTP requests that are answered with 402, it sends them through a [Payer].
// [Client.Delegate] gives a sub-agent part of the agent's scopes and budget.
//
// A workload needs no stored key. [NewWithToken] exchanges its identity provider's token for short-lived secrets, and
// renews them. [Client.ActingFor] adds a person's token, and [Client.Transport] gives the secrets to a model's SDK.
// [FromEnvironment] chooses between a key and a token by the REMIT_ variables.
//
// # Tool servers and merchants
//
// A tool server enforces Remit's decisions with a [Verifier], which needs no API key. [Verifier.Require] is HTTP
// middleware that admits only requests with a valid, unused permit for exactly their arguments. A merchant checks a spend
// token with [Verifier.VerifyToken], and charges it with [Client.Redeem].
//
// # Operators
//
// The other methods of Client manage the policy, keys, freezes, approvals and tasks, and read the audit trail. Each needs
// the scope that /openapi.json gives for its route. A method that lists things returns one [Page] at a time.
//
// # Errors and retries
//
// When Remit rejects a request, the error is an [*api.Problem] with a stable code. A denied call is different: Guard and
// Spend return a [*Denied], and the lower-level methods, such as [Client.Ask], return the decision with no error.
//
// Guard, Spend, Wait and the methods that say so retry for about 15 seconds while Remit is overloaded or unreachable. The
// others return such a failure to the caller, and have no timeout except that of their context.
package client

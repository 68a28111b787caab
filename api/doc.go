// Package api defines the requests and responses of Remit's HTTP and NATS interfaces. It makes no requests itself: use
// [github.com/remit-gateway/remit/client] for that. A running Remit describes the same types at /openapi.json.
//
// Remit is a control plane that decides what AI agents may do and spend, and records each decision in a tamper-evident
// log. An operator applies a policy that lists tools, models, merchants and limits, and gives each agent a [Key]. An
// agent's key belongs to a tenant, and nothing is shared between tenants.
//
// # Calling a tool or a model
//
//  1. The agent sends an [Intent] that describes the call.
//  2. Remit answers with a [Decision]: allow, deny, or pending while the call waits for an [Approval] or in a queue.
//     An allow places a hold, which reserves the call's highest expected cost in every [Budget] that applies.
//  3. The agent passes the decision's signed [Permit] to the tool, which verifies it.
//  4. The agent sends a [Completion], and Remit replaces the hold with the actual cost.
//
// Calls that share a run id form a [Run], whose [Trail] lists them. A [Freeze] denies matching calls at once.
//
// # Making a purchase
//
//  1. An operator opens a [Task], which is a budget that certain agents may spend.
//  2. An agent sends a [SpendRequest], and gets a Decision with a signed [SpendToken] for one merchant.
//  3. The token is used on a [Rail], such as a virtual card or a bank transfer. Each use gets a [Redemption].
//  4. Remit matches each [Settlement] against the tokens, and raises an [Exception] for any difference.
//
// # Conventions
//
// Money is never a float. The costs of calls are [USD]. The amounts of purchases are integers in the minor unit of their
// currency, such as cents, and their names end in Minor.
//
// A request that cannot be carried out gets a [Problem] with a stable [Code]. A denial is not a Problem: it is a
// Decision with a [Reason].
//
// The caller chooses the id of an intent, a purchase or a use. A request that repeats an id is a retry, which gets the
// first outcome with Replayed set, and counts once.
package api

// Package ledger is the budget-ledger service. It owns every counter and hold, so it makes the final decision on a
// call.
//
// The ledger receives no command for an intent. It reads intent.cleared, which authorization appends to the log, checks
// the call against every limit that applies, and appends budget.reserved, budget.refused or budget.deferred.
// Authorization reads that event and answers the caller. The ledger's commands come from the gateway: completions,
// tasks, cost corrections, budget listings and replays.
//
// To follow one intent, start at state.Due in state.go. It calls reserve (reserve.go), which calls checkLimit
// (check_limit.go) once for each limit. The resulting event is folded by applyReserved (hold.go).
//
// The state, and its parts:
//
//   - state.go folds events, and finds the next event that is due.
//   - request.go is a cleared intent that waits for the ledger's answer.
//   - counter.go, window.go and loop.go count cost, calls and loop depth for one limit.
//   - calls.go, run.go, idle_runs.go and stored_objects.go track allowed calls, runs and the objects that providers store.
//
// The rules, which are pure and are given the time:
//
//   - reserve.go, check_limit.go, fit_model_call.go and hold.go decide a call and book its hold.
//   - history.go merges what the rules on a run's history say about a call.
//   - labels.go keeps the labels of runs, keys and users. flow.go and unsent.go stop calls by them.
//   - prerequisites.go checks a tool's requires against the calls that successes.go remembers.
//   - argument_limit.go and repeats.go count by a call's arguments. lower.go picks the values that would run, and
//     digests.go keeps them comparable across a replacement of their key.
//   - queue.go and ask_approval.go make a call wait. warn.go reports a counter that nears its limit.
//   - delegation.go keeps the caps of sub-agents' keys, and keeps their calls in their parents' runs.
//   - standing.go keeps standing approvals, and standing_cover.go decides which calls they cover.
//   - observe.go works out what an observed call would have been answered.
//   - settle.go, expire.go, dispute.go and correct.go turn a hold into a cost, and change that cost later.
//   - task.go, purchase.go and token_hold.go keep the budgets of tasks.
//   - list_budgets.go and list_tasks.go answer queries.
//   - replay_ledger.go offers these rules to internal/replay, which runs the log through another policy.
//
// service.go connects the ledger to the bus, and the files whose names end in handler.go or handlers.go do its I/O.
package ledger

// Package authorization is the service that judges intents against the registry, and answers them once the ledger has
// decided. It signs the permits, and owns the keys that sign them.
//
// The gateway sends it each intent as a command. Authorization appends intent.cleared or intent.denied to the log. For
// a cleared intent it then waits until it reads the ledger's answer there. It checks no limits: the ledger does that,
// in checkLimit. It remembers every intent for the retry window, so that a retry gets the first outcome.
//
// To follow one intent, read decide_handler.go from the top. The files that it calls into are pure rules:
//
//   - request.go validates the intent.
//   - evaluate.go judges it with package judge. reduce.go works out its lowered arguments.
//   - log_arguments.go chooses what is kept of its arguments.
//   - admit.go tells a new intent from a retry, and returns the event to record.
//   - state.go folds that event and the ledger's answer into the intent (intent.go, intent_store.go).
//   - answer.go turns the intent into a decision and the claims of its permit.
//
// The other rules are for calls that wait for a person (approval.go), calls that the gateway carries out (forwarded.go,
// repeats.go) and spend requests (purchase.go).
//
// service.go connects the service to the bus. The files whose names end in _handler.go take its commands, and those
// that end in _worker.go run in the background. Package internal/refusals limits how fast refusals are recorded.
package authorization

// Package modelapi reads the requests and responses of model providers: what a call could cost and reach before it
// runs, and what it did cost afterwards. Package modelproxy is its caller. It does no I/O.
//
// One call goes through three types:
//
//	request, err := endpoint.Read(body, "") // Request: the body, parsed once
//	plan := request.Plan(policy)            // Plan: the hold, any refusal, and the body to forward
//	meter := plan.Meter(protocols.All)      // Meter: follows the response, and gives the Bill
//
// The package is strict about the fields that it judges, and forwards all others byte for byte.
//
// # Protocols
//
// What differs between protocols is behind the Protocol interface, with one subpackage for each implementation. Package
// protocols lists them, and holds the contract test that all must pass.
//
// The checks in this package apply to every protocol, even where they name a field that only one defines. Many servers
// translate between protocols and honour the fields of several, so a field that could raise the cost is looked for in
// every request, and usage is read under every name that a server is known to use.
//
// # Files
//
//   - protocol.go, endpoint.go, provider.go: what a protocol declares.
//   - request.go, plan.go: parsing a request, and checking it against the policy.
//   - fields.go, content.go, tools.go, tiers.go, fallbacks.go, stored.go: the checks, one topic each.
//   - hold.go, tighten.go: the worst-case cost, and ways to lower the bound on the input.
//   - body.go: the body that the provider receives.
//   - prompt.go, hasher.go: recognising a human prompt.
//   - meter.go, stream.go, usage.go, hosted_runs.go, bill.go: metering a response.
package modelapi

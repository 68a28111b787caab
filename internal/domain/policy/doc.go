// Package policy defines the policy, which says what agents may do and spend.
//
// A Document is the policy as data. Package policyfile reads and checks one from YAML or JSON, and the registry stores
// its JSON in the log. Services load that into a Policy, which adds indexes and defaults. Package judge decides calls
// by it, and the ledger counts them against its Counters. This package does no I/O.
//
// Where things are:
//
//   - document.go, api_server.go, model.go, price.go, spending.go and rail*.go: the sections of the file
//   - choices.go, scalars.go and window.go: the types of single values
//   - policy.go: Policy, and how it is built from a Document
//   - counter.go: which limits apply to a call, and what they count by
//   - approval.go: which approval policy applies, and who may approve
//   - expression.go and functions.go: conditions in CEL
//   - schema*.go: checking arguments against a tool's input_schema, with a limit on the work
//   - mcp.go: the names under which MCP clients see tools
//   - credential.go and bindings.go: where secrets are read from, and where they may be sent
//   - name_rules.go: the rules that need a trusted user, customer, workspace or agent
package policy

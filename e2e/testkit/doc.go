// Package testkit has the fixtures and checks that the end-to-end tests of several areas share. A helper that only one
// area uses belongs in that area's package.
//
// The tests drive the built binary from outside, with real NATS and real ClickHouse. This package starts it through
// package harness, and points it at the stand-ins of package fakes. Each test gets its own server, ports and data folder.
//
// [Server] is one `remit up`. Each fixture adds a policy, keys and fakes to it:
//
//   - [ApprovalFixture] has an agent and approvers.
//   - [MCPFixture] adds a fake MCP server to that.
//   - [SpendingFixture] has a buyer, a merchant and a fake of each rail, and opens each [Task].
//   - [Workstation] has a real coding agent and a scripted model provider.
//
// [Provider] is a real identity provider, at which people sign in and workloads get their tokens.
//
// Run one area with `go test -count=1 ./e2e/AREA`. The flag matters, because Go's test cache cannot see that the binary
// has changed. `scripts/test` passes it for you.
package testkit

// Package chengine runs the embedded ClickHouse: chDB, which is ClickHouse built as a library, serving HTTP from a
// child process.
//
// Package app starts an [Engine] when no external server is configured, and gives its DSNs to the audit service, which
// then talks to it as to any other server. The engine listens on a private loopback port. Analysts reach it only
// through [Engine.AnalystHandler], which authenticates them and enforces their limits.
//
//   - engine.go has the Engine, and supervisor.go keeps its child process running.
//   - child.go is the code that runs in the child, and library.go finds the library that it loads.
//   - config.go writes the engine's configuration, with its users, grants and row policies.
//   - proxy.go is the analysts' HTTP interface, and analysts.go authenticates them.
//   - limits.go defines their limits, and queue.go enforces the ones that ClickHouse cannot.
package chengine

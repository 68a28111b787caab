// Package hooks judges the built-in tools of coding agents, such as their shells and editors. Those calls never pass
// through Remit. Instead the agent posts a hook before each call, which becomes an intent, and another after it, which
// becomes the completion. The router calls this package, and it reaches the services through package edge.
//
//   - clients.go lists the agents, and how they differ.
//   - handler.go declares the routes, and handles a hook.
//   - input.go reads a hook's body.
//   - answer.go turns a decision into the answer that the agent understands.
package hooks

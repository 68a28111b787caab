// Package edge holds what every entry point of the gateway needs, whatever its protocol: the gateway's copy of the
// registry, and a client of the services behind the gateway. The router, the two APIs, the two proxies and the hooks
// call it. It calls the bus and the registry's runner.
//
//   - registry.go authenticates a secret, and reads the gateway's copy of the registry.
//   - client.go sends a command to a service. tenant_limiter.go keeps one tenant from flooding the services.
//   - decide.go asks for a decision, and waits while it is pending. waiters.go wakes the callers that wait.
//   - complete.go reports how a call that Remit made has ended.
//   - caller.go reads from HTTP headers who is calling, and input.go has the checks that all entry points share.
//   - explain.go words a decision for a model.
//   - metrics.go counts requests.
package edge

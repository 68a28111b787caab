// Package router turns a table of routes into the gateway's HTTP handler. It does what every route needs before its
// handler runs: it authenticates the key, applies the limits on memory and concurrency, and checks the query. Afterwards
// it turns the handler's error into a response, and counts the request.
//
// The packages httpapi, mcpproxy, modelproxy and hooks declare the routes, and the gateway's root package joins them.
//
//   - route.go declares a route.
//   - router.go serves a request, from top to bottom.
//   - exchange.go is what a handler gets, and writes responses.
//   - body.go reads a request's body within the memory budget, and encoding.go decompresses it.
//   - memory.go estimates the memory of responses.
package router

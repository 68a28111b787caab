// Package gateway is the service that agents, operators and outside systems connect to. It finds out whose key a
// request carries, and passes the request as a command to the service that owns it. It decides nothing that costs or
// changes anything, and writes nothing to the log. Any number of gateways can run at once.
//
// This package only joins the parts, which are under internal/. These are the entry points:
//
//   - httpapi is Remit's own HTTP API. Start at its routes.go.
//   - natsapi takes the same intents over NATS.
//   - mcpproxy serves /mcp and /v1/calls, where Remit makes a tool call itself.
//   - modelproxy serves the model providers' protocols.
//   - hooks judges the built-in tools of coding agents.
//   - tokenexchange gives keys for identity providers' tokens, which it verifies with the keys that jwks fetches.
//
// Two packages serve all of them. The router admits HTTP requests, and edge authenticates keys, sends commands and
// waits for decisions.
//
// An intent that is sent to POST /v1/intents passes through these files:
//
//  1. router/router.go authenticates it (edge/registry.go), and applies the limits on memory and concurrency.
//  2. httpapi/routes.go has forward, the handler: it reads the input, sends the command and writes the reply.
//  3. httpapi/intents.go declares the route, and reads the intent from the body (router/body.go).
//  4. edge/client.go sends the command Decide to the authorization service, within the tenant's limit.
//
// Over NATS, natsapi/conn.go reads the message, and natsapi/api.go decodes it and goes on at step 4.
package gateway

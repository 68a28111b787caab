// Package mcpclient calls MCP servers of every revision, over HTTP or stdio. The gateway's MCP proxy uses it to reach
// upstream servers, and package mcpserver is the other half, which faces the agents.
//
// It uses the official SDK's message types but not the SDK's client, which does not suit a gateway: that client rewrites
// definitions and results, does not report whether a failed call was sent, and does not say which call a server's
// request belongs to.
//
// A Server (server.go) owns one connection at a time (connection.go, handshake.go), which runs over a transport: http.go
// with oauth.go, user_tokens.go and headers.go, or stdio.go with command.go and lines.go. message.go decodes what a
// server sends. listing.go fetches and hashes definitions, and archive.go stores them.
package mcpclient

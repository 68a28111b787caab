// Package mcpserver serves MCP clients of every revision, over HTTP or stdio, with the official SDK. The gateway's MCP
// proxy gives it a Handler. The handler gets each request in one form, whatever the revision, and its results are
// forwarded unchanged except where a client would reject them. Package mcpclient is the other half, which faces the servers.
//
// "Modern" means mcpclient.ModernRevision or later, which has no sessions, and "legacy" means the revisions before it.
//
// A message arrives through http.go or stdio.go, is checked by message.go, and reaches the handler through server.go and
// request.go. result.go and lists.go adapt the result to the client. caller.go sends the client progress and questions;
// a modern client's call waits in suspended.go for its answers. sessions.go and release.go limit what legacy sessions keep.
package mcpserver

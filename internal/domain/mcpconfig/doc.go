// Package mcpconfig understands the files in which MCP clients list their servers: those of Claude Code, Claude Desktop,
// Cursor, VS Code and Codex.
//
// Read finds the servers in a file (file.go, decode.go). A Translator says how Remit would reach each of them, with its
// secrets taken out (translate.go, command.go, remote.go). It fills in the client's variables (variables.go), and treats
// every value as a secret unless it is known to be plain (plain.go). Rewrite returns the client's file with Remit in
// place of the imported servers (rewrite.go).
package mcpconfig

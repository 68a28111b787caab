// Package agents has the commands that send an agent's calls through Remit: exec, which runs an agent under a key of its
// own; connect, which prints the settings for doing that by hand; and the MCP and hook commands that those settings use.
// What each coding agent needs is in the subpackage codingagent, and `remit mcp import` in mcpimport.
package agents

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/agents/codingagent"
	"github.com/remit-gateway/remit/internal/cli/agents/mcpimport"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	mcpImport := mcpimport.Command(func() mcpconfig.Remit { return mcpconfig.Remit{URL: localRemit().URL, Program: localRemit().Program} })
	mcp := cmdutil.Group("mcp", "Import and review MCP servers, and serve MCP clients over stdio", mcpImport, mcpReviewCommand(), mcpStdioCommand())
	return []*cobra.Command{execCommand(), connectCommand(), mcp, connectionsCommand(), toolsCommand(), hookCommand()}
}

// localRemit describes how an agent on this machine reaches Remit.
func localRemit() codingagent.Remit {
	program, _ := os.Executable()
	return codingagent.Remit{URL: cmdutil.URL(), Program: cmp.Or(program, "remit"), PrivatePaths: cmdutil.CredentialPaths()}
}

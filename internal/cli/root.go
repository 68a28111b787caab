// Package cli is the command line of the remit binary. This package has only the root command; each area's commands are
// in a subpackage, and what they share is in cmdutil.
//
// A command that runs Remit or works on its data folder calls package app. Every other command is a client of the HTTP
// API, through package client.
//
// To add a command, add it to its area's Commands function, and run `go generate ./internal/cli` to update the manual.
package cli

//go:generate go run ./gendocs ../..

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/cli/agents"
	"github.com/remit-gateway/remit/internal/cli/approvals"
	"github.com/remit-gateway/remit/internal/cli/audit"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/keys"
	"github.com/remit-gateway/remit/internal/cli/policy"
	"github.com/remit-gateway/remit/internal/cli/server"
	"github.com/remit-gateway/remit/internal/cli/spending"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// areas are the sections of `remit --help` and of docs/commands.md, in their order there.
var areas = []struct {
	title    string
	commands func() []*cobra.Command
}{
	{"Server", server.Commands},
	{"Policy", policy.Commands},
	{"Keys", keys.Commands},
	{"Agents", agents.Commands},
	{"Approvals", approvals.Commands},
	{"Spending", spending.Commands},
	{"Audit", audit.Commands},
}

// Main runs the command that the process was started with. If that fails, it prints the error and exits.
func Main() {
	// The embedded ClickHouse runs in a child process of this same binary. In that child, this call does not return.
	chengine.BecomeChild()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // restores the default handling, so that a second signal ends the process at once
	err := NewRootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, "remit:", preview.Lines(message))
	}
	if exit, ok := errors.AsType[*cmdutil.ExitError](err); ok {
		os.Exit(exit.Code)
	}
	os.Exit(1)
}

// NewRootCommand returns the command remit, with all of its subcommands.
func NewRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false // each area lists its commands in the order in which they are needed
	root := &cobra.Command{
		Use:   "remit",
		Short: "Decide what AI agents may do and spend, and prove it afterwards",
		Long: `Remit decides what AI agents may do and spend, and proves it afterwards.

To begin, start the server with "remit up". Then, in another terminal, run "remit init" and "remit apply".

Most commands are clients of that server. They reach it at REMIT_URL (default ` + cmdutil.DefaultURL + `), and trust the
certificate authority in REMIT_TLS_CA if that is set. They use the first of these that there is: the key in REMIT_KEY
or REMIT_KEY_FILE, the token in REMIT_TOKEN_FILE, a GitHub Actions token for REMIT_GITHUB_AUDIENCE, your "remit login",
and, if the server is on this machine, the root key in the data folder (./remit-data).`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return cmdutil.LoadRootCAs() },
	}
	cmdutil.AddJSONFlag(root)
	for _, area := range areas {
		root.AddGroup(&cobra.Group{ID: area.title, Title: area.title + ":"})
		for _, command := range area.commands() {
			command.GroupID = area.title
			root.AddCommand(command)
		}
	}
	refuseRepeatedFlags(root)
	return root
}

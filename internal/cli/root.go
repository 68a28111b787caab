// Package cli has the commands of the remit binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// Main runs the command that the process was started with, and exits if that fails.
func Main() {
	chengine.BecomeChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, "remit:", preview.Lines(message))
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		os.Exit(exit.code)
	}
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "Decide what AI agents may do and spend, and prove it afterwards",
		Long: "Remit decides what AI agents may do and spend, and proves it afterwards.\n\n" +
			"`remit up` runs it. Other commands reach it at REMIT_URL (default " + defaultURL + "), with the key in REMIT_KEY.\n" +
			"If that is not set and Remit is on this machine, they use the root key in ./remit-data.",
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			trusted, err = config.Authorities(os.Getenv("REMIT_TLS_CA"))
			return err
		},
	}
	root.PersistentFlags().Bool("json", false, "print JSON in place of a table")
	root.AddCommand(
		upCommand(), serveCommand(), clusterCommand(), statusCommand(), healthCommand(), initCommand(), applyCommand(), policyCommand(), keyCommand(), freezeCommand(), unfreezeCommand(),
		bindingsCommand(), tasksCommand(), tokensCommand(), transfersCommand(), reconcileCommand(), exceptionsCommand(),
		group("mcp", "Review MCP servers, and serve clients that only start commands", mcpReviewCommand(), mcpStdioCommand()), connectCommand(), execCommand(), hookCommand(),
		approvalsCommand(), payloadsCommand(), runsCommand(), budgetsCommand(), costsCommand(), queryCommand(), reportCommand(), replayCommand(), auditCommand(),
		backupCommand(), restoreCommand(), recoverCommand(), logCommand(), verifyCommand(), signingKeyCommand(), keyFileCommand(), pricesCommand(), versionCommand(),
	)
	refuseRepeatedFlags(root)
	return root
}

// group is a command that only holds others. It takes no arguments, so that a misspelt one of them fails.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return command.Help()
	}}
	command.AddCommand(commands...)
	return command
}

// listing is a group that is also its own first command, which lists.
func listing(name, short string, list func() *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	command := list()
	command.Use, command.Short = name, short
	command.AddCommand(append(commands, list())...)
	return command
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			version := app.Version()
			return show(command, map[string]any{"version": version, "go": runtime.Version(), "log_format": events.FormatVersion}, func(out *output) {
				out.linef("remit %s (%s, log format %d)", version, runtime.Version(), events.FormatVersion)
			})
		},
	}
}

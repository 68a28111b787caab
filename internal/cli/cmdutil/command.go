// Package cmdutil has what the commands of every area share: the client of the API (client.go), builders for the common
// kinds of command (command.go, list.go, settings.go), flags and files (input.go, policy_files.go, write.go), and
// tables, JSON and progress bars (output.go, progress.go).
package cmdutil

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/client"
)

// Remote completes a command that calls the API and prints the result. It connects with the user's key, and passes the
// command's arguments to call. With --json it prints the result as JSON, and otherwise it passes the result to render.
//
// The command takes no arguments unless its Args says otherwise.
func Remote[Result any](
	command *cobra.Command,
	call func(ctx context.Context, remit *client.Client, args []string) (*Result, error),
	render func(*Output, *Result),
) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		remit, err := Connect()
		if err != nil {
			return err
		}
		result, err := call(command.Context(), remit, args)
		if err != nil {
			return err
		}
		return Show(command, result, func(out *Output) { render(out, result) })
	}
	return command
}

// Group returns a command that only holds subcommands. It refuses arguments, so that a misspelt subcommand fails
// instead of printing the help and succeeding.
func Group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(subcommands...)
	return command
}

// ExitError makes the process exit with a given code. Nothing is printed unless it has a Cause.
type ExitError struct {
	Code  int
	Cause error
}

func (e *ExitError) Error() string {
	if e.Cause == nil {
		return ""
	}
	return e.Cause.Error()
}

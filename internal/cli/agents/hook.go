package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/agents/codingagent"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func hookCommand() *cobra.Command {
	command := cmdutil.Group("hook", "Forward a coding agent's hook to Remit", &cobra.Command{
		Use:   "codex",
		Short: "Read one of Codex's hooks from standard input, and print Remit's answer",
		Args:  cobra.NoArgs,
		RunE:  forwardCodexHook,
	})
	command.Long = command.Short + `. The agent runs this itself, once "remit exec" or "remit connect" has set it up.`
	return command
}

// forwardCodexHook fails if Remit gives no answer. The process then exits with 1, which Codex is set up to treat as a denial.
func forwardCodexHook(command *cobra.Command, _ []string) error {
	remit, err := cmdutil.ConnectWithoutRootKey()
	if errors.Is(err, cmdutil.ErrNoCredentials) || cmdutil.CredentialVariable() == "REMIT_KEY" {
		// Remit answers a missing key with a denial, which Codex shows to its user.
		remit, err = cmdutil.NewClient(os.Getenv("REMIT_KEY")), nil
	}
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(command.Context(), http.MethodPost, cmdutil.URL()+"/hooks/codex", command.InOrStdin())
	if err != nil {
		return err
	}
	// Under `remit exec`, the variable has paths that this process could not find by itself.
	private := cmp.Or(os.Getenv(codingagent.PrivatePathsVariable), codingagent.EncodePaths(cmdutil.CredentialPaths()))
	request.Header.Set(codingagent.PrivatePathsHeader, private)
	request.Header.Set("Content-Type", "application/json")
	response, err := remit.Transport(nil).RoundTrip(request)
	if errors.Is(err, client.ErrNoSecret) {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach Remit: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", cmdutil.URL(), response.Status)
	}
	_, err = io.Copy(command.OutOrStdout(), response.Body)
	return err
}

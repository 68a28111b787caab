package agents

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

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
	request, err := http.NewRequestWithContext(command.Context(), http.MethodPost, cmdutil.URL()+"/hooks/codex", command.InOrStdin())
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(os.Getenv("REMIT_KEY")))
	request.Header.Set("Content-Type", "application/json")
	response, err := cmdutil.AnonymousClient().HTTP.Do(request)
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

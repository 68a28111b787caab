package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// hookCommand exits with 1 if Remit gives no answer, which Codex is set to take as a denial.
func hookCommand() *cobra.Command {
	return group("hook", "Pass a coding agent's hook on to Remit; `remit exec` and `remit connect` set this up", &cobra.Command{
		Use: "codex", Short: "Read one of Codex's hooks from standard input, and print Remit's answer", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request, err := http.NewRequestWithContext(command.Context(), http.MethodPost, remitURL()+"/hooks/codex", command.InOrStdin())
			if err != nil {
				return err
			}
			request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(os.Getenv("REMIT_KEY")))
			request.Header.Set("Content-Type", "application/json")
			response, err := anonymous().HTTP.Do(request)
			if err != nil {
				return fmt.Errorf("cannot reach Remit: %w", err)
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered %s", remitURL(), response.Status)
			}
			_, err = io.Copy(command.OutOrStdout(), response.Body)
			return err
		},
	})
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func transfersCommand() *cobra.Command {
	return listing("transfers", "Collect credit transfers for the bank", transfersListCommand, transfersExportCommand(),
		remote(&cobra.Command{Use: "cancel NONCE", Short: "Cancel a transfer that is in no file, and free its amount", Args: cobra.ExactArgs(1)},
			func(ctx context.Context, remit *client.Client, args []string) (*api.Transfer, error) {
				return remit.CancelTransfer(ctx, args[0])
			},
			func(out *output, transfer *api.Transfer) { printTransfers(out, []api.Transfer{*transfer}) }))
}

func transfersListCommand() *cobra.Command {
	return filtered("List transfers, oldest first", "all", "pending, held, exported, cancelled", "No transfers.", (*client.Client).Transfers, printTransfers)
}

func printTransfers(out *output, transfers []api.Transfer) {
	out.row("NONCE", "TASK", "MERCHANT", "IBAN", "AMOUNT", "STATUS", "FILE")
	for _, t := range transfers {
		out.row(t.Nonce, t.TaskID, t.MerchantID, t.IBAN, money.Format(t.AmountMinor, t.Currency), t.Status, t.FileID)
	}
}

func transfersExportCommand() *cobra.Command {
	var request api.TransferFileRequest
	command := &cobra.Command{
		Use: "export", Short: "Write the pending transfers as a pain.001 file. No transfer is in two files", Args: cobra.NoArgs,
		Example: "  remit transfers export -o transfers.xml",
	}
	flags := command.Flags()
	flags.StringVar(&request.FileID, "file-id", "", "the file's id; that of an earlier file gives that file again")
	flags.IntVar(&request.Version, "version", 0, "the version of pain.001: 9, or 3 (default 9)")
	tenant, path := flags.String("tenant", "", "only this tenant"), flags.StringP("output", "o", "", "a new file to write, in place of standard output")
	command.RunE = func(command *cobra.Command, _ []string) error {
		remit, err := connect()
		if err != nil {
			return err
		}
		request.FileID = cmp.Or(request.FileID, "REMIT-"+time.Now().UTC().Format("20060102-150405-")+rand.Text()[:8])
		to, finish, err := createOutput(command, *path)
		if err != nil {
			return err
		}
		file, err := remit.ExportTransfers(command.Context(), *tenant, request)
		if asJSON, _ := command.Flags().GetBool("json"); err == nil && (*path != "" || !asJSON) {
			_, err = io.WriteString(to, file.XML)
		}
		if err := errors.Join(err, finish(err == nil && file.Transfers > 0)); err != nil {
			return fmt.Errorf("%w\nIf a file was made, this gives it again: remit transfers export --file-id %s", err, request.FileID)
		}
		return reportExport(command, file)
	}
	return command
}

// createOutput overwrites nothing, since an earlier file may not have reached the bank. Finishing removes one that is not to be kept.
func createOutput(command *cobra.Command, path string) (to io.Writer, finish func(keep bool) error, err error) {
	if path == "" {
		return command.OutOrStdout(), func(bool) error { return nil }, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return file, func(keep bool) error {
		if !keep {
			return errors.Join(file.Close(), os.Remove(path))
		}
		return errors.Join(file.Sync(), file.Close())
	}, err
}

func reportExport(command *cobra.Command, file *api.TransferFile) error {
	if asJSON, _ := command.Flags().GetBool("json"); asJSON {
		return printJSON(command, file)
	}
	summary := fmt.Sprintf("Transfers in the file %s: %d.", file.FileID, file.Transfers)
	if file.Transfers == 0 {
		summary = "No transfer is pending, so there is no file."
	}
	if file.Remaining > 0 {
		summary += fmt.Sprintf(" Export again for %d more.", file.Remaining)
	}
	if file.Held > 0 {
		summary += fmt.Sprintf(" Held back: %d (remit transfers --status held).", file.Held)
	}
	_, err := fmt.Fprintln(command.ErrOrStderr(), summary)
	return err
}

package spending

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/sepa"
)

func transfersCommand() *cobra.Command {
	list := filteredList[api.Transfer]{
		short:         "List transfers, oldest first",
		empty:         "No transfers.",
		statuses:      "pending, held, exported, paid, returned, cancelled, rejected",
		defaultStatus: "all",
		fetch:         (*client.Client).Transfers,
		print:         PrintTransfers,
	}
	return cmdutil.ListGroup("transfers", "See bank transfers, and export them for the bank",
		list.command, transfersExportCommand(), transfersCancelCommand())
}

// PrintTransfers prints a table with a row for each bank transfer.
func PrintTransfers(out *cmdutil.Output, transfers []api.Transfer) {
	out.Row("NONCE", "TASK", "MERCHANT", "IBAN", "AMOUNT", "STATUS", "FILE", "REASON")
	for _, t := range transfers {
		status := cmp.Or(string(t.Outcome), string(t.Status))
		out.Row(t.Nonce, t.TaskID, t.MerchantID, t.IBAN, money.Format(t.AmountMinor, t.Currency), status, t.FileID,
			explainReason(t.ReasonCode))
	}
}

// explainReason returns a bank's reason code, with its meaning if that is known.
func explainReason(code string) string { return strings.TrimSpace(code + " " + sepa.Meaning(code)) }

func transfersCancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel NONCE",
		Short: "Cancel a transfer that has not been exported, and release its amount",
		Args:  cobra.ExactArgs(1),
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Transfer, error) {
		return remit.CancelTransfer(ctx, args[0])
	}, func(out *cmdutil.Output, transfer *api.Transfer) {
		PrintTransfers(out, []api.Transfer{*transfer})
	})
}

func transfersExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "export",
		Short:   "Write the pending transfers as a pain.001 file",
		Long:    "Write the pending transfers as a pain.001 file for the bank. No transfer is ever put into two files.",
		Example: "  remit transfers export -o transfers.xml",
		Args:    cobra.NoArgs,
	}
	var request api.TransferFileRequest
	flags := command.Flags()
	flags.StringVar(&request.FileID, "file-id", "", "id for the file; the id of an earlier file returns that file again")
	flags.IntVar(&request.Version, "version", 0, "version of pain.001: 9 or 3 (default 9)")
	flags.StringVar(&request.Only, "only", "", "export only one `KIND` of transfer: sepa or other")
	tenant := flags.String("tenant", "", "export only this tenant's transfers")
	path := flags.StringP("output", "o", "", "new `FILE` to write, instead of standard output")
	command.RunE = func(command *cobra.Command, _ []string) error {
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		// The id is chosen here and not by the server, so that the file can be fetched again if the response is lost.
		if request.FileID == "" {
			request.FileID = "REMIT-" + time.Now().UTC().Format("20060102-150405-") + rand.Text()[:8]
		}
		output, finish, err := createOutput(command, *path)
		if err != nil {
			return err
		}
		file, err := remit.ExportTransfers(command.Context(), *tenant, request)
		// With --json, standard output gets the XML only as a part of the JSON.
		if err == nil && (*path != "" || !cmdutil.WantsJSON(command)) {
			_, err = io.WriteString(output, file.XML)
		}
		keep := err == nil && file.Transfers > 0
		if err := errors.Join(err, finish(keep)); err != nil {
			return fmt.Errorf("%w\nIf a file was made, this gives it again: remit transfers export --file-id %s", err, request.FileID)
		}
		return printExportSummary(command, file)
	}
	return command
}

// createOutput creates a file, or returns standard output if the path is "". It never overwrites a file, because an
// earlier export may not have reached the bank yet. The caller must call finish, which syncs the file or removes it.
func createOutput(command *cobra.Command, path string) (output io.Writer, finish func(keep bool) error, err error) {
	if path == "" {
		return command.OutOrStdout(), func(bool) error { return nil }, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	finish = func(keep bool) error {
		if !keep {
			return errors.Join(file.Close(), os.Remove(path))
		}
		return errors.Join(file.Sync(), file.Close())
	}
	return file, finish, nil
}

// printExportSummary prints JSON, or else a sentence on standard error, since standard output may hold the XML.
func printExportSummary(command *cobra.Command, file *api.TransferFile) error {
	if cmdutil.WantsJSON(command) {
		return cmdutil.PrintJSON(command, file)
	}
	summary := fmt.Sprintf("Transfers in the file %s: %d.", file.FileID, file.Transfers)
	if file.Transfers == 0 {
		summary = "No transfer is pending, so there is no file."
		if file.Remaining > 0 {
			summary = "No transfer of this kind is pending, so there is no file."
		}
	}
	if file.Remaining > 0 {
		summary += fmt.Sprintf(" Export again for %d more.", file.Remaining)
	}
	if file.Held > 0 {
		summary += fmt.Sprintf(" Held back: %d (remit transfers --status held).", file.Held)
	}
	if file.Rejected > 0 {
		summary += fmt.Sprintf(" Do not send this file again: the bank has rejected %d of them, and their budget has been freed.", file.Rejected)
	}
	_, err := fmt.Fprintln(command.ErrOrStderr(), summary)
	return err
}

package audit

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

const closingTenantHelp = "only this tenant; the default is the key's tenant, or all tenants if it has none"

// openTitles has the heading of each kind of open item.
var openTitles = map[api.OpenKind]string{
	api.OpenException: "Open exceptions", api.OpenUse: "Uses without a charge", api.OpenTransfer: "Transfers that are not exported",
	api.OpenHold: "Calls that still hold money", api.OpenDispute: "Disputed costs",
}

// closeOptions holds the flags of `remit close`.
type closeOptions struct {
	tenant, journalPath    string
	dryRun, yes, allowOpen bool
}

func closeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "close MONTH",
		Short: "Lock a month's costs with a signed statement, and export its journal",
		Long: `Show a month's totals and what is still open, and then lock the month with a signed statement. This cannot be undone.
The month's cost reports never change again, and late items go to the next open month as adjustments.

At a terminal, you confirm by typing the month. A script needs --yes, and also --allow-open if anything is open.`,
		Example: "  remit close 2026-12 --dry-run\n  remit close 2026-12 --journal 2026-12.csv",
		Args:    cobra.ExactArgs(1),
	}
	var options closeOptions
	flags := command.Flags()
	flags.StringVar(&options.tenant, "tenant", "", closingTenantHelp)
	flags.BoolVar(&options.dryRun, "dry-run", false, "show what would be locked, and change nothing")
	flags.BoolVar(&options.yes, "yes", false, "close without asking")
	flags.BoolVar(&options.allowOpen, "allow-open", false, "with --yes, close even if items are open")
	flags.StringVar(&options.journalPath, "journal", "", "write the journal to this `FILE`; with --dry-run it is a draft")
	command.RunE = func(command *cobra.Command, args []string) error { return options.run(command, args[0]) }
	command.AddCommand(closingsCommand(), statementCommand(), journalCommand(), verifyStatementCommand())
	return command
}

func (o *closeOptions) run(command *cobra.Command, month string) error {
	remit, err := cmdutil.Connect()
	if err != nil {
		return err
	}
	preview, err := remit.PreviewClosing(command.Context(), o.tenant, month)
	if err != nil {
		return err
	}
	// With --json, a closing prints only its statement, which has the same totals and open items.
	if o.dryRun || !cmdutil.WantsJSON(command) {
		if err := cmdutil.Show(command, preview, func(out *cmdutil.Output) { printPreview(out, preview, o.dryRun) }); err != nil {
			return err
		}
	}
	if o.dryRun {
		return o.writeJournal([]byte(preview.Journal))
	}

	request := api.CloseRequest{Tenant: o.tenant, AllowOpen: o.allowOpen}
	if !o.yes && !preview.Closed {
		if err := confirmClosing(command, preview); err != nil {
			return err
		}
		// The person has accepted the open items, and has agreed to this journal and no other.
		request.AllowOpen = o.allowOpen || len(preview.Open) > 0
		request.JournalSHA256 = preview.JournalSHA256
	}
	return o.close(command, remit, month, request)
}

// close closes the month, and shows its statement.
func (o *closeOptions) close(command *cobra.Command, remit *client.Client, month string, request api.CloseRequest) error {
	signed, err := remit.CloseMonth(command.Context(), month, request)
	if err != nil {
		return err
	}
	statement := &signed.Statement
	which := month
	if o.tenant != "" {
		which += " --tenant " + o.tenant
	}
	err = cmdutil.Show(command, signed, func(out *cmdutil.Output) {
		out.Linef("")
		printClosed(out, statement)
		out.Linef(`Its files come from "remit close statement %[1]s" and "remit close journal %[1]s".`, which)
	})
	if err != nil || o.journalPath == "" {
		return err
	}
	journal, err := remit.Journal(command.Context(), o.tenant, month)
	if err == nil {
		err = o.writeJournal(journal)
	}
	if err != nil {
		return fmt.Errorf("%s is closed, but its journal was not saved: %w", month, err)
	}
	return nil
}

func (o *closeOptions) writeJournal(journal []byte) error {
	if o.journalPath == "" {
		return nil
	}
	return cmdutil.WriteFile(o.journalPath, journal, 0o666)
}

// confirmClosing has the person at the terminal type the month.
func confirmClosing(command *cobra.Command, preview *api.ClosingPreview) error {
	input, isFile := command.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) || cmdutil.WantsJSON(command) {
		return errors.New("nothing was closed, because closing cannot be undone; confirm with --yes, or look first with --dry-run")
	}
	if len(preview.Open) > 0 {
		command.PrintErr("\nWhat the open items cost later will be an adjustment in the next open month.")
	}
	command.PrintErrf("\nClosing cannot be undone. Type %s to close it for %s: ", preview.Month, describeTenant(preview.Tenant))
	answer, err := readLine(command.Context(), input)
	if err != nil || strings.TrimSpace(answer) != preview.Month {
		return errors.New("nothing was closed")
	}
	return nil
}

// readLine gives up when the context ends, which is how Ctrl-C arrives.
func readLine(ctx context.Context, input *os.File) (string, error) {
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(input).ReadString('\n') // What was read before a failure is the answer.
		lines <- line
	}()
	select {
	case line := <-lines:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func printPreview(out *cmdutil.Output, preview *api.ClosingPreview, dryRun bool) {
	out.Linef("%s, for %s", preview.Month, describeTenant(preview.Tenant))
	printBooks(out, preview.Totals, preview.Open)
	switch {
	case preview.Closed:
		out.Linef("The month is closed already, and this is what was locked.")
	case dryRun:
		out.Linef("This was a dry run, so nothing was closed.")
	}
}

// printBooks prints the totals and the open items of a preview or a statement.
func printBooks(out *cmdutil.Output, totals []api.ClosingTotal, open []api.OpenItems) {
	out.Linef("")
	if len(totals) == 0 {
		out.Linef("There are no costs.")
	} else {
		out.Row("COST", "CURRENCY", "AMOUNT", "OF WHICH ADJUSTMENTS")
	}
	for _, total := range totals {
		out.Row(total.Kind, total.Currency, total.Amount, total.Adjustments)
	}
	out.Linef("")
	if len(open) == 0 {
		out.Linef("Nothing is open.")
	}
	for _, items := range open {
		out.Linef("%s: %d", cmp.Or(openTitles[items.Kind], string(items.Kind)), items.Count)
		for _, item := range items.Items {
			out.Row(openItemCells(items.Kind, item)...)
		}
		if more := items.Count - uint64(len(items.Items)); more > 0 {
			out.Linef("  and %d more", more)
		}
	}
}

// openItemCells returns an open item's row. The items of one kind all have the same columns.
func openItemCells(kind api.OpenKind, item api.OpenItem) []any {
	id, amount := "  "+item.ID, item.Amount+" "+item.Currency
	switch kind {
	case api.OpenException:
		return []any{id, item.Tenant, item.TaskID, amount, item.ExceptionKind}
	case api.OpenUse, api.OpenTransfer:
		return []any{id, item.Tenant, item.TaskID, amount}
	default:
		return []any{id, item.Tenant, amount}
	}
}

func describeTenant(tenant string) string { return cmp.Or(tenant, "all tenants") }

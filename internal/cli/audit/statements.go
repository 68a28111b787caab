package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// This file has the subcommands of `remit close`, which fetch and verify what a closing has left.

func closingsCommand() *cobra.Command {
	return cmdutil.RemoteList(&cobra.Command{Use: "list", Short: "List the closed months"}, cmdutil.List[api.Closing]{
		Empty: "No month is closed.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Closing], error) {
			return remit.Closings(ctx, page)
		},
		Print: func(out *cmdutil.Output, closings []api.Closing) {
			out.Row("MONTH", "TENANT", "CLOSED", "BY", "LOG POSITION", "OPEN ITEMS")
			for _, closing := range closings {
				out.Row(closing.Month, describeTenant(closing.Tenant), closing.ClosedAt, closing.ClosedBy, closing.LogPosition, closing.OpenItems)
			}
		},
	})
}

func statementCommand() *cobra.Command {
	return closedFileCommand("statement MONTH", "Print a closed month's signed statement",
		func(command *cobra.Command, remit *client.Client, tenant, month string) error {
			signed, err := remit.Statement(command.Context(), tenant, month)
			if err != nil {
				return err
			}
			return cmdutil.PrintJSON(command, signed)
		})
}

func journalCommand() *cobra.Command {
	return closedFileCommand("journal MONTH", "Print a closed month's journal, as CSV for an accounting system",
		func(command *cobra.Command, remit *client.Client, tenant, month string) error {
			journal, err := remit.Journal(command.Context(), tenant, month)
			if err != nil {
				return err
			}
			_, err = command.OutOrStdout().Write(journal)
			return err
		})
}

// closedFileCommand returns a command that prints one of a closed month's files.
func closedFileCommand(use, short string, printFile func(_ *cobra.Command, _ *client.Client, tenant, month string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", closingTenantHelp)
	command.RunE = func(command *cobra.Command, args []string) error {
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		return printFile(command, remit, *tenant, args[0])
	}
	return command
}

func verifyStatementCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify STATEMENT [JOURNAL]",
		Short: "Check a month's statement, and its journal, against the log's public key",
		Long: `Check a file from "remit close statement" and, if it is given, one from "remit close journal".
This needs only the log's public key, so with --key it works offline.`,
		Args: cobra.RangeArgs(1, 2),
	}
	pinnedKey := addKeyFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		file, err := cmdutil.ReadInput(command, args[0])
		if err != nil {
			return err
		}
		var signed events.SignedStatement
		if json.Unmarshal(file, &signed, json.RejectUnknownMembers(true)) != nil {
			return errors.New("the first file is not a month's statement as remit close statement prints it")
		}
		trusted, err := trustedKey(command, *pinnedKey)
		if err != nil {
			return err
		}
		if err := verifyStatement(command.Context(), &signed, trusted); err != nil {
			return fmt.Errorf("the statement fails: %w", err)
		}
		statement, hasJournal := &signed.Statement, len(args) == 2
		if hasJournal {
			journal, err := cmdutil.ReadInput(command, args[1])
			if err != nil {
				return err
			}
			if events.HashJournal(journal) != statement.JournalSHA256 {
				return errors.New("the journal fails: it is not the file that the statement names; " +
					"it is another month's, or it has been changed, which saving it from a spreadsheet also does")
			}
		}
		result := map[string]any{"statement": statement, "journal_checked": hasJournal, "verifier_key": signed.VerifierKey}
		return cmdutil.Show(command, result, func(out *cmdutil.Output) {
			printClosed(out, statement)
			printBooks(out, statement.Totals, statement.Open)
			out.Linef("")
			out.Linef("The statement is intact, and signed by %s.", signed.VerifierKey)
			explainOtherKey(out, trusted, signed.VerifierKey)
			if hasJournal {
				out.Linef("The journal is the one that it names.")
			}
		})
	}
	return command
}

// verifyStatement checks a statement's signature. A key that has since been replaced may have leaked, so a statement
// that it has signed must also be the one in the live log.
func verifyStatement(ctx context.Context, signed *events.SignedStatement, trusted api.LogKey) error {
	if !slices.Contains(trusted.EarlierKeys, signed.VerifierKey) {
		return signed.Verify(trusted.VerifierKey)
	}
	if err := signed.Verify(signed.VerifierKey); err != nil {
		return err
	}
	var live *events.SignedStatement
	remit, err := cmdutil.Connect()
	if err == nil {
		live, err = remit.Statement(ctx, signed.Statement.Tenant, signed.Statement.Month)
	}
	if err != nil {
		return fmt.Errorf("it is signed with a key that has been replaced, so it must be checked against the log's, "+
			"which cannot be read: %w; to trust that key, give it with --key", err)
	}
	if live.Note != signed.Note {
		return errors.New("it is signed with a key that has been replaced, and is not the one in the log")
	}
	return nil
}

func printClosed(out *cmdutil.Output, statement *events.Statement) {
	out.Linef("%s was closed for %s by %s at %s. It covers the log up to position %d.", statement.Month,
		describeTenant(statement.Tenant), statement.By.Name(), cmdutil.CellText(statement.ClosedAt), statement.LogPosition)
	if statement.TenantsLeftOut > 0 {
		out.Linef("Tenants that had closed it by themselves, and are left out: %d.", statement.TenantsLeftOut)
	}
}

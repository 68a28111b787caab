package spending

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func exceptionsCommand() *cobra.Command {
	list := filteredList[api.Exception]{
		short:         "List exceptions, oldest first",
		empty:         "No exceptions.",
		statuses:      "open, resolved",
		defaultStatus: "open",
		fetch:         (*client.Client).Exceptions,
		print:         printExceptions,
	}
	return cmdutil.ListGroup("exceptions", "See and resolve payments that differ from what was authorized", list.command, resolveCommand(), matchCommand())
}

func printExceptions(out *cmdutil.Output, exceptions []api.Exception) {
	out.Row("EXCEPTION", "KIND", "STATUS", "TASK", "NONCE", "RECORD", "AMOUNT", "WHAT HAPPENED")
	for _, e := range exceptions {
		labels := cmdutil.Labels("payee_name", e.PayeeName, "payee", e.Payee, "text", e.Text, "resolved_by", e.ResolvedBy, "note", e.Note)
		description := append([]string{e.Message}, labels...)
		out.Row(e.ExceptionID, e.Kind, e.Status, e.TaskID, e.Nonce, e.SettlementID, money.Format(e.AmountMinor, e.Currency), description)
	}
	for _, e := range exceptions {
		for _, likely := range e.Suggestions {
			out.Linef("%s may be the %s to %s of the task %s (%s). If so, run: remit exceptions match %s %s", e.ExceptionID,
				money.Format(likely.AmountMinor, likely.Currency), likely.MerchantID, likely.TaskID, likeness(likely), e.ExceptionID, likely.Nonce)
		}
	}
}

func likeness(likely api.LikelyToken) string {
	switch {
	case likely.SameAmount && likely.SamePayee:
		return "same amount and payee"
	case likely.SameAmount:
		return "same amount"
	default:
		return "same payee"
	}
}

func resolveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resolve [EXCEPTION_ID...] --note TEXT",
		Short: "Resolve exceptions, so that their tasks can spend again",
		Long: `Resolve exceptions, so that their tasks can spend again. Name them by their ids, or choose among the open ones with
--kind, --task-id or --all.`,
		Args: cobra.ArbitraryArgs,
	}
	var resolution api.Resolution
	var choice exceptionChoice
	flags := command.Flags()
	flags.StringVar(&resolution.Note, "note", "", "what was found, and what was done")
	flags.BoolVar(&resolution.Duplicate, "duplicate", false, "the money moved once and was reported twice: take the record out of the books")
	flags.BoolVar(&choice.all, "all", false, "every open exception")
	flags.StringVar((*string)(&choice.kind), "kind", "", "the open exceptions of this kind")
	flags.StringVar(&choice.taskID, "task-id", "", "the open exceptions of this task")
	flags.StringVar(&choice.tenant, "tenant", "", "with --all, --kind or --task-id, only this tenant's")
	cmdutil.AliasFlags(flags, map[string]string{"task": "task-id"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, ids []string) (_ *resolved, err error) {
		chooses := choice.all || choice.kind != "" || choice.taskID != ""
		if chooses == (len(ids) > 0) {
			return nil, errors.New("give either the ids of exceptions, or --kind, --task-id or --all")
		}
		result := &resolved{isSingle: len(ids) == 1}
		if chooses {
			if ids, err = choice.find(ctx, remit); err != nil {
				return nil, err
			}
		}
		for some := range slices.Chunk(ids, api.MaxResolutions) {
			list, err := remit.ResolveExceptions(ctx, api.Resolutions{ExceptionIDs: some, Resolution: resolution})
			if err != nil {
				return nil, err
			}
			result.exceptions = append(result.exceptions, list.Items...)
		}
		return result, nil
	}, func(out *cmdutil.Output, result *resolved) {
		if len(result.exceptions) == 0 {
			out.Linef("No open exception matches.")
			return
		}
		printExceptions(out, result.exceptions)
	})
}

// resolved is the result of resolving. With --json it is one exception if one id was given, and otherwise a list.
type resolved struct {
	exceptions []api.Exception
	isSingle   bool
}

func (r *resolved) MarshalJSON() ([]byte, error) {
	if r.isSingle {
		return json.Marshal(r.exceptions[0])
	}
	return json.Marshal(api.List[api.Exception]{Items: r.exceptions})
}

// exceptionChoice chooses among the open exceptions.
type exceptionChoice struct {
	all            bool
	kind           api.ExceptionKind
	taskID, tenant string
}

func (c exceptionChoice) find(ctx context.Context, remit *client.Client) (ids []string, _ error) {
	if c.kind != "" && !slices.Contains(api.ExceptionKinds(), c.kind) {
		return nil, fmt.Errorf("--kind must be one of %s", api.ExceptionKinds())
	}
	page := client.Page{Tenant: c.tenant, Limit: api.MaxResolutions}
	for {
		open, err := remit.Exceptions(ctx, client.Filter{TaskID: c.taskID, Status: string(api.ExceptionOpen)}, page)
		if err != nil {
			return nil, err
		}
		for _, e := range open.Items {
			if c.kind == "" || e.Kind == c.kind {
				ids = append(ids, e.ExceptionID)
			}
		}
		if open.NextCursor == nil {
			return ids, nil
		}
		page.Cursor = *open.NextCursor
	}
}

func matchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "match EXCEPTION_ID NONCE",
		Short: "Book a charge that names no token to the token that it belongs to",
		Args:  cobra.ExactArgs(2),
	}
	note := command.Flags().String("note", "", "how you know")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Matched, error) {
		return remit.MatchException(ctx, args[0], api.ExceptionMatch{Nonce: args[1], Note: *note})
	}, func(out *cmdutil.Output, matched *api.Matched) {
		out.Linef("Booked %s to the token.", money.Format(matched.Exception.AmountMinor, matched.Exception.Currency))
		if raised := matched.Raised; raised != nil {
			out.Linef("That has raised %s (%s): %s", raised.ExceptionID, raised.Kind, raised.Message)
		}
	})
}

package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/spending"
	"github.com/remit-gateway/remit/internal/domain/money"
)

const runTenantHelp = "tenant of the run, if several tenants have a run with this id"

func runsCommand() *cobra.Command {
	return cmdutil.Group("runs", "See what agents are doing, and what they did", runsListCommand(), runsShowCommand(), runsExportCommand())
}

func runsListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the runs that have an open call, or made one in the last 15 minutes"}
	all := command.Flags().Bool("all", false, "list every run")
	return cmdutil.RemoteList(command, cmdutil.List[api.Run]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No runs. (--all shows the idle ones too.)",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Run], error) {
			return remit.Runs(ctx, !*all, page)
		},
		Print: func(out *cmdutil.Output, runs []api.Run) {
			out.Row("TENANT", "RUN", "AGENT", "USER", "LAST CALL", "ALLOWED", "DENIED", "OPEN", "COST USD", "HELD USD")
			for _, run := range runs {
				out.Row(run.Tenant, run.RunID, briefLabel(run.Agent, run.Provenance.Agent), briefLabel(run.User, run.Provenance.User),
					run.LastCallAt, run.Allowed, run.Denied, run.Open, run.CostUSD, run.HeldUSD)
			}
		},
	})
}

func runsShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show RUN_ID",
		Short: "Show a run's calls and cost",
		Long:  "Show a run's calls, its payments, what can be undone, its sub-agents, and its cost. With --json it prints every field.",
		Args:  cobra.ExactArgs(1),
	}
	tenant := command.Flags().String("tenant", "", runTenantHelp)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Trail, error) {
		return fetchTrail(ctx, remit, *tenant, args[0])
	}, printTrail)
}

// fetchTrail joins all pages of a run's trail into one.
func fetchTrail(ctx context.Context, remit *client.Client, tenant, runID string) (*api.Trail, error) {
	trail := new(api.Trail)
	calls, err := cmdutil.FetchPages(client.Page{Tenant: tenant}, func(page client.Page) (*api.List[api.Call], error) {
		part, err := remit.Run(ctx, runID, page)
		if err != nil {
			return nil, err
		}
		trail.Run = part.Run
		trail.Labels = part.Labels
		trail.Tree = part.Tree
		trail.Payments = append(trail.Payments, part.Payments...)
		return &api.List[api.Call]{Items: part.Calls, NextCursor: part.NextCursor}, nil
	})
	if err != nil {
		return nil, err
	}
	trail.Calls = calls.Items
	return trail, nil
}

func printTrail(out *cmdutil.Output, trail *api.Trail) {
	out.Linef("Run %s: %s", trail.RunID, cmdutil.CellText(cmdutil.Labels("tenant", trail.Tenant, "agent", trail.Agent, "user", trail.User)))
	out.Row("TIME", "INTENT", "CALL", "DECISION", "OUTCOME", "COST USD", "NOTES")
	for i := range trail.Calls {
		call := &trail.Calls[i]
		out.Row(call.Time.Format("15:04:05.000"), call.IntentID, describeCall(call), call.Decision, describeOutcome(call),
			call.CostUSD, callNotes(call))
	}
	printNames(out, trail.Calls)
	for _, label := range trail.Labels {
		out.Linef("Label %s, from %s", label.Label, label.Origin(trail.RunID))
	}
	if len(trail.Payments) > 0 {
		out.Linef("Payments:")
		spending.PrintPayments(out, trail.Payments)
	}
	printRollbacks(out, trail.Rollbacks())
	printTree(out, &trail.Tree)
	out.Linef("%s", DescribeTotals(&trail.Run))
}

func describeCall(call *api.Call) string {
	if call.Operation == api.OperationSpend {
		return money.Format(call.Purchase.AmountCeilingMinor, call.Purchase.Currency) + " to " + call.Purchase.MerchantID
	}
	return cmp.Or(call.Tool, call.Model+" ("+string(call.Operation)+")")
}

// describeOutcome returns how a call ended, "open" if it was allowed and has not ended, or else the decision's reason.
func describeOutcome(call *api.Call) string {
	switch {
	case call.Outcome != "":
		return string(call.Outcome)
	case call.Decision == api.Allow:
		return "open"
	default:
		return string(call.Reason)
	}
}

// callNotes lists whatever is unusual about a call.
func callNotes(call *api.Call) []string {
	notes := cmdutil.Labels(
		"sub_agent", call.SubAgent,
		"approved_by", strings.Join(call.ApprovedBy, ","),
		"limit", call.Limit,
		"rollback_ref", call.RollbackRef,
		"error", call.Error,
		"unknown_fields", strings.Join(call.UnknownFields, ","),
	)
	notes = append(notes, wouldLabels(call.Would)...)
	if call.StandingUse > 0 {
		notes = append(notes, "standing="+call.ApprovalID)
	}
	if call.ApprovedDigest != "" && call.ApprovedDigest != call.ArgumentsDigest {
		notes = append(notes, "edited")
	}
	if call.AskedOutputTokens > 0 && call.Decision == api.Allow {
		notes = append(notes, fmt.Sprintf("output cap lowered from %d to %d", call.AskedOutputTokens, call.MaxOutputTokens))
	}
	if call.Estimated {
		notes = append(notes, "estimated")
	}
	if call.OverHold {
		notes = append(notes, "above its hold")
	}
	if call.Disputed {
		notes = append(notes, "disputed")
	}
	if c := call.Correction; c != nil {
		notes = append(notes, cmdutil.Labels("original_usd", c.OriginalUSD.String(), "corrected_by", c.By, "reason", c.Reason)...)
	}
	return notes
}

// wouldLabels describes the answer that an observed call would have had. For nil there are no labels.
func wouldLabels(would *api.Would) []string {
	if would == nil {
		return nil
	}
	return cmdutil.Labels("would", string(would.Decision)+":"+string(would.Reason), "would_limit", would.Limit)
}

func printRollbacks(out *cmdutil.Output, calls []api.Call) {
	if len(calls) == 0 {
		return
	}
	out.Linef("To undo, newest first:")
	out.Row("INTENT", "CALL", "REVERSIBLE", "REFERENCE", "OWNER", "INSTRUCTIONS")
	for _, call := range calls {
		out.Row(call.IntentID, call.Tool, call.Reversible, call.RollbackRef, call.RollbackOwner, call.RollbackInstructions)
	}
}

// DescribeTotals returns one line with a run's decisions and cost.
func DescribeTotals(run *api.Run) string {
	return fmt.Sprintf("%d allowed, %d denied. Cost %s (models %s, tools %s), and %s held.", run.Allowed, run.Denied,
		run.CostUSD.Dollars(), run.ModelCostUSD.Dollars(), run.ToolCostUSD.Dollars(), run.HeldUSD.Dollars())
}

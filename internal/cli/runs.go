package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func runsCommand() *cobra.Command {
	return group("runs", "See what agents are doing, and what they did", runsListCommand(), runsShowCommand(), runsExportCommand())
}

func runsListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the runs with an open call, or a call in the last 15 minutes"}
	all := command.Flags().Bool("all", false, "list every run")
	return list(command, api.DefaultPageSize, "No runs. (--all shows those that have gone quiet.)",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Run], error) {
			return remit.Runs(ctx, !*all, page)
		}, func(out *output, runs []api.Run) {
			out.row("TENANT", "RUN", "AGENT", "USER", "LAST CALL", "ALLOWED", "DENIED", "OPEN", "COST USD", "HELD USD")
			for _, run := range runs {
				out.row(run.Tenant, run.RunID, run.Agent, run.User, run.LastCallAt, run.Allowed, run.Denied, run.Open, run.CostUSD, run.HeldUSD)
			}
		})
}

func runsShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show RUN_ID", Short: "Show a run's trail and cost; --json gives every field", Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", "the run's tenant, if several have this id")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Trail, error) {
		whole := new(api.Trail)
		calls, err := gather(client.Page{Tenant: *tenant}, func(page client.Page) (*api.List[api.Call], error) {
			trail, err := remit.Run(ctx, args[0], page)
			if err != nil {
				return nil, err
			}
			whole.Run, whole.Payments = trail.Run, append(whole.Payments, trail.Payments...)
			return &api.List[api.Call]{Items: trail.Calls, NextCursor: trail.NextCursor}, nil
		})
		if err != nil {
			return nil, err
		}
		whole.Calls = calls.Items
		return whole, nil
	}, printTrail)
}

func printTrail(out *output, trail *api.Trail) {
	out.linef("Run %s: %s", trail.RunID, cellText(labelled("tenant", trail.Tenant, "agent", trail.Agent, "user", trail.User)))
	out.row("TIME", "INTENT", "CALL", "DECISION", "OUTCOME", "COST USD", "NOTES")
	for _, call := range trail.Calls {
		outcome, notes := string(call.Outcome), labelled(
			"approved_by", strings.Join(call.ApprovedBy, ","), "limit", call.Limit, "rollback_ref", call.RollbackRef, "error", call.Error,
			"unknown_fields", strings.Join(call.UnknownFields, ","))
		if call.Decision == api.Allow {
			outcome = cmp.Or(outcome, "open")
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
		if correction := call.Correction; correction != nil {
			notes = append(notes, labelled("original_usd", correction.OriginalUSD.String(), "corrected_by", correction.By, "reason", correction.Reason)...)
		}
		out.row(call.Time.Format("15:04:05.000"), call.IntentID, describeCall(&call), call.Decision, cmp.Or(outcome, string(call.Reason)), call.CostUSD, notes)
	}
	if len(trail.Payments) > 0 {
		out.linef("Payments:")
		printPayments(out, trail.Payments)
	}
	printRollbacks(out, trail.Rollbacks())
	out.linef("%s", describeTotals(&trail.Run))
}

func describeTotals(run *api.Run) string {
	return fmt.Sprintf("%d allowed, %d denied. Cost %s (models %s, tools %s), and %s held.", run.Allowed, run.Denied,
		run.CostUSD.Dollars(), run.ModelCostUSD.Dollars(), run.ToolCostUSD.Dollars(), run.HeldUSD.Dollars())
}

func printRollbacks(out *output, changes []api.Call) {
	if len(changes) > 0 {
		out.linef("To undo, newest first:")
		out.row("INTENT", "CALL", "REVERSIBLE", "REFERENCE", "OWNER", "INSTRUCTIONS")
	}
	for _, call := range changes {
		out.row(call.IntentID, call.Tool, call.Reversible, call.RollbackRef, call.RollbackOwner, call.RollbackInstructions)
	}
}

func describeCall(call *api.Call) string {
	if asked := call.Purchase; call.Operation == api.OperationSpend {
		return money.Format(asked.AmountCeilingMinor, asked.Currency) + " to " + asked.MerchantID
	}
	return cmp.Or(call.Tool, call.Model+" ("+string(call.Operation)+")")
}

package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func approveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "approve APPROVAL_ID",
		Short:   "Approve a call, or a request for more budget",
		Example: "  remit approvals approve appr_1\n  remit approvals approve appr_1 --standing --max-calls 10 --max-for 30m --fix to",
		Args:    cobra.ExactArgs(1),
	}
	decision := api.ApprovalDecision{Verdict: api.VoteApprove}
	var terms api.StandingTerms
	flags := command.Flags()
	addVoteFlags(flags, &decision, noteHelp)
	standing := flags.Bool("standing", false, "also approve further calls of this tool in this run, if the approval policy allows that")
	maxCalls := flags.Int64("max-calls", 0, "with --standing, cover fewer calls than the approval policy allows")
	flags.StringVar(&terms.MaxFor, "max-for", "", "with --standing, last a shorter `DURATION` than the approval policy allows, such as 15m")
	flags.StringSliceVar(&terms.FixedArguments, "fix", nil,
		"with --standing, cover only calls whose argument `NAME` is the same as this call's; may be repeated")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*details, error) {
		hasTerms := flags.Changed("max-calls") || flags.Changed("max-for") || flags.Changed("fix")
		switch {
		case hasTerms && !*standing:
			return nil, errors.New("--max-calls, --max-for and --fix set the terms of a standing approval, so they need --standing")
		case flags.Changed("max-for") && terms.MaxFor == "", flags.Changed("fix") && len(terms.FixedArguments) == 0:
			return nil, errors.New("--max-for and --fix cannot be empty; to set no such term, leave the flag out")
		case flags.Changed("max-calls"):
			terms.MaxCalls = maxCalls
		}
		if *standing {
			decision.Standing = &terms
		}
		return vote(ctx, remit, args[0], decision)
	}, printDetails)
}

func standingCommand() *cobra.Command {
	command := &cobra.Command{Use: "standing", Short: "List standing approvals, with the calls that each has left"}
	status := command.Flags().String("status", "active", "active or all")
	return cmdutil.RemoteList(command, cmdutil.List[api.StandingApproval]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No standing approvals. (--status all shows those that have ended within a day.)",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.StandingApproval], error) {
			return remit.StandingApprovals(ctx, api.StandingStatus(cmdutil.StatusFilter(*status)), page)
		},
		Print: func(out *cmdutil.Output, all []api.StandingApproval) {
			out.Row("APPROVAL", "STATUS", "TENANT", "RUN", "TOOL", "FIXED", "LEFT", "EXPIRES", "APPROVED BY")
			for _, s := range all {
				left := fmt.Sprintf("%d of %d", s.CallsLeft, s.MaxCalls)
				out.Row(s.ApprovalID, s.Status, s.Tenant, s.RunID, s.Tool, s.FixedArguments, left, s.ExpiresAt, strings.Join(s.Approvers(), ", "))
			}
		},
	})
}

func withdrawCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "withdraw APPROVAL_ID",
		Short: "Withdraw a standing approval, so that its approvers are asked again",
		Args:  cobra.ExactArgs(1),
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.StandingApproval, error) {
		return remit.WithdrawStandingApproval(ctx, args[0])
	}, func(out *cmdutil.Output, s *api.StandingApproval) {
		out.Linef("The standing approval %s has ended (%s). It covered %d of %d calls.", s.ApprovalID, s.Status, s.Uses, s.MaxCalls)
	})
}

// printStanding prints what an approval offers or has granted beyond its own call.
func printStanding(field func(label string, value any), a *api.Approval) {
	field("covered by", a.CoveredBy)
	if offer := a.StandingOffer; offer != nil {
		field("--standing", "would also approve: "+offer.Covers)
		field("--fix", offer.FixableArguments)
	}
	if s := a.Standing; s != nil {
		field("standing", fmt.Sprintf("%s, with %d of %d calls left, until %s", s.Status, s.CallsLeft, s.MaxCalls, cmdutil.CellText(s.ExpiresAt)))
		field("covers", s.Covers)
		return
	}
	for _, vote := range a.Votes {
		if vote.Standing != nil && a.Status == api.ApprovalGranted {
			field("standing", "none, since not every approver voted for it; only this call is approved")
			return
		}
	}
}

// describeVote returns a vote with its standing terms and its comment, if it has those.
func describeVote(vote api.Vote) string {
	text := vote.Voter() + " " + string(vote.Verdict)
	if vote.Standing != nil {
		text += " (and " + vote.Standing.String() + ")"
	}
	return strings.TrimSuffix(text+": "+vote.Comment, ": ")
}

// Package approvals has the commands with which a person reads the calls that wait for approval, and votes on them.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// maxListedSummary is the length to which the list shortens a summary.
const maxListedSummary = 100

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	command := cmdutil.Group("approvals", "See the calls that wait for a person, and decide on them",
		listCommand(),
		showCommand(),
		approveCommand(),
		voteCommand("deny", "Deny a request; one denial is final", api.VoteDeny, noteHelp),
		voteCommand("ask", "Ask the agent a question", api.VoteAsk, "the question"),
		editCommand(),
		standingCommand(),
		withdrawCommand(),
		voteCommand("bypass", "Allow a call without its approvers in an emergency, and raise an alert", api.VoteBypass, "the reason"),
	)
	command.Long = command.Short + ".\n\nYou vote as the user of your key, which needs the scope approval:decide."
	return []*cobra.Command{command}
}

func listCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List approvals, oldest first"}
	status := command.Flags().String("status", "pending", "pending, granted, denied, expired, bypassed, withdrawn, or all")
	return cmdutil.RemoteList(command, cmdutil.List[api.Approval]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No approvals. (--status all shows those that have ended within a day.)",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Approval], error) {
			return remit.Approvals(ctx, api.ApprovalStatus(cmdutil.StatusFilter(*status)), page)
		},
		Print: printApprovals,
	})
}

func printApprovals(out *cmdutil.Output, approvals []api.Approval) {
	out.Row("APPROVAL", "STATUS", "TENANT", "FOR", "TOOL", "RISK", "EXPIRES", "SUMMARY")
	for _, a := range approvals {
		summary, _ := preview.Shorten(a.Summary, maxListedSummary)
		if memo := cmdutil.Labels("order", a.OrderReference, "memo", a.Memo); memo != nil {
			shown, _ := preview.Shorten(cmdutil.CellText(memo), maxListedSummary)
			summary += " [" + shown + "]"
		}
		if len(a.Flows) > 0 {
			summary = "[flow " + strings.Join(a.Flows, ", ") + "] " + summary
		}
		out.Row(a.ApprovalID, a.Status, a.Tenant, a.Requester(), cmp.Or(a.Tool, a.Model), a.RiskTier, a.ExpiresAt, summary)
	}
	if slices.ContainsFunc(approvals, func(a api.Approval) bool { return a.SlackError != "" }) {
		out.Linef("Slack does not show some of these; `remit approvals show` says why.")
	}
}

// details is an approval as the commands print it.
type details struct {
	*api.Approval
	// Arguments are the call's arguments in full. They are set only if the user asked for them.
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

func showCommand() *cobra.Command {
	command := &cobra.Command{Use: "show APPROVAL_ID", Short: "Show an approval", Args: cobra.ExactArgs(1)}
	withArguments := command.Flags().Bool("arguments", false, "show the call's arguments in full; the log records that you read them")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*details, error) {
		approval, err := remit.Approval(ctx, args[0])
		if err != nil {
			return nil, err
		}
		if !*withArguments {
			return &details{Approval: approval}, nil
		}
		full, err := remit.ApprovalArguments(ctx, args[0])
		if err != nil {
			return nil, err
		}
		if full.ArgumentsSHA256 != approval.ArgumentsSHA256 {
			return nil, errors.New("it was edited just now; show it again")
		}
		return &details{Approval: approval, Arguments: jsontext.Value(full.Arguments)}, nil
	}, printDetails)
}

func printDetails(out *cmdutil.Output, a *details) {
	field := func(label string, value any) {
		if text := cmdutil.CellText(value); text != "" {
			out.Row(label, text)
		}
	}
	field("approval", a.ApprovalID+" is "+string(a.Status))
	field("summary", a.Summary)
	field("memo", a.Memo)
	field("order reference", a.OrderReference)
	field("call", cmdutil.Labels(
		"tool", a.Tool, "model", a.Model, "risk_tier", a.RiskTier, "cost_usd", a.CostUSD.String(), "cause", string(a.Cause),
	))
	field("from", cmdutil.Labels("tenant", a.Tenant, "run", a.RunID))
	field("user", a.Requester())
	field("agent", a.AgentLabel())
	field("service account", a.ServiceAccountLabel())
	field("flow", strings.Join(a.Flows, ", "))
	for _, label := range a.Labels {
		field("label", label.Label+", from "+label.Origin(a.RunID))
	}
	arguments := a.RedactedArguments
	if a.Arguments != nil {
		arguments = preview.Members([]byte(a.Arguments))
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		out.Row("argument", name+" = "+string(arguments[name]))
	}
	if a.Shortened && a.Arguments == nil {
		field("shortened", "--arguments shows all")
	}
	field("sha256", a.ArgumentsSHA256)
	field("editable", a.EditableArguments)
	field("edited by", a.EditedBy)
	field("needs", fmt.Sprintf("%d of %s, by %s", a.Quorum, strings.Join(a.Approvers, ", "), cmdutil.CellText(a.ExpiresAt)))
	for _, question := range a.Questions {
		field("question", question.Asker()+": "+question.Text)
		field("answer", cmp.Or(question.Answer, "(none)"))
	}
	for _, vote := range a.Votes {
		field("vote", describeVote(vote))
	}
	printStanding(field, a.Approval)
	field("slack", a.SlackError)
}

package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func approvalsCommand() *cobra.Command {
	command := group("approvals", "See what waits for a person, and decide on it", approvalsListCommand(), approvalsShowCommand(),
		verdictCommand("approve", api.VoteApprove, "Approve a call, or more budget", "a note for the record"),
		verdictCommand("deny", api.VoteDeny, "Deny it; one denial is final", "a note for the record"),
		verdictCommand("ask", api.VoteAsk, "Ask the agent a question", "the question"),
		verdictCommand("bypass", api.VoteBypass, "Let it past its approvers in an emergency, and raise an alert", "the reason"),
		verdictCommand("edit", api.VoteApprove, "Change editable arguments, and approve the result", "a note for the record"))
	command.Long = command.Short + ".\n\nYou vote as the user of your key, which needs the scope approval:decide."
	return command
}

func approvalsListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List approvals, oldest first"}
	status := command.Flags().String("status", "pending", "pending, granted, denied, expired, bypassed, withdrawn, or all")
	return list(command, api.DefaultPageSize, "No approvals. (--status all shows those that have ended within a day.)",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Approval], error) {
			return remit.Approvals(ctx, api.ApprovalStatus(statusFilter(*status)), page)
		}, func(out *output, approvals []api.Approval) {
			out.row("APPROVAL", "STATUS", "TENANT", "FOR", "TOOL", "RISK", "EXPIRES", "SUMMARY")
			for _, a := range approvals {
				summary, _ := preview.Shorten(a.Summary, 100)
				out.row(a.ApprovalID, a.Status, a.Tenant, a.Requester(), cmp.Or(a.Tool, a.Model), a.RiskTier, a.ExpiresAt, summary)
			}
			if slices.ContainsFunc(approvals, func(a api.Approval) bool { return a.SlackError != "" }) {
				out.linef("Slack does not show some of these; `remit approvals show` says why.")
			}
		})
}

// wholeApproval is an approval, with its arguments if they were asked for.
type wholeApproval struct {
	*api.Approval
	Arguments json.RawMessage `json:"arguments,omitzero"`
}

func approvalsShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show APPROVAL_ID", Short: "Show an approval", Args: cobra.ExactArgs(1)}
	inFull := command.Flags().Bool("arguments", false, "show the arguments in full, which is recorded")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*wholeApproval, error) {
		approval, err := remit.Approval(ctx, args[0])
		if err != nil || !*inFull {
			return &wholeApproval{Approval: approval}, err
		}
		whole, err := remit.ApprovalArguments(ctx, args[0])
		if err != nil {
			return nil, err
		} else if whole.ArgumentsSHA256 != approval.ArgumentsSHA256 {
			return nil, errors.New("it was edited just now; show it again")
		}
		return &wholeApproval{approval, whole.Arguments}, nil
	}, printApproval)
}

func printApproval(out *output, a *wholeApproval) {
	field := func(label string, value any) {
		if text := cellText(value); text != "" {
			out.row(label, text)
		}
	}
	field("approval", a.ApprovalID+" is "+string(a.Status))
	field("summary", a.Summary)
	field("call", labelled("tool", a.Tool, "model", a.Model, "risk_tier", a.RiskTier, "cost_usd", a.CostUSD.String(), "cause", string(a.Cause)))
	field("from", labelled("tenant", a.Tenant, "user", a.Requester(), "agent", a.Agent, "run", a.RunID))
	members := a.RedactedArguments
	if a.Arguments != nil {
		members = preview.Members(a.Arguments)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		out.row("argument", name+" = "+string(members[name]))
	}
	if a.Shortened && a.Arguments == nil {
		field("shortened", "--arguments shows all")
	}
	field("sha256", a.ArgumentsSHA256)
	field("editable", a.EditableArguments)
	field("edited by", a.EditedBy)
	field("needs", fmt.Sprintf("%d of %s, by %s", a.Quorum, strings.Join(a.Approvers, ", "), cellText(a.ExpiresAt)))
	for _, q := range a.Questions {
		field("question", q.User+": "+q.Text)
		field("answer", cmp.Or(q.Answer, "(none)"))
	}
	for _, v := range a.Votes {
		field("vote", strings.TrimSuffix(v.User+" "+string(v.Verdict)+": "+v.Comment, ": "))
	}
	field("slack", a.SlackError)
}

func verdictCommand(name string, verdict api.VoteVerdict, short, commentHelp string) *cobra.Command {
	command := &cobra.Command{Use: name + " APPROVAL_ID", Short: short, Args: cobra.ExactArgs(1)}
	decision, flags := api.ApprovalDecision{Verdict: verdict}, command.Flags()
	flags.StringVarP(&decision.Comment, "comment", "m", "", commentHelp)
	flags.StringVar(&decision.ArgumentsSHA256, "sha256", "", "that of the arguments as you saw them; needed once they have been edited")
	aliases(flags, map[string]string{"reason": "comment", "question": "comment"})
	var texts []string
	var changes string
	if name == "edit" {
		flags.StringArrayVar(&texts, "set", nil, "NAME=TEXT, a new text for one argument")
		flags.StringVar(&changes, "arguments", "{}", "a JSON object of new values, of any type")
		command.MarkFlagsOneRequired("set", "arguments")
		command.Example = `  remit approvals edit appr_1 --set subject="Your printer" --arguments '{"copies": 2}'`
	}
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (_ *wholeApproval, err error) {
		if name == "edit" {
			if decision.Arguments, err = readChanges(changes, texts); err != nil {
				return nil, err
			}
		}
		if decision.ArgumentsSHA256 == "" && (verdict == api.VoteApprove || verdict == api.VoteBypass) {
			if decision.ArgumentsSHA256, err = unedited(ctx, remit, args[0]); err != nil {
				return nil, err
			}
		}
		approval, err := remit.DecideApproval(ctx, args[0], decision)
		return &wholeApproval{Approval: approval}, err
	}, printApproval)
}

// unedited returns the hash of arguments that nobody has changed, and that are so the only ones which anyone can have seen.
func unedited(ctx context.Context, remit *client.Client, id string) (sha256 string, err error) {
	approval, err := remit.Approval(ctx, id)
	if err != nil {
		return "", err
	} else if approval.EditedBy != "" && approval.Status == api.ApprovalPending {
		return "", fmt.Errorf("%s has edited this call; run `remit approvals show %s --arguments`, and give its sha256 with --sha256", approval.EditedBy, id)
	}
	return approval.ArgumentsSHA256, nil
}

func readChanges(object string, texts []string) (json.RawMessage, error) {
	if _, err := api.ArgumentsSHA256([]byte(object)); err != nil {
		return nil, fmt.Errorf("--arguments: %w", err)
	}
	changes := preview.Members([]byte(object))
	for _, setting := range texts {
		name, text, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, errors.New("--set takes NAME=TEXT")
		}
		if _, repeated := changes[name]; repeated {
			return nil, fmt.Errorf("the argument %s is given two values; give one", name)
		}
		changes[name], _ = json.Marshal(text)
	}
	return json.Marshal(changes)
}

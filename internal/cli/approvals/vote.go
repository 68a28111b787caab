package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

const noteHelp = "a note to keep with the vote"

func voteCommand(name, short string, verdict api.VoteVerdict, commentHelp string) *cobra.Command {
	command := &cobra.Command{Use: name + " APPROVAL_ID", Short: short, Args: cobra.ExactArgs(1)}
	decision := api.ApprovalDecision{Verdict: verdict}
	addVoteFlags(command.Flags(), &decision, commentHelp)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*details, error) {
		return vote(ctx, remit, args[0], decision)
	}, printDetails)
}

func editCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "edit APPROVAL_ID",
		Short:   "Change a call's editable arguments, and approve the result",
		Example: `  remit approvals edit appr_1 --set subject="Your printer" --arguments '{"copies": 2}'`,
		Args:    cobra.ExactArgs(1),
	}
	decision := api.ApprovalDecision{Verdict: api.VoteApprove}
	flags := command.Flags()
	addVoteFlags(flags, &decision, noteHelp)
	assignments := flags.StringArray("set", nil, "set one argument to a string, as `NAME=TEXT`; may be repeated")
	object := flags.String("arguments", "{}", "new values of any type, as a JSON object")
	command.MarkFlagsOneRequired("set", "arguments")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*details, error) {
		changes, err := mergeChanges(*object, *assignments)
		if err != nil {
			return nil, err
		}
		decision.Arguments = changes
		return vote(ctx, remit, args[0], decision)
	}, printDetails)
}

func addVoteFlags(flags *pflag.FlagSet, decision *api.ApprovalDecision, commentHelp string) {
	flags.StringVarP(&decision.Comment, "comment", "m", "", commentHelp)
	flags.StringVar(&decision.ArgumentsSHA256, "sha256", "",
		"hash of the arguments that you saw; needed to allow a call that someone has edited")
	cmdutil.AliasFlags(flags, map[string]string{"reason": "comment", "question": "comment"})
}

// vote sends a decision. A vote that allows a call must name the hash of the arguments that the voter saw, so without
// --sha256 it looks that hash up.
func vote(ctx context.Context, remit *client.Client, id string, decision api.ApprovalDecision) (*details, error) {
	allows := decision.Verdict == api.VoteApprove || decision.Verdict == api.VoteBypass
	if allows && decision.ArgumentsSHA256 == "" {
		hash, err := uneditedHash(ctx, remit, id)
		if err != nil {
			return nil, err
		}
		decision.ArgumentsSHA256 = hash
	}
	approval, err := remit.DecideApproval(ctx, id, decision)
	return &details{Approval: approval}, err
}

// uneditedHash returns the hash of a call's arguments if nobody has edited them, because they are then the only ones that
// the voter can have seen. It fails for a pending call that has been edited.
func uneditedHash(ctx context.Context, remit *client.Client, id string) (string, error) {
	approval, err := remit.Approval(ctx, id)
	if err != nil {
		return "", err
	}
	if approval.EditedBy != "" && approval.Status == api.ApprovalPending {
		return "", fmt.Errorf("%s has edited this call; run `remit approvals show %s --arguments`, and give its sha256 with --sha256",
			approval.EditedBy, id)
	}
	return approval.ArgumentsSHA256, nil
}

// mergeChanges returns one JSON object with the members of --arguments and the strings of --set. It refuses an argument
// that is given two values.
func mergeChanges(object string, assignments []string) ([]byte, error) {
	// Hashing is what checks that the object is valid as a call's arguments.
	if _, err := api.ArgumentsSHA256([]byte(object)); err != nil {
		return nil, fmt.Errorf("--arguments: %w", err)
	}
	changes := map[string]any{}
	for name, value := range preview.Members([]byte(object)) {
		changes[name] = value
	}
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, errors.New("--set takes NAME=TEXT")
		}
		if _, repeated := changes[name]; repeated {
			return nil, fmt.Errorf("the argument %s is given two values; give one", name)
		}
		changes[name] = text
	}
	return json.Marshal(changes, jsonv1.DefaultOptionsV1())
}

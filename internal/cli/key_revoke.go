package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func keyRevokeCommand() *cobra.Command {
	var options client.RevokeOptions
	command := &cobra.Command{
		Use: "revoke KEY_ID", Short: "Revoke a key and what came from it, at once and for good", Args: cobra.ExactArgs(1),
		Long: "Revoke a key, the keys that it made at any depth, their unspent tokens, and their votes on approvals that are open or not yet used.\n" +
			"At a terminal, it asks first if other keys would end.",
	}
	flags := command.Flags()
	flags.BoolVar(&options.KeepChildren, "keep-children", false, "leave the keys that it made, as for an operator who leaves")
	flags.BoolVar(&options.DryRun, "dry-run", false, "only show what would end")
	confirmed := flags.Bool("yes", false, "do not ask")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Revocation, error) {
		if !*confirmed && options == (client.RevokeOptions{}) && isTerminal(os.Stdin) && isTerminal(os.Stdout) {
			if err := confirmRevocation(command, remit, args[0]); err != nil {
				return nil, err
			}
		}
		return remit.RevokeKeyWith(ctx, args[0], options)
	}, printRevocation)
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// confirmRevocation returns an error if other keys would end, and the person at the terminal does not agree to that.
func confirmRevocation(command *cobra.Command, remit *client.Client, keyID string) error {
	planned, err := remit.RevokeKeyWith(command.Context(), keyID, client.RevokeOptions{DryRun: true})
	if err != nil || planned.Descendants.Total == 0 {
		return err
	}
	if err := show(command, planned, func(out *output) { printRevocation(out, planned) }); err != nil {
		return err
	}
	fmt.Fprint(command.OutOrStdout(), "Revoke all this? [y/N] ")
	answer, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was revoked; --keep-children leaves the keys that it made")
	}
	return nil
}

func printRevocation(out *output, revocation *api.Revocation) {
	ended := "ended"
	if revocation.DryRun {
		ended = "would end"
		out.linef("Would revoke %s.", revocation.KeyID)
	} else {
		out.linef("Revoked %s.", revocation.KeyID)
	}
	printAffected(out, "Keys that came from it, and "+ended, revocation.Descendants, printKeys)
	printAffected(out, "Unspent tokens that "+ended, revocation.Tokens, printPayments)
	printAffected(out, "Votes that "+ended, revocation.Votes, printCastVotes)
	printAffected(out, "Transfers that stay, unless `remit transfers cancel` stops them", revocation.Transfers, printTransfers)
}

func printAffected[Item any](out *output, title string, affected api.Affected[Item], table func(*output, []Item)) {
	switch {
	case affected.Unknown:
		out.linef("%s: not known, since their service did not answer.", title)
	case affected.Total > len(affected.Items):
		out.linef("%s (the first %d of %d):", title, len(affected.Items), affected.Total)
		table(out, affected.Items)
	case affected.Total > 0:
		out.linef("%s (%d):", title, affected.Total)
		table(out, affected.Items)
	}
}

func printCastVotes(out *output, votes []api.CastVote) {
	out.row("APPROVAL", "STATUS", "TENANT", "USER", "KEY")
	for _, vote := range votes {
		out.row(vote.ApprovalID, vote.Status, vote.Tenant, vote.User, vote.KeyID)
	}
}

package keys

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
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/spending"
)

func revokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke KEY_ID",
		Short: "Revoke a key, and the keys that it created",
		Long: `Revoke a key, at once and permanently. This also ends the keys that it created at any depth, the unspent tokens of all
these keys, and their votes on approvals that are open or not yet used.

At a terminal, the command asks first if other keys would end too.`,
		Args: cobra.ExactArgs(1),
	}
	var options client.RevokeOptions
	flags := command.Flags()
	flags.BoolVar(&options.KeepChildren, "keep-children", false, "keep the keys that it created, as when an operator leaves; its sub-agents still end")
	flags.BoolVar(&options.DryRun, "dry-run", false, "only show what would end")
	yes := flags.Bool("yes", false, "do not ask for confirmation")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Revocation, error) {
		mayEndOtherKeys := !options.KeepChildren && !options.DryRun
		if mayEndOtherKeys && !*yes && isTerminal(os.Stdin) && isTerminal(os.Stdout) {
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

// confirmRevocation asks the person at the terminal if the revocation would end other keys too. It returns an error
// unless they agree.
func confirmRevocation(command *cobra.Command, remit *client.Client, keyID string) error {
	planned, err := remit.RevokeKeyWith(command.Context(), keyID, client.RevokeOptions{DryRun: true})
	if err != nil {
		return err
	}
	if planned.Descendants.Total == 0 {
		return nil
	}
	if err := cmdutil.Show(command, planned, func(out *cmdutil.Output) { printRevocation(out, planned) }); err != nil {
		return err
	}
	fmt.Fprint(command.OutOrStdout(), "Revoke all this? [y/N] ")
	line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was revoked; --keep-children leaves the keys that it made")
	}
	return nil
}

func printRevocation(out *cmdutil.Output, revocation *api.Revocation) {
	ended := "ended"
	if revocation.DryRun {
		ended = "would end"
		out.Linef("Would revoke %s.", revocation.KeyID)
	} else {
		out.Linef("Revoked %s.", revocation.KeyID)
	}
	printAffected(out, "Keys that came from it, and "+ended, revocation.Descendants, printKeys)
	printAffected(out, "Unspent tokens that "+ended, revocation.Tokens, spending.PrintPayments)
	printAffected(out, "Votes that "+ended, revocation.Votes, printVotes)
	printAffected(out, "Transfers that stay, unless `remit transfers cancel` stops them", revocation.Transfers, spending.PrintTransfers)
}

// printAffected prints one of a revocation's lists under a title, or nothing if the list is known to be empty.
func printAffected[Item any](out *cmdutil.Output, title string, affected api.Affected[Item], printTable func(*cmdutil.Output, []Item)) {
	switch {
	case affected.Unknown:
		out.Linef("%s: not known, since their service did not answer.", title)
	case affected.Total > len(affected.Items):
		out.Linef("%s (the first %d of %d):", title, len(affected.Items), affected.Total)
		printTable(out, affected.Items)
	case affected.Total > 0:
		out.Linef("%s (%d):", title, affected.Total)
		printTable(out, affected.Items)
	}
}

func printVotes(out *cmdutil.Output, votes []api.CastVote) {
	out.Row("APPROVAL", "STATUS", "TENANT", "USER", "KEY")
	for _, vote := range votes {
		out.Row(vote.ApprovalID, vote.Status, vote.Tenant, vote.User, vote.KeyID)
	}
}

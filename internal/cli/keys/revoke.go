package keys

import (
	"bufio"
	"cmp"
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
		Use:   "revoke [KEY_ID]",
		Short: "Revoke a key or all of a user's, and the keys that they created",
		Long: `Revoke a key, at once and permanently. This also ends the keys that it created at any depth, the unspent tokens of all
these keys, and their votes on approvals that are open or not yet used.

With --user instead of an id, revoke every key that states that user. This also ends their sessions and connected
accounts, and frees the name for another account. To keep the person out, remove them at the identity provider too.

At a terminal, the command asks first if other keys would end too, and always with --user.`,
		Example: "  remit key revoke --user ann@example.com --dry-run",
		Args:    cobra.MaximumNArgs(1),
	}
	r := &revoker{command: command}
	flags := command.Flags()
	user := flags.String("user", "", "revoke all keys of this user")
	tenant := flags.String("tenant", "", "with --user, revoke only in this tenant")
	flags.BoolVar(&r.options.KeepChildren, "keep-children", false, "keep the keys that it created, as when an operator leaves; its sub-agents still end")
	flags.BoolVar(&r.options.DryRun, "dry-run", false, "only show what would end")
	flags.BoolVar(&r.yes, "yes", false, "do not ask for confirmation")
	command.RunE = func(_ *cobra.Command, args []string) error {
		switch {
		case (len(args) == 0) == (*user == ""):
			return errors.New("give either a key's id or --user")
		case *user == "" && *tenant != "":
			return errors.New("--tenant goes only with --user")
		}
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		if *user != "" {
			return r.revokeUser(command.Context(), remit, *tenant, *user)
		}
		return r.revokeKey(command.Context(), remit, args[0])
	}
	return command
}

// revoker holds what the two forms of the command share.
type revoker struct {
	command *cobra.Command
	options client.RevokeOptions
	yes     bool
}

func (r *revoker) revokeKey(ctx context.Context, remit *client.Client, keyID string) error {
	if r.mayAsk() && !r.options.KeepChildren {
		planned, err := remit.RevokeKeyWith(ctx, keyID, client.RevokeOptions{DryRun: true})
		if err == nil && planned.Descendants.Total > 0 {
			err = r.confirm(planned, func(out *cmdutil.Output) { printRevocation(out, planned) })
		}
		if err != nil {
			return err
		}
	}
	done, err := remit.RevokeKeyWith(ctx, keyID, r.options)
	if err != nil {
		return err
	}
	return cmdutil.Show(r.command, done, func(out *cmdutil.Output) { printRevocation(out, done) })
}

func (r *revoker) revokeUser(ctx context.Context, remit *client.Client, tenant, user string) error {
	if r.mayAsk() {
		planned, err := remit.RevokeUser(ctx, tenant, user, client.RevokeOptions{DryRun: true, KeepChildren: r.options.KeepChildren})
		if err == nil {
			err = r.confirm(planned, func(out *cmdutil.Output) { printUserRevocation(out, planned) })
		}
		if err != nil {
			return err
		}
	}
	done, err := remit.RevokeUser(ctx, tenant, user, r.options)
	if err != nil {
		return err
	}
	return cmdutil.Show(r.command, done, func(out *cmdutil.Output) { printUserRevocation(out, done) })
}

// mayAsk reports whether a person at a terminal is about to revoke something, and has not confirmed that already.
func (r *revoker) mayAsk() bool {
	return !r.options.DryRun && !r.yes && isTerminal(os.Stdin) && isTerminal(os.Stdout)
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// confirm shows a dry run, and returns an error unless the person at the terminal agrees to it.
func (r *revoker) confirm(planned any, render func(*cmdutil.Output)) error {
	if err := cmdutil.Show(r.command, planned, render); err != nil {
		return err
	}
	fmt.Fprint(r.command.OutOrStdout(), "Revoke all this? [y/N] ")
	line, _ := bufio.NewReader(r.command.InOrStdin()).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was revoked; --keep-children leaves the keys that it made")
	}
	return nil
}

func printRevocation(out *cmdutil.Output, revocation *api.Revocation) {
	revoked, ended := revocationVerbs(revocation.DryRun)
	out.Linef("%s %s.", revoked, revocation.KeyID)
	printAffected(out, "Keys that came from it, and "+ended, revocation.Descendants, printKeys)
	printHoldings(out, ended, revocation.Tokens, revocation.Votes, revocation.Transfers)
}

func printUserRevocation(out *cmdutil.Output, revocation *api.UserRevocation) {
	revoked, ended := revocationVerbs(revocation.DryRun)
	out.Linef("%s the keys, sessions and connected accounts of %s in %s.", revoked, revocation.User, cmp.Or(revocation.Tenant, "all tenants"))
	if revocation.Keys.Total == 0 {
		out.Linef("No listed key states this user. If you expected one, check the name with `remit key list`.")
	}
	printAffected(out, "Keys that "+ended, revocation.Keys, printKeys)
	printHoldings(out, ended, revocation.Tokens, revocation.Votes, revocation.Transfers)
}

func revocationVerbs(isDryRun bool) (revoked, ended string) {
	if isDryRun {
		return "Would revoke", "would end"
	}
	return "Revoked", "ended"
}

func printHoldings(
	out *cmdutil.Output, ended string, tokens api.Affected[api.Payment], votes api.Affected[api.CastVote], transfers api.Affected[api.Transfer],
) {
	printAffected(out, "Unspent tokens that "+ended, tokens, spending.PrintPayments)
	printAffected(out, "Votes that "+ended, votes, printVotes)
	printAffected(out, "Transfers that stay, unless `remit transfers cancel` stops them", transfers, spending.PrintTransfers)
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

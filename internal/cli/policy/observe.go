package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// observeFlags holds the flags of `remit observe`.
type observeFlags struct {
	tenant, role, length, until string
	end                         bool
}

func observeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "observe [--tenant TENANT [--role ROLE] (--for DURATION | --until TIME | --end)]",
		Short: "For a time, allow and record the calls that the policy would refuse",
		Long: `For a time, allow the calls that the policy would deny or hold for a person, and record what the answer would
have been. This adds, renews or removes an entry under observe in the policy in force, and changes nothing else.
Only a policy that has no tenant yet also gets the tenant and, if it has no role, one without scopes.
Without --for, --until or --end, it lists the entries that are in effect.`,
		Example: "  remit observe --tenant acme --for 7d\n  remit observe\n  remit observe --tenant acme --end",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("remit observe takes only flags, and not %q; try: remit observe --tenant TENANT --for 7d", args[0])
			}
			return nil
		},
	}
	var given observeFlags
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&given.tenant, "tenant", "", "the tenant whose calls are observed")
	flags.StringVar(&given.role, "role", "", "only the tenant's keys with this role")
	flags.StringVar(&given.length, "for", "", "how long from now, such as 7d; at most 90d")
	flags.StringVar(&given.until, "until", "", "when to end: a time with its zone, or a date, which means its start in UTC")
	flags.BoolVar(&given.end, "end", false, "end the role's entry now or, without --role, all of the tenant's")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := given.check(flags.Changed); err != nil {
			return err
		}
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		if !given.isChange() {
			return listObserving(command, remit, given.tenant)
		}
		observed, err := given.sendOrAddTenant(command, remit)
		if err != nil {
			return err
		}
		return cmdutil.Show(command, observed, func(out *cmdutil.Output) { given.print(out, observed) })
	}
	return command
}

func (f *observeFlags) isChange() bool { return f.length != "" || f.until != "" || f.end }

func (f *observeFlags) check(isGiven func(flag string) bool) error {
	switch {
	case isGiven("role") && f.role == "":
		// A script whose variable is unset must not observe the whole tenant.
		return errors.New("--role is empty; leave it out to mean all of the tenant's keys")
	case (isGiven("for") && f.length == "") || (isGiven("until") && f.until == ""):
		return errors.New("the end of observing is empty; give one, such as --for 7d")
	case (f.length != "" && f.until != "") || (f.end && f.length+f.until != ""):
		return errors.New("give only one of --for, --until and --end")
	case f.isChange() && f.tenant == "":
		return errors.New("--tenant is required; remit observe with no flags lists who is observed")
	case !f.isChange() && f.role != "":
		return errors.New("--role needs --for, --until or --end, as in: --for 7d")
	default:
		return nil
	}
}

func (f *observeFlags) send(ctx context.Context, remit *client.Client) (*api.Observed, error) {
	if f.end {
		return remit.EndObserving(ctx, f.tenant, f.role)
	}
	if _, err := policy.ParseDuration(f.length); f.length != "" && err != nil {
		return nil, fmt.Errorf("--for must be a duration in m, h or d, such as 12h or 7d, and not %q", f.length)
	}
	var until policy.Time
	if f.until != "" {
		if err := until.UnmarshalText([]byte(f.until)); err != nil {
			return nil, fmt.Errorf("--until %w; for a duration, use --for", err)
		}
	}
	return remit.Observe(ctx, api.ObserveRequest{Tenant: f.tenant, Role: f.role, For: f.length, Until: time.Time(until)})
}

func (f *observeFlags) print(out *cmdutil.Output, observed *api.Observed) {
	if len(observed.Changes) == 0 {
		out.Linef("No changes.")
	}
	printObserveChanges(out, observed.Changes, false)
	for _, entry := range observed.Observing {
		isReported := slices.ContainsFunc(observed.Changes, func(change api.ObserveChange) bool { return change.Role == entry.Role })
		if !isReported {
			out.Linef("Observing stays on for %s until %s.", entry.Subject(), cmdutil.CellText(entry.Until))
		}
	}
	if len(observed.Observing) == 0 {
		out.Linef("The policy is enforced for all of %s.", f.tenant)
	}
	if !f.end {
		out.Linef("")
		out.Linef("To see what would have been refused: remit report would-refuse --tenant %s", f.tenant)
		out.Linef("To end it: remit observe --tenant %s --end, or apply a policy file that lacks the entry.", f.tenant)
	}
}

// printObserveChanges says in words how observing changes or, for a dry run, how it would.
func printObserveChanges(out *cmdutil.Output, changes []api.ObserveChange, dryRun bool) {
	say := func(done, would string) string {
		if dryRun {
			return would
		}
		return done
	}
	starts := false
	for _, change := range changes {
		subject, until := change.Subject(), cmdutil.CellText(change.Until)
		switch change.Action {
		case api.ObserveStarted:
			starts = true
			out.Linef("Observing %s for %s until %s.", say("is on", "would start"), subject, until)
		case api.ObserveEnded:
			out.Linef("Observing %s for %s. It was to last until %s.", say("has ended", "would end"), subject, until)
		case api.ObserveExtended, api.ObserveShortened:
			out.Linef("Observing %s %s for %s, until %s.", say("is", "would be"), change.Action, subject, until)
		}
	}
	if starts {
		out.Linef("  Switched off: denials and approvals. Calls that lack a scope, fail a condition, need a person's approval, or")
		out.Linef("    name an unlisted or disabled tool or an unlisted model %s allowed, and recorded.", say("are", "would be"))
		out.Linef("  Still enforced: keys, freezes, _blocked scopes, allowed_tenants, pins, limits, spending, and tools that are")
		out.Linef("    listed as financial or privileged.")
	}
}

func listObserving(command *cobra.Command, remit *client.Client, tenant string) error {
	list, err := remit.Observing(command.Context(), tenant)
	if err != nil {
		return err
	}
	return cmdutil.Show(command, list, func(out *cmdutil.Output) {
		if len(list.Items) == 0 {
			where := ""
			if tenant != "" {
				where = " in " + tenant
			}
			out.Linef("Nothing is observed%s. To start: remit observe --tenant %s --for 7d", where, cmp.Or(tenant, "TENANT"))
			return
		}
		out.Row("TENANT", "ROLE", "UNTIL")
		for _, entry := range list.Items {
			out.Row(entry.Tenant, cmp.Or(entry.Role, "(all keys)"), entry.Until)
		}
	})
}

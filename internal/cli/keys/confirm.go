package keys

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func confirmCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "confirm [KEY_ID...]",
		Short: "Reactivate keys that a recovery or a restore has suspended",
		Long: `Reactivate keys that a recovery or a restore has suspended.

The log has lost its latest events. If a key was revoked in that time, revoke it again before you confirm the others.`,
		Args: cobra.ArbitraryArgs,
	}
	all := command.Flags().Bool("all", false, "confirm every suspended key")
	tenant := command.Flags().String("tenant", "", "with --all, confirm only this tenant's keys")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, ids []string) (*api.List[api.Key], error) {
		switch {
		case !*all && len(ids) > 0 && *tenant == "":
			return confirmKeys(ctx, remit, ids)
		case *all && len(ids) == 0:
			suspended, err := suspendedKeys(ctx, remit, *tenant)
			if err != nil {
				return nil, err
			}
			return confirmKeys(ctx, remit, suspended)
		default:
			return nil, errors.New("name some keys, or give --all")
		}
	}, func(out *cmdutil.Output, confirmed *api.List[api.Key]) {
		for _, key := range confirmed.Items {
			out.Linef("Confirmed %s.", key.KeyID)
		}
		if len(confirmed.Items) == 0 {
			out.Linef("No key is suspended.")
		}
	})
}

func confirmKeys(ctx context.Context, remit *client.Client, ids []string) (*api.List[api.Key], error) {
	confirmed := new(api.List[api.Key])
	for _, id := range ids {
		key, err := remit.ConfirmKey(ctx, id)
		if err != nil {
			return nil, err
		}
		confirmed.Items = append(confirmed.Items, *key)
	}
	return confirmed, nil
}

// suspendedKeys returns the ids of a tenant's suspended keys, or of all suspended keys if tenant is "".
func suspendedKeys(ctx context.Context, remit *client.Client, tenant string) ([]string, error) {
	keys, err := cmdutil.FetchPages(client.Page{Tenant: tenant}, func(page client.Page) (*api.List[api.Key], error) {
		return remit.Keys(ctx, page)
	})
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, key := range keys.Items {
		if key.Status == "suspended" {
			ids = append(ids, key.KeyID)
		}
	}
	return ids, nil
}

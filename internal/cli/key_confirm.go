package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func keyConfirmCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "confirm [KEY_ID...]", Short: "Let keys work again that a recovery or a restore has suspended", Args: cobra.ArbitraryArgs,
		Long: "Let keys work again that a recovery or a restore has suspended.\n\n" +
			"The log has forgotten what happened last. First revoke again each key that was revoked in that time.",
	}
	all := command.Flags().Bool("all", false, "confirm every suspended key")
	tenant := command.Flags().String("tenant", "", "with --all, only this tenant's")
	return remote(command, func(ctx context.Context, remit *client.Client, ids []string) (_ *api.List[api.Key], err error) {
		if *all == (len(ids) > 0) || (*tenant != "" && !*all) {
			return nil, errors.New("name some keys, or give --all")
		}
		if *all {
			if ids, err = suspendedKeys(ctx, remit, *tenant); err != nil {
				return nil, err
			}
		}
		confirmed := new(api.List[api.Key])
		for _, id := range ids {
			key, err := remit.ConfirmKey(ctx, id)
			if err != nil {
				return nil, err
			}
			confirmed.Items = append(confirmed.Items, *key)
		}
		return confirmed, nil
	}, func(out *output, confirmed *api.List[api.Key]) {
		for _, key := range confirmed.Items {
			out.linef("Confirmed %s.", key.KeyID)
		}
		if len(confirmed.Items) == 0 {
			out.linef("No key is suspended.")
		}
	})
}

func suspendedKeys(ctx context.Context, remit *client.Client, tenant string) (ids []string, err error) {
	keys, err := gather(client.Page{Tenant: tenant}, func(page client.Page) (*api.List[api.Key], error) { return remit.Keys(ctx, page) })
	if err != nil {
		return nil, err
	}
	for _, key := range keys.Items {
		if key.Status == "suspended" {
			ids = append(ids, key.KeyID)
		}
	}
	return ids, nil
}

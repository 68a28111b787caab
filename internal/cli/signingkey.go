package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func signingKeyCommand() *cobra.Command {
	return group("signing-key", "Manage the keys that permits and spend tokens are signed with",
		remote(&cobra.Command{Use: "list", Short: "List the keys in the JWKS, the one in use first"},
			func(ctx context.Context, remit *client.Client, _ []string) (*api.JWKS, error) {
				return remit.JWKS(ctx)
			}, func(out *output, set *api.JWKS) {
				for _, key := range set.Keys {
					out.linef("%s", key.KeyID)
				}
			}),
		remote(&cobra.Command{Use: "rotate", Short: "Sign permits with a new key; earlier ones stay in the JWKS"},
			func(ctx context.Context, remit *client.Client, _ []string) (*api.JWKS, error) {
				return remit.RotateSigningKey(ctx)
			}, showCurrentSigningKey),
		signingKeyRetireCommand())
}

func showCurrentSigningKey(out *output, set *api.JWKS) {
	if len(set.Keys) > 0 {
		out.linef("Permits are now signed with %s.", set.Keys[0].KeyID)
	}
}

func signingKeyRetireCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "retire {[--] KEY_ID | --all}", Short: "Take a leaked key out of the JWKS, so that nothing it has signed is accepted",
		Args: func(_ *cobra.Command, args []string) error {
			if (all && len(args) == 0) || (!all && len(args) == 1) {
				return nil
			}
			return errors.New("give one KEY_ID from `remit signing-key list`, or --all")
		},
	}
	command.Flags().BoolVar(&all, "all", false, "retire every key, and sign with a new one")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.JWKS, error) {
		if all {
			return retireAllSigningKeys(ctx, remit)
		}
		return remit.RetireSigningKey(ctx, args[0])
	}, func(out *output, set *api.JWKS) {
		out.linef("Retired. Remit refuses what was signed before at once, and verifiers do within %s.", client.KeyCacheLifetime)
		showCurrentSigningKey(out, set)
	})
}

func retireAllSigningKeys(ctx context.Context, remit *client.Client) (*api.JWKS, error) {
	set, err := remit.JWKS(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Backward(set.Keys) {
		if set, err = remit.RetireSigningKey(ctx, key.KeyID); err != nil {
			return nil, err
		}
	}
	return set, nil
}

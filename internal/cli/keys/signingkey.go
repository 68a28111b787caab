package keys

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func signingKeyCommand() *cobra.Command {
	return cmdutil.Group("signing-key", "Manage the keys that sign permits and spend tokens",
		signingKeyListCommand(), signingKeyRotateCommand(), signingKeyRetireCommand())
}

func signingKeyListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the keys in the JWKS, starting with the one in use"}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.JWKS, error) {
		return remit.JWKS(ctx)
	}, func(out *cmdutil.Output, set *api.JWKS) {
		for _, key := range set.Keys {
			out.Linef("%s", key.KeyID)
		}
	})
}

func signingKeyRotateCommand() *cobra.Command {
	command := &cobra.Command{Use: "rotate", Short: "Sign with a new key from now on; earlier keys stay in the JWKS"}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.JWKS, error) {
		return remit.RotateSigningKey(ctx)
	}, printCurrentSigningKey)
}

func signingKeyRetireCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retire {[--] KEY_ID | --all}",
		Short: "Remove a leaked key from the JWKS, so that nothing it signed is accepted",
	}
	all := command.Flags().Bool("all", false, "retire every key, and sign with a new one")
	command.Args = func(_ *cobra.Command, args []string) error {
		if (*all && len(args) == 0) || (!*all && len(args) == 1) {
			return nil
		}
		return errors.New("give one KEY_ID from `remit signing-key list`, or --all")
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.JWKS, error) {
		if *all {
			return retireAllSigningKeys(ctx, remit)
		}
		return remit.RetireSigningKey(ctx, args[0])
	}, func(out *cmdutil.Output, set *api.JWKS) {
		out.Linef("Retired. Remit refuses what was signed before at once, and verifiers do within %s.", client.KeyCacheLifetime)
		printCurrentSigningKey(out, set)
	})
}

// retireAllSigningKeys retires the keys from the oldest to the one in use, and returns the JWKS that results.
func retireAllSigningKeys(ctx context.Context, remit *client.Client) (*api.JWKS, error) {
	set, err := remit.JWKS(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Backward(set.Keys) {
		set, err = remit.RetireSigningKey(ctx, key.KeyID)
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

func printCurrentSigningKey(out *cmdutil.Output, set *api.JWKS) {
	if len(set.Keys) > 0 {
		out.Linef("Permits are now signed with %s.", set.Keys[0].KeyID)
	}
}

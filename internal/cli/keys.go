package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func keyCommand() *cobra.Command {
	return group("key", "Create, list and revoke keys", keyCreateCommand(), keyListCommand(), keyRevokeCommand(), keyConfirmCommand())
}

func keyCreateCommand() *cobra.Command {
	var request api.KeyRequest
	command := &cobra.Command{
		Use: "create", Short: "Create a key, and print its secret, once",
		Example: "  remit key create --tenant acme --role support-bot --agent support-bot --ttl 30d",
	}
	flags := command.Flags()
	flags.StringVar(&request.Tenant, "tenant", "", "the tenant that the key is confined to")
	flags.StringVar(&request.Role, "role", "", "a role of the policy")
	flags.StringSliceVar(&request.Scopes, "scope", nil, "a scope beside the role's; repeat it, or join them with commas")
	flags.StringVar(&request.User, "user", "", "the user that every call is for")
	flags.StringVar(&request.Agent, "agent", "", "the agent that makes every call: id, or id@version")
	flags.StringVar(&request.Team, "team", "", "the key's team")
	flags.StringVar(&request.Workspace, "workspace", "", "the workspace of every call")
	flags.StringVar(&request.ServiceAccount, "service-account", "", "the key's service account")
	flags.StringVar(&request.Customer, "customer", "", "the customer that every call is for")
	flags.StringVar(&request.RunID, "run-id", "", "the run that every call is booked to")
	flags.StringSliceVar(&request.MerchantIDs, "merchant-id", nil, "a merchant that the key speaks for")
	flags.BoolVar(&request.SignIn, "sign-in", false, "let the person whose email is --user sign in to the console with it, by OIDC")
	flags.StringVar(&request.TTL, "ttl", "", "how long the key lasts, such as 90m or 30d")
	aliases(flags, map[string]string{"scopes": "scope", "merchant-ids": "merchant-id"})
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.NewKey, error) {
		return remit.CreateKey(ctx, request)
	}, func(out *output, key *api.NewKey) {
		out.row("key_id", key.KeyID)
		out.row("secret", key.Secret)
		out.row("expires", key.ExpiresAt)
		out.linef("The secret is not stored, and cannot be shown again.")
	})
}

func keyListCommand() *cobra.Command {
	return list(&cobra.Command{Use: "list", Short: "List keys"}, 0, "There are no keys.",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Key], error) {
			return remit.Keys(ctx, page)
		}, printKeys)
}

func printKeys(out *output, keys []api.Key) {
	out.row("KEY", "STATUS", "TENANT", "ROLE", "SCOPES", "FOR", "EXPIRES")
	for _, key := range keys {
		scopes := key.Scopes
		if key.Root {
			scopes = []string{"(all)"}
		}
		out.row(key.KeyID, key.Status, key.Tenant, key.Role, scopes, labelled(
			"user", key.User, "agent", key.Agent, "team", key.Team, "workspace", key.Workspace,
			"service_account", key.ServiceAccount, "customer", key.Customer, "run", key.RunID), key.ExpiresAt)
	}
}

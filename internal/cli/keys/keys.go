// Package keys has the commands for Remit's three kinds of key: the keys with which agents and people call the API
// (key), the keys that sign permits and spend tokens (signing-key), and the files of keys that protect what Remit
// stores (key-file). login.go has the commands with which a person gets a key by signing in.
// access.go has the command that says what the keys could do.
package keys

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	key := cmdutil.Group("key", "Create, list and revoke the keys of agents and people",
		createCommand(), listCommand(), revokeCommand(), confirmCommand(), delegateCommand(), delegationsCommand(), printCommand())
	return []*cobra.Command{loginCommand(), logoutCommand(), whoamiCommand(), key, accessCommand(), signingKeyCommand(), keyFileCommand()}
}

func createCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "create",
		Short:   "Create a key, and print its secret",
		Long:    "Create a key, and print its secret. Remit stores only a hash, so the secret cannot be shown again.",
		Example: "  remit key create --tenant acme --role support-bot --agent support-bot --ttl 30d",
	}
	var request api.KeyRequest
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Tenant, "tenant", "", "tenant that the key is confined to")
	flags.StringVar(&request.Role, "role", "", "role in the policy, whose scopes the key gets")
	flags.StringSliceVar(&request.Scopes, "scope", nil, "scope to add to the role's; repeat the flag, or separate scopes with commas")
	flags.StringVar(&request.TTL, "ttl", "", "how long the key is valid, such as 90m or 30d")
	flags.StringVar(&request.User, "user", "", "user that every call is made for")
	flags.StringVar(&request.Agent, "agent", "", "agent that makes every call, as id or id@version")
	flags.StringVar(&request.Team, "team", "", "team that the key belongs to")
	flags.StringVar(&request.Workspace, "workspace", "", "workspace of every call")
	flags.StringVar(&request.ServiceAccount, "service-account", "", "service account that the key belongs to")
	flags.StringVar(&request.Customer, "customer", "", "customer that every call is made for")
	flags.StringVar(&request.RunID, "run-id", "", "run that every call belongs to")
	flags.StringSliceVar(&request.MerchantIDs, "merchant-id", nil, "merchant for which the key may redeem spend tokens; may be repeated")
	flags.BoolVar(&request.SignIn, "sign-in", false, "let the person whose email is --user sign in to the console as this key, through OIDC")
	cmdutil.AliasFlags(flags, map[string]string{"scopes": "scope", "merchant-ids": "merchant-id"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.NewKey, error) {
		return remit.CreateKey(ctx, request)
	}, printNewKey)
}

func printNewKey(out *cmdutil.Output, key *api.NewKey) {
	out.Row("key_id", key.KeyID)
	out.Row("secret", key.Secret)
	out.Row("expires", key.ExpiresAt)
	out.Linef("The secret is not stored, and cannot be shown again.")
}

func listCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List keys"}
	user := command.Flags().String("user", "", "show only the keys that state this user")
	return cmdutil.RemoteList(command, cmdutil.List[api.Key]{
		Empty: "There are no keys.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Key], error) {
			return remit.KeysOfUser(ctx, *user, page)
		},
		Print: printKeys,
	})
}

func printKeys(out *cmdutil.Output, keys []api.Key) {
	out.Row("KEY", "STATUS", "TENANT", "ROLE", "SCOPES", "FOR", "VERIFIED BY", "EXPIRES")
	for _, key := range keys {
		scopes := key.Scopes
		if key.Root {
			scopes = []string{"(all)"}
		}
		identity := cmdutil.Labels(
			"user", key.User, "agent", key.Agent, "team", key.Team, "workspace", key.Workspace,
			"service_account", key.ServiceAccount, "customer", key.Customer, "run", key.RunID, "parent", key.ParentKeyID,
			"person_role", key.Identity.PersonRole, "only", string(key.Audience),
		)
		out.Row(key.KeyID, key.Status, key.Tenant, key.Role, scopes, identity, issuers(key.Identity), key.ExpiresAt)
	}
}

// issuers returns the identity providers that have vouched for a key's person and workload.
func issuers(identity api.Identity) []string {
	both := slices.Compact([]string{identity.Person.Issuer, identity.Workload.Issuer})
	return slices.DeleteFunc(both, func(issuer string) bool { return issuer == "" })
}

package agents

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func connectionsCommand() *cobra.Command {
	return cmdutil.ListGroup("connections", "List and end people's own connections to MCP servers",
		listConnectionsCommand, connectionLinksCommand(), disconnectCommand())
}

func listConnectionsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List your connections or, with admin:keys or admin:audit, everyone's"}
	user := command.Flags().String("user", "", "show only this user")
	return cmdutil.RemoteList(command, cmdutil.List[api.Connection]{
		Empty: "There are no connections. remit connections links shows where you can connect your accounts.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Connection], error) {
			return remit.Connections(ctx, *user, page)
		},
		Print: func(out *cmdutil.Output, connections []api.Connection) {
			out.Row("CONNECTION", "SERVER", "TENANT", "USER", "ONLY FOR KEY", "SINCE")
			for _, c := range connections {
				out.Row(c.ConnectionID, c.ServerID, c.Tenant, c.User, c.KeyID, c.CreatedAt)
			}
		},
	})
}

func connectionLinksCommand() *cobra.Command {
	command := &cobra.Command{Use: "links", Short: "Print the links at which you connect your accounts"}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.List[api.ConnectionLink], error) {
		return remit.ConnectionLinks(ctx)
	}, func(out *cmdutil.Output, links *api.List[api.ConnectionLink]) {
		if len(links.Items) == 0 {
			out.Linef("There is nothing to connect. That takes single sign-on, and a key with a user that may call a pinned tool of a server " +
				"with auth: oauth_user.")
			return
		}
		out.Row("SERVER", "CONNECTION", "LINK")
		for _, link := range links.Items {
			out.Row(link.ServerID, link.ConnectionID, link.URL)
		}
	})
}

func disconnectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "disconnect CONNECTION_ID",
		Short: "End a connection, and destroy its tokens",
		Args:  cobra.ExactArgs(1),
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Disconnected, error) {
		return remit.Disconnect(ctx, args[0])
	}, func(out *cmdutil.Output, ended *api.Disconnected) {
		out.Linef("Disconnected %s from %s, and destroyed the tokens.", ended.User, ended.ServerID)
		if !ended.RevokedUpstream {
			out.Linef("The server has not confirmed that it revoked them. To be sure, remove Remit in the account's settings there.")
		}
	})
}

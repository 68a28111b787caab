package policy

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func freezeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "freeze --reason TEXT TARGET...",
		Short: "Stop some or all calls at once",
		Long: `Stop some or all calls at once, until "remit unfreeze". Each TARGET is one of the flags that select calls,
and a call is stopped if it matches all of them.`,
		Example: "  remit freeze --tool email.send --reason 'Replies go to the wrong customer'\n  remit freeze list",
	}
	var request api.FreezeRequest
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Reason, "reason", "", "why the calls are stopped, for other operators to read")
	flags.BoolVar(&request.All, "all", false, "every call")
	flags.StringVar(&request.Tenant, "tenant", "", "calls in this tenant")
	flags.StringVar(&request.Agent, "agent", "", "calls by this agent")
	flags.StringVar(&request.User, "user", "", "calls for this user")
	flags.StringVar(&request.Customer, "customer", "", "calls for this customer")
	flags.StringVar(&request.KeyID, "key-id", "", "calls with this key")
	flags.StringVar(&request.RunID, "run-id", "", "calls in this run")
	flags.StringVar(&request.TaskID, "task-id", "", "spending on this task")
	flags.StringVar(&request.Tool, "tool", "", "calls to this tool")
	flags.StringVar(&request.Model, "model", "", "calls to this model")
	flags.StringVar(&request.MCPServer, "mcp-server", "", "calls to this MCP server")
	flags.StringVar(&request.MerchantID, "merchant-id", "", "spending at this merchant")
	cmdutil.AliasFlags(flags, map[string]string{"key": "key-id", "run": "run-id", "task": "task-id", "merchant": "merchant-id"})
	command.AddCommand(freezeListCommand())
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Freeze, error) {
		return remit.Freeze(ctx, request)
	}, func(out *cmdutil.Output, freeze *api.Freeze) {
		out.Linef("Frozen: %s. To lift it, run: remit unfreeze %s", describeTarget(freeze.FreezeTarget), freeze.FreezeID)
		if freeze.Warning != "" {
			out.Linef("%s", freeze.Warning)
		}
	})
}

func freezeListCommand() *cobra.Command {
	return cmdutil.RemoteList(&cobra.Command{Use: "list", Short: "List the freezes in force"}, cmdutil.List[api.Freeze]{
		Empty: "Nothing is frozen.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Freeze], error) {
			return remit.Freezes(ctx, page)
		},
		Print: func(out *cmdutil.Output, freezes []api.Freeze) {
			out.Row("FREEZE", "STOPS", "SINCE", "BY", "REASON")
			for _, freeze := range freezes {
				out.Row(freeze.FreezeID, describeTarget(freeze.FreezeTarget), freeze.CreatedAt, freeze.CreatedBy, freeze.Reason)
			}
		},
	})
}

func unfreezeCommand() *cobra.Command {
	command := &cobra.Command{Use: "unfreeze FREEZE_ID", Short: "Lift a freeze", Args: cobra.ExactArgs(1)}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Freeze, error) {
		return remit.Unfreeze(ctx, args[0])
	}, func(out *cmdutil.Output, freeze *api.Freeze) {
		out.Linef("Lifted the freeze of %s.", describeTarget(freeze.FreezeTarget))
	})
}

func describeTarget(t api.FreezeTarget) string {
	if t.All {
		return "all"
	}
	return cmdutil.CellText(cmdutil.Labels(
		"tenant", t.Tenant, "agent", t.Agent, "user", t.User, "customer", t.Customer, "key_id", t.KeyID, "run_id", t.RunID,
		"task_id", t.TaskID, "tool", t.Tool, "model", t.Model, "mcp_server", t.MCPServer, "merchant_id", t.MerchantID,
	))
}

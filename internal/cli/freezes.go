package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func freezeCommand() *cobra.Command {
	var request api.FreezeRequest
	command := &cobra.Command{
		Use: "freeze --reason TEXT TARGET...", Short: "Stop, at once, the calls that match every flag given",
		Example: "  remit freeze --tool email.send --reason 'Replies go to the wrong customer'\n  remit freeze list",
	}
	flags := command.Flags()
	flags.StringVar(&request.Reason, "reason", "", "why, for other operators")
	flags.BoolVar(&request.All, "all", false, "every call")
	for name, target := range map[string]*string{
		"tenant": &request.Tenant, "agent": &request.Agent, "user": &request.User, "customer": &request.Customer,
		"key-id": &request.KeyID, "run-id": &request.RunID, "task-id": &request.TaskID, "tool": &request.Tool,
		"model": &request.Model, "mcp-server": &request.MCPServer, "merchant-id": &request.MerchantID,
	} {
		flags.StringVar(target, name, "", "calls with this "+name)
	}
	aliases(flags, map[string]string{"key": "key-id", "run": "run-id", "task": "task-id", "merchant": "merchant-id"})
	command.AddCommand(freezeListCommand())
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Freeze, error) {
		return remit.Freeze(ctx, request)
	}, func(out *output, freeze *api.Freeze) {
		out.linef("Frozen: %s. To lift it, run: remit unfreeze %s", cellText(describeTarget(freeze.FreezeTarget)), freeze.FreezeID)
	})
}

func freezeListCommand() *cobra.Command {
	return list(&cobra.Command{Use: "list", Short: "List the freezes in force"}, 0, "Nothing is frozen.",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Freeze], error) {
			return remit.Freezes(ctx, page)
		}, func(out *output, freezes []api.Freeze) {
			out.row("FREEZE", "STOPS", "SINCE", "BY", "REASON")
			for _, freeze := range freezes {
				out.row(freeze.FreezeID, describeTarget(freeze.FreezeTarget), freeze.CreatedAt, freeze.CreatedBy, freeze.Reason)
			}
		})
}

func unfreezeCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "unfreeze FREEZE_ID", Short: "Lift a freeze", Args: cobra.ExactArgs(1)},
		func(ctx context.Context, remit *client.Client, args []string) (*api.Freeze, error) {
			return remit.Unfreeze(ctx, args[0])
		}, func(out *output, freeze *api.Freeze) {
			out.linef("Lifted the freeze of %s.", cellText(describeTarget(freeze.FreezeTarget)))
		})
}

func describeTarget(t api.FreezeTarget) []string {
	if t.All {
		return []string{"all"}
	}
	return labelled("tenant", t.Tenant, "agent", t.Agent, "user", t.User, "customer", t.Customer, "key_id", t.KeyID, "run_id", t.RunID,
		"task_id", t.TaskID, "tool", t.Tool, "model", t.Model, "mcp_server", t.MCPServer, "merchant_id", t.MerchantID)
}

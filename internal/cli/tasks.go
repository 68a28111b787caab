package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func tasksCommand() *cobra.Command {
	return listing("tasks", "Give agents budgets to spend, and see what is left", tasksListCommand, tasksOpenCommand(),
		taskCommand("show", "Show what a task holds, has spent and has left", (*client.Client).Task),
		taskCommand("close", "End a task's spending, and revoke its tokens that are still good", (*client.Client).CloseTask))
}

func tasksListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List tasks, oldest first"}
	status := command.Flags().String("status", "all", "open, frozen, closed, or all")
	return list(command, api.DefaultPageSize, "No tasks. `remit tasks open` opens one.",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Task], error) {
			return remit.Tasks(ctx, api.TaskStatus(statusFilter(*status)), page)
		}, func(out *output, tasks []api.Task) {
			out.row("TENANT", "TASK", "STATUS", "CURRENCY", "BUDGET", "HELD", "SPENT", "REMAINING", "EXPIRES")
			for _, task := range tasks {
				out.row(append(append([]any{task.Tenant, task.TaskID, task.Status, task.Currency}, balanceCells(task.Balance, task.Currency)...), task.ExpiresAt)...)
			}
		})
}

func balanceCells(balance api.Balance, currency string) []any {
	return decimals(currency, balance.BudgetMinor, balance.HeldMinor, balance.SpentMinor, balance.RemainingMinor)
}

func tasksOpenCommand() *cobra.Command {
	var request api.TaskRequest
	command := &cobra.Command{
		Use: "open TASK_ID", Aliases: []string{"create"}, Short: "Give some agents a budget. Amounts are in minor units, such as cents", Args: cobra.ExactArgs(1),
		Example: "  remit tasks open restock --tenant acme --spender agent:inventory-bot --currency EUR --budget-minor 100000 --merchant supplier-4421=60000",
	}
	flags := command.Flags()
	flags.StringVar(&request.Tenant, "tenant", "", "the task's tenant, for a key that has none")
	flags.StringSliceVar(&request.Spenders, "spender", nil, "a key's id, or agent:ID; repeat it for more")
	flags.StringVar(&request.Currency, "currency", "", "an ISO 4217 code, or USDC")
	flags.Int64Var(&request.BudgetMinor, "budget-minor", 0, "the most that all its tokens may hold and spend")
	maxToken := flags.Int64("max-token-minor", 0, "the highest ceiling of one token")
	merchants := flags.StringArray("merchant", nil, "a merchant that it may pay, as ID or ID=BUDGET_MINOR; repeat it for more (default all)")
	expires := flags.String("expires", "", "when it closes: a duration such as 7d, or a time such as 2026-12-01T09:30:00Z")
	aliases(flags, map[string]string{"spenders": "spender", "merchants": "merchant", "merchant-id": "merchant", "expires-at": "expires"})
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (_ *api.Task, err error) {
		if request.TaskID = args[0]; flags.Changed("max-token-minor") {
			request.MaxTokenMinor = maxToken
		}
		var merchantsErr error
		request.Merchants, merchantsErr = parseMerchants(*merchants)
		if request.ExpiresAt, err = parseExpiry(*expires); err != nil || merchantsErr != nil {
			return nil, errors.Join(err, merchantsErr)
		}
		return remit.OpenTask(ctx, request)
	}, printTask)
}

func parseMerchants(flags []string) (merchants []api.TaskMerchant, err error) {
	for _, flag := range flags {
		id, budget, limited := strings.Cut(flag, "=")
		merchant := api.TaskMerchant{MerchantID: id}
		if minor, err := strconv.ParseInt(budget, 10, 64); limited && err != nil {
			return nil, fmt.Errorf("the budget of --merchant %s must be a whole number of minor units", id)
		} else if limited {
			merchant.BudgetMinor = &minor
		}
		merchants = append(merchants, merchant)
	}
	return merchants, nil
}

func parseExpiry(text string) (at time.Time, err error) {
	if duration, err := policy.ParseDuration(text); err == nil {
		return time.Now().Add(duration).Truncate(time.Second), nil
	} else if at, err = time.Parse(time.RFC3339, text); err != nil && text != "" {
		return at, errors.New("--expires must be a duration such as 7d, or a time such as 2026-12-01T09:30:00Z")
	}
	return at, nil
}

func taskCommand(name, short string, ask func(*client.Client, context.Context, string, string) (*api.Task, error)) *cobra.Command {
	command := &cobra.Command{Use: name + " TASK_ID", Short: short, Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", "the task's tenant, if several have this id")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Task, error) {
		return ask(remit, ctx, *tenant, args[0])
	}, printTask)
}

func printTask(out *output, task *api.Task) {
	out.linef("Task %s is %s: %s", task.TaskID, task.Status, cellText(labelled(
		"tenant", task.Tenant, "currency", task.Currency, "spenders", strings.Join(task.Spenders, ","), "expires", cellText(task.ExpiresAt))))
	out.row("MERCHANT", "BUDGET", "HELD", "SPENT", "REMAINING")
	for _, merchant := range task.Merchants {
		out.row(append([]any{merchant.MerchantID}, balanceCells(merchant.Balance, task.Currency)...)...)
	}
	out.row(append([]any{"(all)"}, balanceCells(task.Balance, task.Currency)...)...)
	if task.OpenExceptions > 0 {
		out.linef("Open exceptions: %d. To see them, run: remit exceptions --task %s", task.OpenExceptions, task.TaskID)
	}
}

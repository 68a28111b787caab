package spending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

const taskTenantHelp = "tenant of the task, if several tenants have a task with this id"

func tasksCommand() *cobra.Command {
	return cmdutil.ListGroup("tasks", "Give agents budgets to spend, and see what is left",
		tasksListCommand,
		tasksOpenCommand(),
		taskCommand("show", "Show what a task holds, has spent and has left", (*client.Client).Task),
		tasksTopUpCommand(),
		tasksExtendCommand(),
		taskCommand("close", "End a task's spending, and revoke its tokens that are still valid", (*client.Client).CloseTask),
	)
}

func tasksListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List tasks, oldest first"}
	status := command.Flags().String("status", "all", "open, frozen, closed, or all")
	return cmdutil.RemoteList(command, cmdutil.List[api.Task]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No tasks. `remit tasks open` opens one.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Task], error) {
			return remit.Tasks(ctx, api.TaskStatus(cmdutil.StatusFilter(*status)), page)
		},
		Print: printTasks,
	})
}

func tasksOpenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "open TASK_ID",
		Aliases: []string{"create"},
		Short:   "Open a task, which gives some agents a budget",
		Long:    "Open a task, which gives some agents a budget. Amounts are in the currency's minor units, such as cents.",
		Example: `  remit tasks open restock --tenant acme --spender agent:inventory-bot \
    --currency EUR --budget-minor 100000 --merchant supplier-4421=60000
  remit tasks open supplies --tenant acme --spender agent:office-bot \
    --currency EUR --budget-minor 50000 --every month --cost-centre operations`,
		Args: cobra.ExactArgs(1),
	}
	var request api.TaskRequest
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Tenant, "tenant", "", "tenant of the task, if your key has none")
	flags.StringSliceVar(&request.Spenders, "spender", nil, "who may spend, as a key's id or agent:ID; may be repeated")
	flags.StringVar(&request.Currency, "currency", "", "an ISO 4217 code, or USDC")
	flags.Var((*minorUnits)(&request.BudgetMinor), "budget-minor", "total that the task's tokens may hold and spend, in each period if it recurs")
	maxToken := new(int64)
	flags.Var((*minorUnits)(maxToken), "max-token-minor", "highest amount of any one token")
	merchants := flags.StringArray("merchant", nil, "merchant that may be paid, as ID or ID=BUDGET_MINOR; may be repeated (default all)")
	expires := flags.String("expires", "", expiresHelp)
	flags.StringVar((*string)(&request.Every), "every", "", "give the budget anew each calendar day, week, month, quarter or year")
	flags.StringVar(&request.TimeZone, "time-zone", "", "IANA time zone of that calendar, such as Europe/Berlin (default UTC)")
	flags.StringVar(&request.CostCentre, "cost-centre", "", "cost centre that the task's purchases are booked to")
	flags.StringVar(&request.AccountCode, "account-code", "", "account that the task's purchases are booked to")
	cmdutil.AliasFlags(flags, map[string]string{
		"spenders": "spender", "merchants": "merchant", "merchant-id": "merchant", "expires-at": "expires",
		"cost-center": "cost-centre", "timezone": "time-zone",
	})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Task, error) {
		request.TaskID = args[0]
		if flags.Changed("max-token-minor") {
			request.MaxTokenMinor = maxToken
		}
		var expiryErr, merchantsErr error
		request.ExpiresAt, expiryErr = parseExpiry(*expires, time.Now())
		request.Merchants, merchantsErr = parseMerchants(*merchants)
		if err := errors.Join(expiryErr, merchantsErr); err != nil {
			return nil, err
		}
		return remit.OpenTask(ctx, request)
	}, printTask)
}

// parseMerchants parses the values of --merchant, each of which is ID or ID=BUDGET_MINOR.
func parseMerchants(values []string) ([]api.TaskMerchant, error) {
	var merchants []api.TaskMerchant
	for _, value := range values {
		id, budget, hasBudget := strings.Cut(value, "=")
		merchant := api.TaskMerchant{MerchantID: id}
		if hasBudget {
			merchant.BudgetMinor = new(int64)
			if err := (*minorUnits)(merchant.BudgetMinor).Set(budget); err != nil {
				return nil, fmt.Errorf("the amount of --merchant %s is invalid: %w", id, err)
			}
		}
		merchants = append(merchants, merchant)
	}
	return merchants, nil
}

// taskMethod is a method of the client that acts on one task and returns it.
type taskMethod func(remit *client.Client, ctx context.Context, tenant, taskID string) (*api.Task, error)

func taskCommand(name, short string, method taskMethod) *cobra.Command {
	command := &cobra.Command{Use: name + " TASK_ID", Short: short, Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", taskTenantHelp)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Task, error) {
		return method(remit, ctx, *tenant, args[0])
	}, printTask)
}

func printTasks(out *cmdutil.Output, tasks []api.Task) {
	out.Row("TENANT", "TASK", "STATUS", "CURRENCY", "BUDGET", "HELD", "SPENT", "REMAINING", "EXPIRES", "EVERY", "COST CENTRE")
	for _, task := range tasks {
		out.Row(slices.Concat(
			[]any{task.Tenant, task.TaskID, task.Status, task.Currency},
			balanceCells(task.Balance, task.Currency),
			[]any{task.ExpiresAt, task.Every, task.CostCentre},
		)...)
	}
}

func printTask(out *cmdutil.Output, task *api.Task) {
	terms := cmdutil.Labels(
		"tenant", task.Tenant,
		"currency", task.Currency,
		"spenders", strings.Join(task.Spenders, ","),
		"expires", cmdutil.CellText(task.ExpiresAt),
		"every", string(task.Every),
		"time_zone", task.TimeZone,
		"cost_centre", task.CostCentre,
		"account_code", task.AccountCode,
	)
	out.Linef("Task %s is %s: %s", task.TaskID, task.Status, cmdutil.CellText(terms))
	if task.Every != "" {
		out.Linef("In the %s from %s to %s:", task.Every, cmdutil.CellText(task.PeriodStart), cmdutil.CellText(task.PeriodEnd))
	}
	balanceRow := func(name string, balance api.Balance) {
		out.Row(append([]any{name}, balanceCells(balance, task.Currency)...)...)
	}
	out.Row("MERCHANT", "BUDGET", "HELD", "SPENT", "REMAINING")
	for _, merchant := range task.Merchants {
		balanceRow(merchant.MerchantID, merchant.Balance)
	}
	balanceRow("(all)", task.Balance)
	if task.ToppedUpMinor > 0 {
		out.Linef("The budget includes top-ups of %s.", money.Format(task.ToppedUpMinor, task.Currency))
	}
	if task.OpenExceptions > 0 {
		out.Linef("Open exceptions: %d. To see them, run: remit exceptions --task %s", task.OpenExceptions, task.TaskID)
	}
}

func balanceCells(balance api.Balance, currency string) []any {
	return amountCells(currency, balance.BudgetMinor, balance.HeldMinor, balance.SpentMinor, balance.RemainingMinor)
}

// Package spending has the commands about money. Two are about the cost of tool and model calls: budgets and costs. The
// rest follow a payment: tasks, their spend tokens, bank transfers, and reconciliation with its exceptions.
package spending

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		budgetsCommand(), costsCommand(), tasksCommand(), tokensCommand(), transfersCommand(), reconcileCommand(), exceptionsCommand(),
	}
}

// filteredList describes a list of things that belong to tasks, which can be filtered by task and by status.
type filteredList[Item any] struct {
	short, empty string
	// statuses names the values of --status for the help, apart from "all".
	statuses, defaultStatus string
	fetch                   func(*client.Client, context.Context, client.Filter, client.Page) (*api.List[Item], error)
	print                   func(*cmdutil.Output, []Item)
}

func (l filteredList[Item]) command() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: l.short}
	taskID := command.Flags().String("task-id", "", "show only this task")
	status := command.Flags().String("status", l.defaultStatus, l.statuses+", or all")
	cmdutil.AliasFlags(command.Flags(), map[string]string{"task": "task-id"})
	return cmdutil.RemoteList(command, cmdutil.List[Item]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        l.empty,
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[Item], error) {
			return l.fetch(remit, ctx, client.Filter{TaskID: *taskID, Status: cmdutil.StatusFilter(*status)}, page)
		},
		Print: l.print,
	})
}

// amountCells formats amounts in a currency's minor units as decimals, one for each cell of a row.
func amountCells(currency string, amounts ...int64) []any {
	var cells []any
	for _, minor := range amounts {
		cells = append(cells, money.Decimal(minor, currency))
	}
	return cells
}

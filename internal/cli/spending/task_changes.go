package spending

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func tasksTopUpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "top-up TASK_ID",
		Aliases: []string{"topup"},
		Short:   "Add to a task's budget, or to a merchant's budget within it",
		Long: "Add to a task's budget, or to a merchant's budget within it. Amounts are in the currency's minor units, such as cents.\n\n" +
			"A purchase must fit both budgets, so raising a merchant's does not raise the task's.",
		Example: `  remit tasks top-up restock --amount-minor 20000
  remit tasks top-up supplies --amount-minor 20000 --merchant paper-shop=5000 --periods this`,
		Args: cobra.ExactArgs(1),
	}
	var topUp api.TopUp
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var((*minorUnits)(&topUp.AmountMinor), "amount-minor", "amount to add to the task's budget")
	merchants := flags.StringArray("merchant", nil,
		"merchant whose budget to raise, as ID=AMOUNT_MINOR, or as ID to raise it by --amount-minor too; may be repeated")
	flags.StringVar((*string)(&topUp.Periods), "periods", "", "for a recurring task: this for the current period only, or all for every period from now on")
	flags.StringVar(&topUp.TopUpID, "id", "", "id of the top-up; the same one counts once, however often it is sent (default a new one)")
	tenant := flags.String("tenant", "", taskTenantHelp)
	cmdutil.AliasFlags(flags, map[string]string{"period": "periods", "top-up-id": "id", "merchant-id": "merchant"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Task, error) {
		raised, err := parseMerchants(*merchants)
		if err != nil {
			return nil, err
		}
		if topUp.AmountMinor == 0 && raised == nil {
			return nil, errors.New("say how much to add, with --amount-minor or --merchant ID=AMOUNT_MINOR")
		}
		for _, merchant := range raised {
			amount := *cmp.Or(merchant.BudgetMinor, &topUp.AmountMinor)
			topUp.Merchants = append(topUp.Merchants, api.MerchantTopUp{MerchantID: merchant.MerchantID, AmountMinor: amount})
		}
		topUp.TopUpID = cmp.Or(topUp.TopUpID, rand.Text())
		task, err := remit.TopUpTask(ctx, *tenant, args[0], topUp)
		if err != nil && mayHaveCounted(err) {
			return nil, fmt.Errorf("%w; the top-up may have counted, so repeat it with --id %s", err, topUp.TopUpID)
		}
		return task, err
	}, printTask)
}

// mayHaveCounted reports whether a request's error leaves open whether Remit has carried it out.
func mayHaveCounted(err error) bool {
	problem, answered := errors.AsType[*api.Problem](err)
	return !answered || problem.Code == api.CodeUnavailable
}

func tasksExtendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "extend TASK_ID",
		Short:   "Let an open task expire later, or never",
		Example: "  remit tasks extend restock --expires 30d",
		Args:    cobra.ExactArgs(1),
	}
	flags := command.Flags()
	expires := flags.String("expires", "", expiresHelp)
	tenant := flags.String("tenant", "", taskTenantHelp)
	cmdutil.AliasFlags(flags, map[string]string{"expires-at": "expires", "until": "expires"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Task, error) {
		if *expires == "" {
			return nil, errors.New("say when the task is to close, with --expires")
		}
		expiresAt, err := parseExpiry(*expires, time.Now())
		if err != nil {
			return nil, err
		}
		return remit.ExtendTask(ctx, *tenant, args[0], api.TaskExtension{ExpiresAt: expiresAt, Never: expiresAt.IsZero()})
	}, printTask)
}

package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// otherCommand is the name of the sub-agent for a command that is not a known coding agent.
const otherCommand = "command"

// maxCostFlag is the value of --max-cost. The amount is nil unless the flag is given.
type maxCostFlag struct{ amount *api.USD }

// Set reads an amount of dollars exactly. A shell takes an unquoted $5 for a variable, and so leaves nothing of $5, ".50"
// of $5.50 and "0" of $10. Each of those is refused.
func (f *maxCostFlag) Set(text string) error {
	const shellHint = "; leave the $ out, because a shell expands it"
	typed := strings.TrimSpace(text)
	amount, err := api.ParseUSD(strings.TrimPrefix(typed, "$"))
	switch {
	case errors.Is(err, api.ErrAmountSyntax) && strings.Contains(typed, ","):
		return errors.New("write cents after a point, and thousands without a separator, as in 5.50 or 1000")
	case errors.Is(err, api.ErrAmountSyntax) || strings.HasPrefix(typed, "."):
		return errors.New("give an amount of dollars, such as 5 or 0.50" + shellHint)
	case err != nil:
		return fmt.Errorf("the amount %w", err)
	case amount == 0:
		return errors.New("the amount must be above zero" + shellHint)
	}
	f.amount = &amount
	return nil
}

// String returns the amount, or "" if there is none.
func (f *maxCostFlag) String() string {
	if f.amount == nil {
		return ""
	}
	return f.amount.String()
}

// Type names the flag's value in the help.
func (*maxCostFlag) Type() string { return "USD" }

// delegateCappedKey has the run's key delegate a key that can spend at most maxCost, and that lives as long as its parent.
func delegateCappedKey(ctx context.Context, runKey *api.NewKey, maxCost api.USD, ttl string) (*api.NewKey, error) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	parent := cmdutil.NewClient(runKey.Secret)
	own, err := parent.OwnKey(ctx)
	if err != nil {
		return nil, err
	}
	return parent.CreateDelegation(ctx, api.DelegationRequest{
		Agent:      cmp.Or(runKey.Agent, otherCommand),
		Scopes:     scopesToPassOn(own.Scopes),
		MaxCostUSD: &maxCost,
		TTL:        cmp.Or(ttl, defaultRunKeyTTL),
	})
}

// scopesToPassOn returns the scopes of the run's role that a sub-agent can have. held lists those of the role, and the
// scope delegate once more, which `remit exec` has added for itself. The result is nil if a delegation's default, all
// tools and models, gives the same, because a role can have more of those than a delegation can list.
func scopesToPassOn(held []string) []string {
	scopes := slices.DeleteFunc(slices.Clone(held), scope.IsOperator)
	if added := slices.Index(scopes, scope.Delegate); added >= 0 {
		scopes = slices.Delete(scopes, added, added+1)
	}
	return listedIfNeeded(scopes)
}

// listedIfNeeded returns the scopes, or nil if a delegation's default gives the same.
func listedIfNeeded(scopes []string) []string {
	needsListing := func(one string) bool {
		return !strings.HasPrefix(one, scope.ToolPrefix) && one != scope.ModelChat && one != scope.ModelEmbeddings
	}
	if !slices.ContainsFunc(scopes, needsListing) {
		return nil
	}
	return scopes
}

// printCapUse says what the run has spent of its cap, and whether the cap stopped it. The trail is nil if it could not be
// read. The ledger's count is then shown, which does not say what the cap has denied.
func printCapUse(ctx context.Context, key *api.NewKey, trail *api.Trail, stderr io.Writer) {
	if trail != nil {
		branch := api.Branch{Delegation: key.Delegation}
		if at := slices.IndexFunc(trail.Branches, func(b api.Branch) bool { return b.KeyID == key.KeyID }); at >= 0 {
			branch = trail.Branches[at]
		}
		notef(stderr, "%s %s", describeCapUse(branch.CostUSD, branch.HeldUSD, *key.MaxCostUSD), describeCapDenials(branch.DeniedByCap))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	budgets, err := cmdutil.NewClient(key.Secret).Budgets(ctx, "", client.Page{Limit: api.MaxPageSize})
	if err != nil {
		notef(stderr, "What was spent of the cap of %s could not be read: %v", key.MaxCostUSD.Dollars(), err)
		return
	}
	for _, budget := range budgets.Items {
		if budget.Name == key.KeyID+policy.CapSuffix {
			notef(stderr, "%s", describeCapUse(*budget.SpentUSD, *budget.HeldUSD, *key.MaxCostUSD))
		}
	}
}

func describeCapUse(spent, held, maxCost api.USD) string {
	text := fmt.Sprintf("Spent %s of the cap of %s", spent.Dollars(), maxCost.Dollars())
	if held > 0 {
		text += ", and " + held.Dollars() + " is still held"
	}
	return text + "."
}

func describeCapDenials(denied uint64) string {
	switch denied {
	case 0:
		return "The cap stopped no call."
	case 1:
		return "The cap stopped 1 call, which could have cost more than was left."
	default:
		return fmt.Sprintf("The cap stopped %d calls, which could have cost more than was left.", denied)
	}
}

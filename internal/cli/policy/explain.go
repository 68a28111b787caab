package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [TOOL]",
		Short: "Show whether a call would be allowed, and why, without making it",
		Long: `Show what would be decided for a call of a tool or a model, check by check. Nothing is recorded or counted.

Say whose call it is with --key, or with --role for a new key of that role. With neither, it is your own key's.
The command succeeds whatever the decision is.`,
		Example: `  remit explain crm.create_ticket --role support-bot --arguments '{"subject": "Refund"}'
  remit explain --model gpt-5.5 --input-tokens 20000 --key KEY_ID --run run-42`,
		Args: cobra.MaximumNArgs(1),
	}
	var asked api.ExplainRequest
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&asked.KeyID, "key", "", "id of the key that would make the call")
	flags.StringVar(&asked.Role, "role", "", "role of a new key that would make the call")
	flags.StringVar(&asked.Tenant, "tenant", "", "tenant of that new key, if the policy has several")
	flags.StringVar(&asked.Team, "team", "", "team of that new key")
	flags.StringVar(&asked.RunID, "run", "", "run that the call would be part of (default a new one)")
	flags.StringVar(&asked.Tool, "tool", "", "tool that would be called, in place of TOOL")
	arguments := flags.String("arguments", "", "the tool's arguments, as a JSON object; without them, the rules that read them are skipped")
	flags.StringVar(&asked.Model, "model", "", "model that would be called or, with a tool, that chose the tool")
	flags.StringVar((*string)(&asked.Operation), "operation", "", "kind of model call: chat or embeddings (default chat)")
	flags.Int64Var(&asked.InputTokens, "input-tokens", 0, "size of the model's input")
	flags.Int64Var(&asked.MaxOutputTokens, "max-output-tokens", 0, "cap on the model's output (default the model's maximum)")
	flags.BoolVar(&asked.WithTools, "with-tools", false, "the model may call tools")
	flags.StringVar(&asked.User, "user", "", "user for whom the call would be made")
	flags.StringVar(&asked.Customer, "customer", "", "customer for whom the call would be made")
	flags.StringVar(&asked.Workspace, "workspace", "", "workspace in which the call would be made")
	agent := flags.String("agent", "", "agent that would make the call, as id or id@version")
	all := flags.Bool("all", false, "also list the checks that do not apply")
	cmdutil.AliasFlags(flags, map[string]string{"key-id": "key", "run-id": "run", "args": "arguments"})

	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Explanation, error) {
		if len(args) == 1 && asked.Tool != "" {
			return nil, errors.New("name the tool once; its arguments go after --arguments")
		}
		if len(args) == 1 {
			asked.Tool = args[0]
		}
		if strings.HasPrefix(asked.KeyID, api.SecretPrefix) {
			return nil, errors.New("--key takes a key's id, which remit key list shows, and not its secret")
		}
		if flags.Changed("arguments") {
			given := jsontext.Value(*arguments)
			if given.Kind() != '{' || !given.IsValid() {
				return nil, errors.New(`--arguments must be a JSON object with no name twice, such as '{"limit": 10}'`)
			}
			asked.Arguments = []byte(given)
		}
		asked.Agent.ID, asked.Agent.Version, _ = strings.Cut(*agent, "@")
		return remit.Explain(ctx, asked)
	}, func(out *cmdutil.Output, explained *api.Explanation) { printExplanation(out, explained, *all) })
}

func printExplanation(out *cmdutil.Output, explained *api.Explanation, all bool) {
	if len(explained.Checks) > 0 {
		out.Row("CHECK", "RESULT", "IN THE POLICY", "DETAIL")
		for _, check := range explained.Checks {
			if all || check.Result != api.CheckNotApplicable {
				out.Row(check.Name, strings.ReplaceAll(string(check.Result), "_", " "), check.Place, describeCheck(&check))
			}
		}
		out.Linef("")
	}

	if caller := explained.Caller.String(); caller != "" {
		out.Linef("Caller: %s.", caller)
	}
	decision := describeRuling(api.Ruling{
		Decision: explained.Decision, Reason: explained.Reason, Limit: explained.Limit, Reduced: explained.Reduced,
	})
	out.Linef("%s", strings.TrimSpace("Decision: "+decision+". "+explained.Message))
	if would := explained.Would; would != nil {
		out.Linef("It is allowed only because it is observed. Otherwise: %s.",
			describeRuling(api.Ruling{Decision: would.Decision, Reason: would.Reason, Limit: would.Limit}))
	}
	if approval := explained.Approval; approval != nil {
		asked := fmt.Sprintf("The approval policy %s needs %d of: %s.",
			approval.Policy, approval.Quorum, cmp.Or(strings.Join(approval.Approvers, ", "), "nobody who can vote on this call"))
		if approval.SlackChannel != "" {
			asked += " They are asked in the Slack channel " + approval.SlackChannel + "."
		}
		out.Linef("%s", asked)
	}
	for _, unknown := range explained.Unknown {
		out.Linef("Note: %s", unknown)
	}
}

// describeCheck returns a check's message or else its rule, and for a limit what it has left.
func describeCheck(check *api.Check) string {
	if check.Budget == nil || check.Reason == api.ReasonLimitReached {
		return cmp.Or(check.Message, strings.Join(strings.Fields(check.Rule), " "))
	}
	var left []string
	budget := check.Budget
	if budget.RemainingUSD != nil {
		left = append(left, budget.RemainingUSD.Dollars())
	}
	if budget.RemainingCalls != nil {
		left = append(left, preview.Count(*budget.RemainingCalls, "call"))
	}
	if budget.RemainingLoopDepth != nil {
		left = append(left, preview.Count(*budget.RemainingLoopDepth, "loop"))
	}
	if budget.RemainingSum != nil {
		left = append(left, budget.RemainingSum.String()+" of "+budget.Sum)
	}
	if budget.RemainingRepeats != nil {
		left = append(left, fmt.Sprint(*budget.RemainingRepeats, " repeats"))
	}
	return strings.TrimSpace(fmt.Sprintf("%s has %s left. %s", budget.Name, strings.Join(left, " and "), check.Message))
}

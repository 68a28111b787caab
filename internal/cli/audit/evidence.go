package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func runsExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export RUN_ID",
		Short: `Print a run's evidence, which "remit verify" can check offline`,
		Args:  cobra.ExactArgs(1),
	}
	tenant := command.Flags().String("tenant", "", runTenantHelp)
	command.RunE = func(command *cobra.Command, args []string) error {
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		evidence, err := remit.Evidence(command.Context(), *tenant, args[0])
		if err != nil {
			return err
		}
		return cmdutil.PrintJSON(command, evidence)
	}
	return command
}

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a run's evidence against the log's public key",
		Long:  `Check a file from "remit runs export". This needs only the log's public key, so with --key it works offline.`,
		Args:  cobra.ExactArgs(1),
	}
	pinnedKey := addKeyFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		file, err := cmdutil.ReadInput(command, args[0])
		if err != nil {
			return err
		}
		var evidence events.Evidence
		if json.Unmarshal(file, &evidence, json.RejectUnknownMembers(true)) != nil {
			return errors.New("the file is not a run's evidence as remit runs export prints it; " +
				"for an export of the log, use remit log verify, and for a month's statement, remit close verify")
		}
		trusted, err := trustedKey(command, *pinnedKey)
		if err != nil {
			return err
		}
		proven, err := verifyEvidence(command.Context(), &evidence, trusted)
		if err != nil {
			return fmt.Errorf("the evidence fails: %w", err)
		}
		created, _ := events.ChainKeys(proven) // Verifying has checked the chains.
		chainKeys := describeChainKeys(created)
		names := namesInEvidence(proven)
		result := map[string]any{
			"tenant":       evidence.Tenant,
			"run_id":       evidence.RunID,
			"events":       len(proven),
			"chain_keys":   chainKeys,
			"names":        names.list,
			"verifier_key": evidence.VerifierKey,
		}
		return cmdutil.Show(command, result, func(out *cmdutil.Output) {
			printEvents(out, proven)
			names.print(out)
			printChainKeys(out, chainKeys)
			out.Linef("The evidence is intact: all %d events of the run %s in %s, signed by %s.",
				len(proven), evidence.RunID, evidence.Tenant, evidence.VerifierKey)
			explainOtherKey(out, trusted, evidence.VerifierKey)
		})
	}
	return command
}

// verifyEvidence returns the events that the evidence proves. Evidence that is signed with a key which has since been
// replaced must also agree with the live log.
func verifyEvidence(ctx context.Context, evidence *events.Evidence, trusted api.LogKey) ([]events.Event, error) {
	if !slices.Contains(trusted.EarlierKeys, evidence.VerifierKey) {
		return evidence.Verify(trusted.VerifierKey)
	}
	proven, err := evidence.Verify(evidence.VerifierKey)
	if err != nil {
		return nil, err
	}
	return proven, checkAgainstLiveLog(ctx, trusted, evidence.Checkpoint, "the evidence's end")
}

func printEvents(out *cmdutil.Output, proven []events.Event) {
	out.Row("TIME", "EVENT", "INTENT", "SAYS")
	for _, event := range proven {
		intentID := ""
		if aboutCall, ok := event.Data.(interface{ Ref() *events.CallRef }); ok {
			intentID = aboutCall.Ref().IntentID
		}
		out.Row(event.Time, events.Name(event.Data), intentID, summarize(event.Data))
	}
}

// summarize picks the fields of an event that say who allowed what, and on which budget. The file has all the others.
func summarize(data events.Data) []string {
	switch data := data.(type) {
	case *events.IntentCleared:
		return cmdutil.Labels(
			"tool", data.Tool, "model", data.Model, "merchant", data.Purchase.MerchantID, "user", data.User,
			"registry_version", fmt.Sprint(data.RegistryVersion), "chain", chainText(&data.Call),
		)
	case *events.IntentDenied:
		return cmdutil.Labels("tool", data.Tool, "model", data.Model, "reason", string(data.Reason), "chain", chainText(&data.Call))
	case *events.KeyCreated:
		return cmdutil.Labels("key", data.KeyID, "agent", data.Agent, "delegated_by", data.ParentKeyID)
	case *events.BudgetRefused:
		return cmdutil.Labels("reason", string(data.Reason), "limit", data.Limit)
	case *events.BudgetReserved:
		var limits []string
		for _, limit := range data.Limits {
			limits = append(limits, limit.Name)
		}
		says := cmdutil.Labels("held", data.HoldUSD.Dollars(), "limits", strings.Join(limits, ","), "labels", strings.Join(data.Labels, ","))
		if use := data.Standing; use != nil {
			says = append(says, cmdutil.Labels("standing", use.ApprovalID, "approved_by", strings.Join(use.Approvers, ","))...)
		}
		return append(says, wouldLabels(data.Would)...)
	case *events.BudgetSettled:
		return cmdutil.Labels("outcome", string(data.Outcome), "cost", data.CostUSD.Dollars())
	case *events.CostDisputed:
		return cmdutil.Labels("held", data.HoldUSD.Dollars(), "cost", data.CostUSD.Dollars())
	case *events.CostCorrected:
		return cmdutil.Labels("was", data.Before.CostUSD.Dollars(), "cost", data.CostUSD.Dollars(), "by", data.By.Name())
	case *events.ApprovalVoted:
		return append(cmdutil.Labels("verdict", string(data.Verdict), "by", data.By.User), termsLabels(data.Standing)...)
	case *events.ApprovalVoteVoided:
		return cmdutil.Labels("voter", data.Voter.User, "revoked_key", data.Voter.KeyID)
	case *events.ApprovalEdited:
		return cmdutil.Labels("by", data.By.User)
	case *events.ApprovalEnded:
		labels := cmdutil.Labels("status", string(data.Status), "covered_by", data.CoveredBy)
		if data.Grant != nil {
			labels = append(labels, termsLabels(data.Grant.Standing)...)
		}
		return labels
	case *events.StandingOpened:
		return cmdutil.Labels("standing", data.ApprovalID)
	case *events.ApprovalStandingWithdrawn:
		return cmdutil.Labels("standing", data.ApprovalID, "by", data.By.Name())
	case *events.StandingEnded:
		return cmdutil.Labels("standing", data.ApprovalID, "status", string(data.Status), "uses", fmt.Sprint(data.Uses))
	case *events.SettlementRecorded:
		return cmdutil.Labels("type", string(data.Record.Type), "amount", money.Format(data.Record.AmountMinor, data.Record.Currency))
	case *events.SettlementWithdrawn:
		return cmdutil.Labels("cause", string(data.Cause), "amount", money.Format(data.Record.AmountMinor, data.Record.Currency))
	default:
		return nil
	}
}

// termsLabels describes the standing terms of a vote or a grant, which may be nil.
func termsLabels(terms *events.StandingTerms) []string {
	if terms == nil {
		return nil
	}
	return cmdutil.Labels(
		"max_calls", fmt.Sprint(terms.MaxCalls), "max_for", policy.Duration(terms.MaxFor()).String(), "fixed", strings.Join(terms.Fixed, ","),
	)
}

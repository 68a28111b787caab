package cli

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
	"github.com/remit-gateway/remit/internal/domain/money"
)

func runsExportCommand() *cobra.Command {
	command := &cobra.Command{Use: "export RUN_ID", Short: "Print a run's evidence, which remit verify checks offline", Args: cobra.ExactArgs(1)}
	tenant := command.Flags().String("tenant", "", "the run's tenant, if several have this id")
	command.RunE = func(command *cobra.Command, args []string) error {
		remit, err := connect()
		if err != nil {
			return err
		}
		evidence, err := remit.Evidence(command.Context(), *tenant, args[0])
		if err != nil {
			return err
		}
		return printJSON(command, evidence)
	}
	return command
}

func verifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify FILE", Short: "Check a run's evidence, with nothing but the log's public key", Args: cobra.ExactArgs(1)}
	pinned := keyFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		file, err := readInput(command, args[0])
		if err != nil {
			return err
		}
		var evidence events.Evidence
		if json.Unmarshal(file, &evidence, json.RejectUnknownMembers(true)) != nil {
			return errors.New("the file is not a run's evidence as remit runs export prints it; for an export of the log, use remit log verify")
		}
		trusted, err := trustedKey(command, *pinned)
		if err != nil {
			return err
		}
		proven, err := verifyEvidence(command.Context(), &evidence, trusted)
		if err != nil {
			return fmt.Errorf("the evidence fails: %w", err)
		}
		verified := map[string]any{"tenant": evidence.Tenant, "run_id": evidence.RunID, "events": len(proven), "verifier_key": evidence.VerifierKey}
		return show(command, verified, func(out *output) {
			out.row("TIME", "EVENT", "INTENT", "SAYS")
			for _, event := range proven {
				intent := ""
				if about, ok := event.Data.(interface{ Ref() *events.CallRef }); ok {
					intent = about.Ref().IntentID
				}
				out.row(event.Time, events.Name(event.Data), intent, gist(event.Data))
			}
			out.linef("The evidence is intact: all %d events of the run %s in %s, signed by %s.", len(proven), evidence.RunID, evidence.Tenant, evidence.VerifierKey)
			noteReplacedKey(out, trusted, evidence.VerifierKey)
		})
	}
	return command
}

func verifyEvidence(ctx context.Context, evidence *events.Evidence, trusted api.LogKey) ([]events.Event, error) {
	if !slices.Contains(trusted.EarlierKeys, evidence.VerifierKey) {
		return evidence.Verify(trusted.VerifierKey)
	}
	proven, err := evidence.Verify(evidence.VerifierKey)
	if err != nil {
		return nil, err
	}
	return proven, confirmInLog(ctx, trusted, evidence.Checkpoint, "the evidence's end")
}

// gist is who allowed what, and on which budget. The file has the rest.
func gist(data events.Data) []string {
	switch data := data.(type) {
	case *events.IntentCleared:
		return labelled("tool", data.Tool, "model", data.Model, "merchant", data.Purchase.MerchantID, "user", data.User, "registry_version", fmt.Sprint(data.RegistryVersion))
	case *events.IntentDenied:
		return labelled("tool", data.Tool, "model", data.Model, "reason", string(data.Reason))
	case *events.BudgetRefused:
		return labelled("reason", string(data.Reason), "limit", data.Limit)
	case *events.BudgetReserved:
		var limits []string
		for _, limit := range data.Limits {
			limits = append(limits, limit.Name)
		}
		return labelled("held", data.HoldUSD.Dollars(), "limits", strings.Join(limits, ","))
	case *events.BudgetSettled:
		return labelled("outcome", string(data.Outcome), "cost", data.CostUSD.Dollars())
	case *events.CostDisputed:
		return labelled("held", data.HoldUSD.Dollars(), "cost", data.CostUSD.Dollars())
	case *events.CostCorrected:
		return labelled("was", data.Before.CostUSD.Dollars(), "cost", data.CostUSD.Dollars(), "by", data.By.Name())
	case *events.ApprovalVoted:
		return labelled("verdict", string(data.Verdict), "by", data.By.User)
	case *events.ApprovalVoteVoided:
		return labelled("voter", data.Voter.User, "revoked_key", data.Voter.KeyID)
	case *events.ApprovalEdited:
		return labelled("by", data.By.User)
	case *events.ApprovalEnded:
		return labelled("status", string(data.Status))
	case *events.SettlementRecorded:
		return labelled("amount", money.Format(data.Record.AmountMinor, data.Record.Currency))
	default:
		return nil
	}
}

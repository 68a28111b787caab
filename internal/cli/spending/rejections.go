package spending

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// printTransferStatuses prints what an import of pain.002 reports has done, or in a dry run would do.
func printTransferStatuses(out *cmdutil.Output, statuses *api.TransferStatuses, dryRun bool) {
	for _, warning := range statuses.Warnings {
		out.Linef("Warning: %s", warning)
	}
	if len(statuses.Rejections) > 0 {
		out.Row("NONCE", "TASK", "MERCHANT", "AMOUNT", "REASON", "RESULT", "BANK'S TEXT")
	}
	counts := map[api.RejectionResult]int{}
	for _, r := range statuses.Rejections {
		out.Row(r.Nonce, r.TaskID, r.MerchantID, money.Format(r.AmountMinor, r.Currency), explainReason(r.ReasonCode), r.Result, r.ReasonText)
		counts[r.Result]++
	}
	out.Linef("Rejected: %d. Accepted: %d. Pending: %d. Unknown to Remit: %d.",
		len(statuses.Rejections), statuses.Accepted, statuses.Pending, statuses.Unknown)

	explain := func(result api.RejectionResult, format string) {
		if counts[result] > 0 {
			out.Linef(format, counts[result])
		}
	}
	if dryRun {
		explain(api.RejectionVoided, "Would be voided: %d. This was a dry run, so nothing was freed.")
	} else {
		explain(api.RejectionVoided, "Voided, and their budget freed: %d. To pay one after all, its agent asks for a new token.")
	}
	explain(api.RejectionCharged, "Already charged, so nothing was freed: %d. If the money comes back, import the statement with its return.")
	explain(api.RejectionDuplicate, "Rejected as sent twice, so nothing was freed: %d. The bank may pay the first submission.")
}

package bank

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// maxReportWarnings limits the warnings about the reports of one import.
const maxReportWarnings = 20

// reading is what the status reports of one import say about the transfers that a key can see. A rejection has no
// Result yet unless the reports themselves show that it must free nothing.
type reading struct {
	api.TransferStatuses
	by events.Actor
}

// reportReader collects one status for each transfer from any number of reports.
type reportReader struct {
	reading
	view   rail.View
	tenant string
	// statuses holds the weightiest status of each transfer, and named the transfers in the order of their first mention.
	statuses map[*transfer]commands.BankStatus
	named    []*transfer
}

// readReports finds the transfers that a bank's reports are about. It causes nothing: see reject.
func readReports(view rail.View, keyID string, request commands.TransferReports, now time.Time) (*reading, error) {
	operator, err := view.Registry().Authorize(keyID, needReconcile, now)
	if err != nil {
		return nil, err
	}
	tenant, err := catalog.VisibleTenant(operator.Tenant, request.Tenant)
	if err != nil {
		return nil, err
	}
	r := &reportReader{reading: reading{by: operator.Actor()}, view: view, tenant: tenant, statuses: map[*transfer]commands.BankStatus{}}
	for _, report := range request.Reports {
		r.readReport(&report)
	}
	for _, t := range r.named {
		r.count(t, r.statuses[t])
	}
	return &r.reading, nil
}

// exported returns the transfer with an id, or nil unless it is in a file and the key can see it.
func (r *reportReader) exported(id string) *transfer {
	t := stateOf(r.view).transfers[payment.CleanNonce(id)]
	if t == nil || t.fileID == "" || !policy.IsUnsetOr(r.tenant, t.Tenant) {
		return nil
	}
	return t
}

// readReport gives each transfer that a report names its own status, and the file's other transfers that of the file.
// A nonce decides which transfer is meant even if the file's id is unknown, since some banks give files ids of their own.
func (r *reportReader) readReport(report *commands.TransferReport) {
	named := map[*transfer]bool{}
	for _, stated := range report.Payments {
		t := r.exported(stated.EndToEndID)
		if !payment.IsNonce(stated.EndToEndID) {
			t = r.exported(stated.BlockID)
		}
		if t == nil {
			r.Unknown++
			continue
		}
		named[t] = true
		r.note(t, stated.BankStatus)
	}

	file := stateOf(r.view).files[report.FileID]
	var others []*transfer
	if file != nil {
		for _, nonce := range file.Nonces {
			if t := r.exported(nonce); t != nil && !named[t] {
				others = append(others, t)
			}
		}
	}
	switch {
	case len(named) == 0 && len(others) == 0:
		r.warnf("the report on the file %q is about no transfer that this key can see", report.FileID)
	case len(others) == 0 || report.Verdict == "":
	case report.Verdict == commands.BankPartial:
		if len(report.Payments) == 0 {
			r.warnf("the bank has accepted only a part of the file %q, and this report does not say which; import the detailed one", report.FileID)
		}
	case !coversFile(report, file):
		r.warnf("the report on the file %q is about other payments than all of that file, so only those that it names count", report.FileID)
	default:
		whole := report.BankStatus
		whole.Duplicate = whole.Duplicate || r.showsEarlierSubmission(report, file)
		for _, t := range others {
			r.note(t, whole)
		}
	}
}

// coversFile reports whether the status that a report gives to its file holds for every transfer in that file. It does
// not if the bank has split the file, or if another program has used the same id.
func coversFile(report *commands.TransferReport, exported *file) bool {
	if report.Count != 0 && report.Count != len(exported.Nonces) {
		return false
	}
	inFile := map[string]bool{"": true, "NOTPROVIDED": true}
	for _, nonce := range exported.Nonces {
		inFile[nonce] = true
	}
	return !slices.ContainsFunc(report.Payments, func(stated commands.PaymentStatus) bool {
		return !inFile[payment.CleanNonce(cmp.Or(stated.EndToEndID, stated.BlockID))]
	})
}

// showsEarlierSubmission reports whether the bank has had a file before: it calls one of the payments a duplicate, or has
// paid one. A rejection of the whole file is then about a second submission, whatever reason it gives.
func (r *reportReader) showsEarlierSubmission(report *commands.TransferReport, exported *file) bool {
	isDuplicate := func(stated commands.PaymentStatus) bool { return stated.Duplicate }
	return slices.ContainsFunc(report.Payments, isDuplicate) ||
		slices.ContainsFunc(exported.Nonces, func(nonce string) bool { return isCharged(r.view, nonce) })
}

func isCharged(view rail.View, nonce string) bool {
	token := view.Token(nonce)
	return token != nil && token.Charges > 0
}

// note keeps the weightier of two statuses of a transfer, so that the order of the reports does not matter.
func (r *reportReader) note(t *transfer, status commands.BankStatus) {
	earlier, isNamed := r.statuses[t]
	if !isNamed {
		r.named = append(r.named, t)
	}
	if !isNamed || weight(status) > weight(earlier) {
		r.statuses[t] = status
	}
}

// weight orders statuses by how final they are. A bank may accept a transfer and reject it later. Once it has debited the
// account, the money comes back only as a return on a statement.
func weight(status commands.BankStatus) int {
	switch {
	case status.Verdict == commands.BankSettled:
		return 4
	case status.Verdict == commands.BankRejected && !status.Duplicate:
		return 3
	case status.Verdict == commands.BankRejected:
		return 2
	case status.Verdict == commands.BankAccepted:
		return 1
	default:
		return 0
	}
}

// count adds a transfer's final status to the result.
func (r *reportReader) count(t *transfer, status commands.BankStatus) {
	switch status.Verdict {
	case commands.BankRejected:
		rejection := api.Rejection{
			Nonce: t.Nonce, Tenant: t.Tenant, TaskID: t.TaskID, MerchantID: t.MerchantID, AmountMinor: t.AmountMinor, Currency: t.Currency,
			FileID: t.fileID, ReasonCode: status.ReasonCode, ReasonText: status.ReasonText,
		}
		if status.Duplicate {
			rejection.Result = api.RejectionDuplicate
		}
		r.Rejections = append(r.Rejections, rejection)
	case commands.BankAccepted, commands.BankSettled:
		r.Accepted++
		if t.isRejected() {
			r.warnf("the transfer %s was voided after a rejection, and stays so although this report accepts it", t.Nonce)
		}
	default:
		r.Pending++
	}
}

func (r *reportReader) warnf(format string, args ...any) {
	if len(r.Warnings) < maxReportWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	}
}

// reject sets a rejection's Result. If the money has not moved and cannot move, it returns the events that void the
// transfer and revoke its token.
func reject(view rail.View, by events.Actor, rejection *api.Rejection) []events.Data {
	t := stateOf(view).transfers[rejection.Nonce]
	switch {
	case isCharged(view, rejection.Nonce):
		rejection.Result = api.RejectionCharged
	case t == nil || t.voided: // a transfer that has just been forgotten counts in no budget either
		rejection.Result = api.RejectionAlreadyVoided
	case rejection.Result == "":
		rejection.Result = api.RejectionVoided
		return void(t, by, rejection.ReasonCode)
	}
	return nil
}

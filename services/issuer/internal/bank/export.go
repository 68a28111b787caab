package bank

import (
	"cmp"
	"regexp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/sepa"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/bank/pain001"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// maxTransfersInFile limits the transfers in one pain.001 file. The rest wait for the next file.
//
//remit:limit Spending | count | Transfers in one bank file | The rest wait for the next file
const maxTransfersInFile = 5000

// validFileID matches what can be the message id of a pain.001 file.
var validFileID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,34}$`)

// The kinds of transfer to which a file can be limited.
const kindSEPA, kindOther = "sepa", "other"

func (t *transfer) route() sepa.Route { return sepa.Route{From: t.Payer.ID, To: t.Payee.ID} }

func (t *transfer) kind() string {
	if t.route().IsSEPA(t.AmountMinor, t.Currency) {
		return kindSEPA
	}
	return kindOther
}

// export returns the event that puts the pending transfers into a new file, with the counts of those that it leaves
// out. It causes no event if the file exists, or if no transfer can be exported.
func export(view rail.View, keyID string, request commands.TransferExport, now time.Time) ([]events.Data, api.TransferFile, error) {
	var counts api.TransferFile
	operator, err := view.Registry().Authorize(keyID, needReconcile, now)
	if err != nil {
		return nil, counts, err
	}
	tenant, err := catalog.VisibleTenant(operator.Tenant, request.Tenant)
	if err != nil {
		return nil, counts, err
	}
	if !validFileID.MatchString(request.FileID) {
		return nil, counts, api.CodeInvalid.Problemf("file_id must be 1 to 35 letters, digits and hyphens")
	}
	version := cmp.Or(request.Version, pain001.Version9)
	if version != pain001.Version3 && version != pain001.Version9 {
		return nil, counts, api.CodeInvalid.Problemf("version must be 3 or 9")
	}
	if request.Only != "" && request.Only != kindSEPA && request.Only != kindOther {
		return nil, counts, api.CodeInvalid.Problemf("only must be sepa or other")
	}

	r := stateOf(view)
	if known := r.files[request.FileID]; known != nil {
		if !policy.IsUnsetOr(tenant, known.Tenant) || (request.Version != 0 && request.Version != known.Version) {
			return nil, counts, api.CodeConflict.Problemf("this file_id was used for another tenant or version")
		}
		return nil, counts, nil
	}

	exported := &events.TransfersExported{By: operator.Actor(), Tenant: tenant, FileID: request.FileID, Version: version}
	for _, t := range r.listed {
		if !t.isPending() || !policy.IsUnsetOr(tenant, t.Tenant) || r.isForgotten(t) {
			continue
		}
		switch {
		case isHeldBack(view, t):
			counts.Held++
		case len(exported.Nonces) == maxTransfersInFile || !policy.IsUnsetOr(request.Only, t.kind()):
			counts.Remaining++
		default:
			exported.Nonces = append(exported.Nonces, t.Nonce)
		}
	}
	if len(exported.Nonces) == 0 {
		return nil, counts, nil
	}
	return []events.Data{exported}, counts, nil
}

// isHeldBack reports whether a pending transfer must stay out of files for now. Besides the issuer's own reasons, that
// is so if the policy no longer has the payee's account, which may have turned out to be fraudulent, or if it lacks
// something without which the bank would reject the transfer.
func isHeldBack(view rail.View, t *transfer) bool {
	accounts := view.Registry().Policy.Rails.Bank
	payee := accounts.Payee(t.MerchantID)
	if view.BlocksSending(t.Nonce) || payee == nil || string(payee.IBAN) != t.Payee.ID {
		return true
	}
	// The policy has the BIC and the address of only its present debtor.
	lacksDebtor := string(accounts.Debtor.IBAN) != t.Payer.ID && t.route().NeedsDetails(t.Currency)
	return lacksDebtor || accounts.Obstacle(t.MerchantID, t.Currency) != ""
}

// withDetails returns an account of a transfer with the BIC and the address from the policy's entry, if that is the same
// account. The name stays the one that the transfer was accepted with, unless banks would not take it.
func withDetails(account events.Account, entry policy.BankAccount) policy.BankAccount {
	if string(entry.IBAN) != account.ID {
		return policy.BankAccount{Name: account.Name, IBAN: policy.IBAN(account.ID)}
	}
	if account.Name != "" && sepa.CheckText(account.Name, sepa.MaxName) == nil {
		entry.Name = account.Name
	}
	return entry
}

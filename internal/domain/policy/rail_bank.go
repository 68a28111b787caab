package policy

import (
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/sepa"
)

// BankRail pays by credit transfer.
type BankRail struct {
	// Your own account, from which transfers are paid.
	Debtor BankAccount `json:"debtor"`
	// How long a use of a token may go without a charge before Remit raises a missing_charge exception. The default is
	// 7d.
	SettlementDeadline Duration `json:"settlement_deadline,omitzero"`
	// The merchants that are paid by transfer. Only the root key can add or change one.
	Payees []BankPayee `json:"payees,omitempty"`
}

// BankPayee is a merchant's account.
type BankPayee struct {
	// The id of a merchant that is listed under merchants. A merchant can be a payee of only one rail.
	MerchantID string `json:"merchant_id"`
	BankAccount
}

func (r *BankRail) section() RailSection {
	section := RailSection{Rail: api.RailBank, SettlementDeadline: 7 * day}
	if r == nil {
		return section
	}
	section.setDeadline(r.SettlementDeadline)
	section.bindings.add([]string{"rails.bank"}, api.UsePaysFrom, r.Debtor.describe())
	debtorNeedsDetails := false
	for i, payee := range r.Payees {
		route := Route{MerchantID: payee.MerchantID, Rail: api.RailBank, Accounts: []string{string(payee.IBAN)}, Name: payee.Name}
		section.Routes = append(section.Routes, route)
		section.bindings.add([]string{payee.MerchantID}, api.UsePaidAt, "bank "+payee.describe())

		// An IBAN is empty if it is mistyped, which is reported already.
		needsDetails := r.Debtor.IBAN != "" && payee.IBAN != "" && r.routeTo(&payee).NeedsDetails("")
		debtorNeedsDetails = debtorNeedsDetails || needsDetails
		section.Errors = append(section.Errors, payee.faults(fmt.Sprintf("payees[%d]", i), needsDetails)...)
	}
	section.Errors = append(section.Errors, r.debtorFaults(debtorNeedsDetails)...)
	return section
}

func (r *BankRail) routeTo(payee *BankPayee) sepa.Route {
	return sepa.Route{From: string(r.Debtor.IBAN), To: string(payee.IBAN)}
}

// debtorFaults also asks for the street, since the law on transfers of funds requires the payer's full address.
func (r *BankRail) debtorFaults(needsDetails bool) []RailField {
	faults := r.Debtor.faults("debtor", needsDetails)
	if address := r.Debtor.Address; needsDetails && address != nil && address.Street == "" {
		faults = append(faults, RailField{"debtor.address.street", neededOutsideEEA})
	}
	return faults
}

// Payee returns a merchant's account, or nil if the merchant is not paid by transfer.
func (r *BankRail) Payee(merchantID string) *BankPayee {
	if r == nil {
		return nil
	}
	at := slices.IndexFunc(r.Payees, func(payee BankPayee) bool { return payee.MerchantID == merchantID })
	if at < 0 {
		return nil
	}
	return &r.Payees[at]
}

// Obstacle returns a sentence that says why a bank would reject a transfer to a merchant in a currency. It returns "" if
// nothing is wrong, or if the merchant is not paid by transfer.
//
// Checking a policy does not rule this out: what banks need can depend on the currency, and a stored policy may be older
// than the checks.
func (r *BankRail) Obstacle(merchantID, currency string) string {
	payee := r.Payee(merchantID)
	if payee == nil {
		return ""
	}
	needsDetails := r.routeTo(payee).NeedsDetails(currency)
	faults := slices.Concat(payee.faults("payees["+merchantID+"]", needsDetails), r.debtorFaults(needsDetails))
	if len(faults) == 0 {
		return ""
	}
	return fmt.Sprintf("A bank would reject this transfer in %s until the policy is corrected: rails.bank.%s %s.",
		currency, faults[0].Path, faults[0].Text)
}

package policy

import "github.com/remit-gateway/remit/api"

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

// BankAccount is an account and its holder.
type BankAccount struct {
	// The name of the account's holder, as the bank has it.
	Name string `json:"name"`
	// The account's IBAN, such as NL91ABNA0417164300. Spaces and letter case do not matter.
	IBAN IBAN `json:"iban"`
}

func (a BankAccount) describe() string { return string(a.IBAN) + " " + a.Name }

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
	for _, payee := range r.Payees {
		route := Route{MerchantID: payee.MerchantID, Rail: api.RailBank, Accounts: []string{string(payee.IBAN)}, Name: payee.Name}
		section.Routes = append(section.Routes, route)
		section.bindings.add([]string{payee.MerchantID}, api.UsePaidAt, "bank "+payee.describe())
	}
	return section
}

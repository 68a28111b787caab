package policy

import "github.com/remit-gateway/remit/api"

// BankRail pays by credit transfer.
type BankRail struct {
	Debtor             BankAccount `json:"debtor"`
	SettlementDeadline Duration    `json:"settlement_deadline,omitzero"`
	Payees             []BankPayee `json:"payees,omitempty"`
}

// BankAccount is an account and its holder.
type BankAccount struct {
	Name string `json:"name"`
	IBAN IBAN   `json:"iban"`
}

func (a BankAccount) describe() string { return string(a.IBAN) + " " + a.Name }

// BankPayee is a merchant's account.
type BankPayee struct {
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

package policy

import "strings"

// OtherDebit names debits that are not Remit's. It covers a debit that names no token and no task, and that meets every
// condition which the rule has. Letter case and spaces do not matter.
type OtherDebit struct {
	// What the debits are, such as rent. Their records carry this name.
	Name string `json:"name"`
	// The tenant that the statement is imported for.
	Tenant string `json:"tenant,omitempty"`
	// The account that is debited, such as its IBAN. A rule with only this covers every such debit of the account.
	Account string `json:"account,omitempty"`
	// The account that is paid.
	Payee string `json:"payee,omitempty"`
	// A part of the payee's name.
	PayeeName string `json:"payee_name,omitempty"`
	// A part of the bank's text. A payee can often choose that text and its own name, so prefer payee.
	Text string `json:"text,omitempty"`
	// The largest amount of one debit, in minor units of its currency.
	MaxMinor *int64 `json:"max_minor,omitzero"`
}

// Debit is what an OtherDebit is compared with.
type Debit struct {
	Tenant, Account, Payee, PayeeName, Text string
	AmountMinor                             int64
}

// OtherDebitRule returns the name of the first rule that covers a debit, or "".
func (p *Policy) OtherDebitRule(debit Debit) string {
	spending := p.Document.Spending
	if spending == nil || len(spending.OtherDebits) == 0 {
		return ""
	}
	account, payee, name, text := squeeze(debit.Account), squeeze(debit.Payee), squeeze(debit.PayeeName), squeeze(debit.Text)
	for _, rule := range spending.OtherDebits {
		if IsUnsetOr(rule.Tenant, debit.Tenant) && (rule.MaxMinor == nil || debit.AmountMinor <= *rule.MaxMinor) &&
			IsUnsetOr(squeeze(rule.Account), account) && IsUnsetOr(squeeze(rule.Payee), payee) &&
			strings.Contains(name, squeeze(rule.PayeeName)) && strings.Contains(text, squeeze(rule.Text)) {
			return rule.Name
		}
	}
	return ""
}

// HasCondition reports whether the rule says anything about a debit's accounts or words.
func (r *OtherDebit) HasCondition() bool { return squeeze(r.Account+r.Payee+r.PayeeName+r.Text) != "" }

// squeeze drops case and spaces. Banks break their texts into lines, also within a word.
func squeeze(text string) string { return strings.ToUpper(strings.Join(strings.Fields(text), "")) }

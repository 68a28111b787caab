package api

import "fmt"

// Binding lets a credential be used in one way at one place, or a payee be paid at one account. Only the root key makes one.
type Binding struct {
	// Subject is a credential's variable, a payee's merchant id, or rails.bank for the account that transfers are paid from.
	// A variable that ends in __* stands for that of every tenant.
	Subject string `json:"subject"`
	// Use is how the subject is used.
	Use BindingUse `json:"use"`
	// Target is an origin, a stdio server's id, or an account.
	Target string `json:"target"`
}

func (b Binding) String() string { return fmt.Sprintf("%s %s %s", b.Subject, b.Use, b.Target) }

// BindingUse is a way in which a credential or an account is used. A binding for one use permits no other.
type BindingUse string

// The uses.
const (
	UseSentTo           BindingUse = "sent_to"
	UseGivenToProgram   BindingUse = "given_to_program"
	UseGetsTokensAt     BindingUse = "gets_tokens_at"
	UseTokensSentTo     BindingUse = "tokens_sent_to"
	UseSignsWebhooksTo  BindingUse = "signs_webhooks_to"
	UseChecksWebhooksOf BindingUse = "checks_webhooks_of"
	UseIssuesCardsFor   BindingUse = "issues_cards_for"
	UseSignsPaymentsOn  BindingUse = "signs_payments_on"
	UseReadsChainAt     BindingUse = "reads_chain_at"
	UsePaysFrom         BindingUse = "pays_from"
	UsePaidAt           BindingUse = "paid_at"
)

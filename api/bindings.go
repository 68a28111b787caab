package api

import "fmt"

// Binding allows a credential to be used in one way at one destination, a payee to be paid at one account, or an
// issuer's tokens to get keys. Only a policy applied with the root key creates bindings, so no other key can redirect a
// secret or a payment, or trust an issuer.
type Binding struct {
	// Subject is the name of a credential's environment variable, a payee's merchant id, or rails.bank for the account
	// that transfers are paid from. A variable name that ends in __* matches that variable for every tenant.
	// "users of crm" stands for people's own tokens for the MCP server crm.
	Subject string `json:"subject"`
	// Use is how the subject is used.
	Use BindingUse `json:"use"`
	// Target is the destination: a URL's origin, the id of a stdio MCP server, or an account.
	Target string `json:"target"`
}

// String returns the subject, use and target, separated by spaces.
func (b Binding) String() string { return fmt.Sprintf("%s %s %s", b.Subject, b.Use, b.Target) }

// BindingUse is a way in which a credential or an account is used. A binding for one use permits no other.
type BindingUse string

// The uses that a binding can allow. Each reads as the verb between the subject and the target, as in "API_KEY sent_to
// https://api.example.com". The last two apply to accounts, and the others to credentials.
const (
	UseSentTo           BindingUse = "sent_to"
	UseGivenToProgram   BindingUse = "given_to_program"
	UseGetsTokensAt     BindingUse = "gets_tokens_at"
	UseTokensSentTo     BindingUse = "tokens_sent_to"
	UseSignsWebhooksTo  BindingUse = "signs_webhooks_to"
	UseChecksWebhooksOf BindingUse = "checks_webhooks_of"
	UseIssuesCardsFor   BindingUse = "issues_cards_for"
	UseSignsPaymentsOn  BindingUse = "signs_payments_on"
	UseIsURLOf          BindingUse = "is_url_of"
	UseReadsChainAt     BindingUse = "reads_chain_at"
	UsePaysFrom         BindingUse = "pays_from"
	UsePaidAt           BindingUse = "paid_at"
)

// The uses of a binding whose subject is the issuer of an identity provider. The targets of the first two end in a
// digest of the provider's settings, and of its rules up to the one that is named.
const (
	UseTrustedWithKeysAt BindingUse = "trusted_with_keys_at"
	UseGivesKeysBy       BindingUse = "gives_keys_by"
	UseGivesScope        BindingUse = "gives_scope"
)

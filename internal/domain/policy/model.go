package policy

import "github.com/remit-gateway/remit/internal/domain/money"

// Model is a model that agents may call, with its prices.
type Model struct {
	// A model in the built-in price table, such as openai/gpt-5.5; remit prices lists them. The table supplies the
	// fields that are left out, and they are copied into the policy when it is applied.
	Catalog string `json:"catalog,omitempty"`
	// The name by which agents ask for the model.
	ModelID string `json:"model_id"`
	// The protocol that the provider speaks.
	API ModelAPI `json:"api"`
	// The provider's URL, to which the model proxy sends calls.
	// If it is a secret, write ${secret:NAME} here, and put it in that credential.
	BaseURL string `json:"base_url,omitempty"`
	// The provider's name for the model. The default is model_id.
	UpstreamModel string `json:"upstream_model,omitempty"`
	// The name of the provider's API key, never the key itself: openai means the environment variable
	// REMIT_SECRET_OPENAI.
	Credential string `json:"credential,omitempty"`
	// Whether each tenant has its own key, such as REMIT_SECRET_OPENAI__ACME for the tenant acme.
	CredentialPerTenant bool `json:"credential_per_tenant,omitzero"`
	// The cloud that serves the model. Remit then calls it with the machine's own identity there, and needs no credential.
	Cloud Cloud `json:"cloud,omitempty"`
	// The AWS region for which calls to Bedrock are signed. The default is the one in the host of base_url.
	Region string `json:"region,omitempty"`
	// The header that carries the provider's key. The default is the one that the provider's own SDK uses.
	KeyHeader KeyHeader `json:"key_header,omitempty"`
	// The tenants that may call the model. If left out, all may; if empty, none may.
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	// The roles that may call the model. If left out, all may; if empty, none may.
	AllowedRoles AllowList `json:"allowed_roles,omitzero"`
	// The maximum output of one call. A model without it can be used only for embeddings.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// The context window. When Remit cannot see all of a request's input, it holds the cost of this many tokens. The
	// default is a million.
	MaxInputTokens int64 `json:"max_input_tokens,omitzero"`
	// The prices of a million tokens.
	USDPerMillion Prices `json:"usd_per_million"`
	// Other prices for calls whose input is above some length.
	LongInput []LongInputPrices `json:"long_input,omitempty"`
	// The service tiers, speeds and regions that a call may ask for, by the provider's name for each, and the factor by
	// which each changes the prices.
	PriceMultipliers map[string]money.Factor `json:"price_multipliers,omitempty"`
	// What the model proxy does with a request that has a top-level field which Remit does not know. The default is
	// forward.
	UnknownFields UnknownFields `json:"unknown_fields,omitempty"`
	// Further request fields to treat as known. List only fields that do not change what the provider bills.
	ExtraFields []string `json:"extra_fields,omitempty"`
	// The ids of files, vector stores and other objects at the provider that every tenant may use.
	SharedIDs []string `json:"shared_ids,omitempty"`
}

// UnknownFields is what the model proxy does with a request field that it does not know.
type UnknownFields string

// RefuseUnknownFields denies a request that has such a field.
const RefuseUnknownFields UnknownFields = "refuse"

// Choices implements Choice.
func (UnknownFields) Choices() []string { return []string{"forward", "refuse"} }

// KeyHeader is a header in which a provider takes its key.
type KeyHeader string

// The headers that providers take their keys in.
const (
	BearerHeader    KeyHeader = "authorization"
	AzureHeader     KeyHeader = "api-key"
	AnthropicHeader KeyHeader = "x-api-key"
)

// Choices implements Choice.
func (KeyHeader) Choices() []string { return []string{"authorization", "api-key", "x-api-key"} }

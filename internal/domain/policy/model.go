package policy

import "github.com/remit-gateway/remit/internal/domain/money"

// Model is a model that agents may call, and its prices.
type Model struct {
	// Catalog names a model in the built-in price table, such as openai/gpt-5.5, which supplies the fields that are left out.
	// An applied policy has those fields in its place.
	Catalog             string   `json:"catalog,omitempty"`
	ModelID             string   `json:"model_id"`
	API                 ModelAPI `json:"api"`
	BaseURL             string   `json:"base_url,omitempty"`
	UpstreamModel       string   `json:"upstream_model,omitempty"`
	Credential          string   `json:"credential,omitempty"`
	CredentialPerTenant bool     `json:"credential_per_tenant,omitzero"`
	// KeyHeader is the header that carries the provider's key. Left out, it is the one that the provider's own SDK uses.
	KeyHeader      KeyHeader `json:"key_header,omitempty"`
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	AllowedRoles   AllowList `json:"allowed_roles,omitzero"`
	// MaxOutputTokens is the most output that one call gets. A model without one is for embeddings alone.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// MaxInputTokens is the context window, which is held when a request's input cannot be seen. The default is a million.
	MaxInputTokens int64  `json:"max_input_tokens,omitzero"`
	USDPerMillion  Prices `json:"usd_per_million"`
	// LongInput has the prices of calls whose input is above some length.
	LongInput []LongInputPrices `json:"long_input,omitempty"`
	// PriceMultipliers prices the service tiers, speeds and regions that may be asked for, by the provider's name for each.
	PriceMultipliers map[string]money.Factor `json:"price_multipliers,omitempty"`
	// UnknownFields says what the proxy does with a request's top-level fields that it does not know. The default is forward.
	UnknownFields UnknownFields `json:"unknown_fields,omitempty"`
	// ExtraFields lists fields that count as known: they must not change what is billed.
	ExtraFields []string `json:"extra_fields,omitempty"`
	// SharedIDs lists files, vector stores and the like at the provider that every tenant may use.
	SharedIDs []string `json:"shared_ids,omitempty"`
}

// UnknownFields is what the proxy does with a field that it does not know.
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

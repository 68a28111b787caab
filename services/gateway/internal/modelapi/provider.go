package modelapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Provider is the part of a Protocol that all protocols with the same "api" in the policy share: how the provider is
// addressed, and the shapes of its errors and of its list of models.
type Provider interface {
	// Conventions returns the same value on every call. The caller must not change it.
	Conventions() *Conventions
	// RootURL returns the URL to which an endpoint's Path is appended, given a model's base_url.
	RootURL(base *url.URL) *url.URL
	// DefaultKeyHeader returns the header that carries the provider's key, for a model that has no key_header.
	DefaultKeyHeader(model *policy.Model) policy.KeyHeader
	// WrapError returns the body of an error response, given the fields of the error. It may add to them.
	WrapError(fields map[string]any) map[string]any
	// DescribeModel returns the body of GET /models/{id}.
	DescribeModel(model *policy.Model) map[string]any
	// ListModels returns the body of GET /models, with all the models on one page.
	ListModels(models []*policy.Model) map[string]any
}

// Conventions are the facts about a provider that are plain data.
type Conventions struct {
	// API is the value of "api" in the policy's models, and the first segment of the gateway's paths.
	API policy.ModelAPI
	// RequestHeaders and ResponseHeaders are the provider's own headers that the proxy forwards, in canonical form.
	// A name that ends in "-" is a prefix. None may carry a key, a cookie or an account id.
	RequestHeaders, ResponseHeaders []string

	// MaxImageTokens is the most input tokens that one image counts for on any of the provider's models.
	MaxImageTokens int64
	// InputExcludesCache is set if a usage report's input_tokens leaves out the tokens read from or written to the cache.
	InputExcludesCache bool
	// TierAliases maps a name of a service tier to another name of the same tier.
	TierAliases map[string]string

	// ClientToolTypes are the types of tools, without their versions, that the agent runs itself. Any other tool is
	// hosted, and must be in the policy. The list includes "" if a tool without a type is one of the agent's.
	ClientToolTypes []string
	// ToolUseCaps maps the type of a hosted tool to the field of its definition that limits its runs, if it has one.
	ToolUseCaps map[string]string
}

// URL returns the address of a path at a model's provider. Where the model's base_url has a query parameter of the same
// name as one in query, the base_url's wins.
func URL(provider Provider, model *policy.Model, path string, query url.Values) (string, error) {
	base, err := url.Parse(model.BaseURL)
	if err != nil {
		return "", err
	}
	address := provider.RootURL(base).JoinPath(path)
	if len(query) > 0 {
		merged := maps.Clone(query)
		maps.Copy(merged, address.Query())
		address.RawQuery = merged.Encode()
	}
	return address.String(), nil
}

// KeyHeader returns the header that presents a secret key to a model's provider.
func KeyHeader(provider Provider, model *policy.Model, secret string) (name, value string) {
	header := model.KeyHeader
	if header == "" {
		header = provider.DefaultKeyHeader(model)
	}
	if header == policy.BearerHeader {
		return string(header), "Bearer " + secret
	}
	return string(header), secret
}

// errorTypes gives the "type" of an error for each status. Any other status is an api_error.
var errorTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "permission_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
}

// ErrorBody encodes one of Remit's own errors in the provider's shape, so that the provider's SDKs can read it. The
// decision, if there is one, is included under "remit".
func ErrorBody(provider Provider, status int, code, message string, decision *api.Decision) []byte {
	fields := map[string]any{"type": cmp.Or(errorTypes[status], "api_error"), "message": message, "code": code}
	if decision != nil {
		fields["remit"] = decision
	}
	encoded, _ := json.Marshal(provider.WrapError(fields), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return encoded
}

package modelapi

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

var errorTypes = map[int]string{
	http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
	http.StatusBadRequest: "invalid_request_error", http.StatusPaymentRequired: "permission_error",
}

// ErrorBody is a refusal in the provider's own shape. A decision, if there is one, comes whole under "remit".
func ErrorBody(protocol policy.ModelAPI, status int, code, message string, decision *api.Decision) []byte {
	fields := map[string]any{"type": cmp.Or(errorTypes[status], "api_error"), "message": message, "code": code}
	if decision != nil {
		fields["remit"] = decision
	}
	body := map[string]any{"error": fields}
	if protocol == policy.Anthropic {
		body["type"] = "error"
	} else {
		fields["param"] = nil
	}
	encoded, _ := json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return encoded
}

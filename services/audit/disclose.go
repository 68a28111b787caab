package audit

import (
	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// disclose returns the fullest form of a call's logged arguments that a key may read. The key has admin:payloads if
// readsPayloads is true, and otherwise admin:audit.
func disclose(callID string, logged *payloads.Logged, readsPayloads bool) (payload api.Payload, err error) {
	payload.CallID = callID
	switch {
	case logged.Whole == nil && logged.Redacted == nil:
		return api.Payload{}, api.CodeNotFound.Problemf("this call's arguments are not kept: its tool's logging keeps none, " +
			"their retention is over, they were erased, or it was one of a flood of denials")
	case logged.ShowsWhole(true, readsPayloads):
		payload.Arguments, err = json.Marshal(logged.Whole, json.Deterministic(true))
	case logged.Redacted != nil && (readsPayloads || !logged.Restricted):
		payload.Redacted = true
		payload.Arguments, err = json.Marshal(logged.Redacted, json.Deterministic(true))
	default:
		return api.Payload{}, api.CodeForbidden.Problemf("this call's arguments need a key with the scope %s", scope.AdminPayloads)
	}
	return payload, err
}

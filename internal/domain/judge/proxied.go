package judge

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Proxied is what the gateway has read from a request that it is to carry out itself.
type Proxied struct {
	events.Metering
	// PolicyVersion is the version of the policy by which the gateway read the request. If that policy has been
	// replaced, the answer is api.CodePolicyChanged, and the gateway must read the request again.
	PolicyVersion uint64 `json:"policy_version"`
	// Fallbacks are the other models that the provider may use.
	Fallbacks []string `json:"fallbacks,omitempty"`
	// Obstacle, if set, says why the request cannot be carried out, whatever the key is allowed to do.
	Obstacle *Obstacle `json:"obstacle,omitzero"`
	// Unreviewed is set if the call is of an MCP server's tool that has no entry, and UnlistedModel if it is of a model
	// that has none. The gateway sets them only for a caller that is observed.
	Unreviewed    *events.UnreviewedTool `json:"unreviewed,omitzero"`
	UnlistedModel *policy.Model          `json:"unlisted_model,omitzero"`
	// StatusOnly is set if the gateway only wants the call's status, and will not send the call on this answer. Among the
	// requests for one call that do not set it, exactly one gets an allow that is not marked as replayed.
	StatusOnly bool `json:"only_asks,omitzero"`
}

// Obstacle is a denial whose cause only the gateway can see, such as a missing credential. Its message goes into the
// log.
type Obstacle struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	// Temporary is set for an outage, which should not use up an approval. A call that is waiting stays pending,
	// and its caller gets an error.
	Temporary bool `json:"passing,omitzero"`
}

// checkProxied checks each fallback model by the same rules as the model that was asked for, and then reports the
// gateway's obstacle. The ledger counts the call under the model that was asked for, so a fallback would escape any
// limit that counts by model, and is refused. Proxied may be nil.
func (e *evaluation) checkProxied(proxied *Proxied) *Denial {
	if proxied == nil {
		return nil
	}
	for _, model := range proxied.Fallbacks {
		fallback := e.asModel(model)
		fallback.call.MaxOutputTokens = 0
		check := fallback.checkCall
		if e.observing && fallback.model != nil {
			check = fallback.checkHard
		}
		if denied := check(); denied != nil {
			return denyf(denied.Reason, "The fallback %s is refused. %s", model, denied.Message)
		}
		if limit := fallback.limitByModel(); limit != nil {
			return denyf(api.ReasonModelNotAllowed, "%s cannot be a fallback, because the limit %s counts its calls apart.", model, limit.Name)
		}
	}
	if obstacle := proxied.Obstacle; obstacle != nil {
		return &Denial{obstacle.Reason, obstacle.Message}
	}
	return e.checkObservedRequest()
}

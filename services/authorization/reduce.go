package authorization

import (
	"encoding/json"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// reduction returns the call as all of its limits with on_limit: reduce would lower it together. The ledger sees no
// arguments, so this is worked out before anyone knows whether it is needed. It is nil if no such limit applies, if the
// arguments cannot be lowered, or if the lowered call would be denied or need approval.
func (e *evaluation) reduction(observation *events.Observation) *events.Reduction {
	r := e.request
	ceilings := e.Policy.Ceilings(e.call)
	if ceilings == nil {
		return nil
	}
	raw, ok := lower(r, ceilings)
	if !ok {
		return nil
	}
	lowered, err := arguments.Parse(raw)
	if err != nil {
		return nil
	}
	if lowered.SHA256 != r.arguments.SHA256 {
		if result := e.judge(lowered.Values); result.Denial != nil || result.Cause != "" || failsMore(result.Observation, observation) {
			return nil
		}
	}
	return &events.Reduction{Ceilings: ceilings, ArgumentsDigest: e.digest(lowered.SHA256), Values: e.values(raw)}
}

// failsMore reports whether an observed call would be stopped with its lowered arguments, and would not be with its own.
// Its permit would then cover what the policy does not allow, without saying so. Both observations may be nil.
func failsMore(lowered, original *events.Observation) bool {
	isStopped := func(o *events.Observation) bool { return o != nil && (len(o.Denials) > 0 || o.Cause != "") }
	return isStopped(lowered) && !isStopped(original)
}

// lower returns the request's arguments with each named one brought down to its ceiling. A missing argument is set to
// its ceiling, because the tool's own default is not known. lower fails if such an argument is not a number, or is
// spelled in another letter case.
func lower(r *request, ceilings map[string]int64) (lowered []byte, ok bool) {
	members := preview.Members(r.Arguments)
	for name, ceiling := range ceilings {
		above := true
		switch value := r.arguments.Values[name].(type) {
		case int64:
			above = value > ceiling
		case float64:
			above = value > float64(ceiling)
		case json.Number: // an integer too large for int64
			above = !strings.HasPrefix(string(value), "-")
		case nil:
			if policy.IsMiscased(r.arguments.Values, name) {
				return nil, false
			}
		default:
			return nil, false
		}
		if above {
			members[name] = strconv.AppendInt(nil, ceiling, 10)
		}
	}
	lowered, err := jsonv2.Marshal(members, jsonv2.Deterministic(true))
	return lowered, err == nil
}

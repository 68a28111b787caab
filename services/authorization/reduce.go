package authorization

import (
	"encoding/json"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// reduction returns the call as its limits with on_limit: reduce would lower it, all of them together. The ledger sees
// no arguments, so this is worked out before it is known to be needed. It is nil if the lowered call would not simply pass.
func (h *hearing) reduction() *events.Reduction {
	r, ceilings := h.request, h.Policy.Ceilings(h.call)
	if ceilings == nil {
		return nil
	}
	raw, ok := lower(r, ceilings)
	lowered, err := arguments.Parse(raw)
	if !ok || err != nil {
		return nil
	}
	if lowered.SHA256 != r.arguments.SHA256 && h.rule(lowered.Values) != (judge.Ruling{}) {
		return nil
	}
	return &events.Reduction{Ceilings: ceilings, ArgumentsDigest: h.digest(lowered.SHA256)}
}

// lower brings each named argument down to its ceiling. One that is missing is set to it, since the tool's own default
// is not known. It fails for one that is no number, or that is spelt in another letter case.
func lower(r *request, ceilings map[string]int64) (lowered []byte, ok bool) {
	members := preview.Members(r.Arguments)
	for name, ceiling := range ceilings {
		above := true
		switch value := r.arguments.Values[name].(type) {
		case int64:
			above = value > ceiling
		case float64:
			above = value > float64(ceiling)
		case json.Number:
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

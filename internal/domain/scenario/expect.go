package scenario

import (
	"encoding/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// expected returns the answer that a step expects. Only what the step states is set.
func (s *Step) expected() *Answer {
	expected := &Answer{Decision: api.Verdict(s.Expect), Reason: api.Reason(s.Reason), Limit: s.Limit, Arguments: s.RunsWith}
	if s.Would != nil {
		expected.Would = &api.Would{Decision: api.Verdict(s.Would.Decision), Reason: api.Reason(s.Would.Reason), Limit: s.Would.Limit}
	}
	return expected
}

// accepts reports whether a call's answer is the one that the step expects. A call that is allowed only because it is
// observed does not pass as a plain allow, since the policy is going to refuse it.
func (s *Step) accepts(c *call) bool {
	got := &c.decision
	stated := Would{Decision: s.Expect, Reason: s.Reason, Limit: s.Limit}
	switch {
	case !stated.matches(got.Decision, got.Reason, got.Limit):
		return false
	case s.RunsWith != nil && !sameArguments(s.RunsWith, c.runsWith()):
		return false
	case s.Would == nil || got.Would == nil:
		return s.Would == nil && got.Would == nil
	default:
		return s.Would.matches(got.Would.Decision, got.Would.Reason, got.Would.Limit)
	}
}

func (w *Would) matches(decision api.Verdict, reason api.Reason, limit string) bool {
	return api.Verdict(w.Decision) == decision && policy.IsUnsetOr(string(w.Reason), string(reason)) && policy.IsUnsetOr(w.Limit, limit)
}

// runsWith returns the arguments that the call's permit would cover, or nil unless the call is allowed.
func (c *call) runsWith() json.RawMessage {
	switch {
	case c.decision.Decision != api.Allow:
		return nil
	case c.decision.Arguments != nil:
		return c.decision.Arguments
	default:
		return c.intent.Arguments
	}
}

// sameArguments reports whether a permit for one set of arguments is valid for the other.
func sameArguments(a, b json.RawMessage) bool {
	first, firstErr := arguments.Parse(a)
	second, secondErr := arguments.Parse(b)
	return firstErr == nil && secondErr == nil && first.SHA256 == second.SHA256
}

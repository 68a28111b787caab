package ledger

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// lastCall is the latest tool call that a counter has counted. Only a limit with max_repeats or per argument keeps it.
type lastCall struct {
	callID string
	// tool and digest say what was called, and repeats how often in a row. They are set only for max_repeats.
	tool, digest string
	repeats      int64
}

// canRepeat reports whether max_repeats counts a call. A model call neither counts nor interrupts the count, because a
// stuck agent asks its model between any two tool calls. The same goes for a hosted tool, whose arguments are unknown.
func canRepeat(call *events.Call) bool { return call.Tool != "" && !call.Metering.HidesArguments() }

// repeatsBefore returns how many calls like this one a counter has just counted in a row. The counter may be nil.
func (s *state) repeatsBefore(count *counter, call *events.Call) int64 {
	if count == nil || count.last == nil || !canRepeat(call) || count.last.tool != call.Tool ||
		count.last.digest != s.digests.current(call.Tenant, call.ArgumentsDigest) {
		return 0
	}
	return count.last.repeats
}

// rememberCall makes an allowed call the last of its counter. A new human prompt ends a run of repeats, so this must come
// before the counter's loop takes note of the prompt.
func (s *state) rememberCall(limit *policy.Counter, count *counter, call *events.Call) {
	switch {
	case limit.MaxRepeats != nil && canRepeat(call):
		digest := s.digests.current(call.Tenant, call.ArgumentsDigest)
		count.last = &lastCall{callID: call.CallID, tool: call.Tool, digest: digest, repeats: s.repeatsBefore(count, call) + 1}
	case limit.MaxRepeats != nil && count.loop.restartsAt(call):
		count.last = nil
	case count.isPerValue:
		count.last = &lastCall{callID: call.CallID}
	}
}

// restartsAtPrompts reports whether a limit counts something that starts again at each human prompt.
func restartsAtPrompts(limit *policy.Counter) bool {
	return limit.MaxLoopDepth != nil || limit.MaxRepeats != nil
}

package authorization

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// toolToLog returns the call's tool if its arguments are to be logged, and otherwise nil. They are logged if the tool's
// logging mode keeps arguments, unless an earlier judgement has logged them with the given digest.
func (e *evaluation) toolToLog(loggedDigest string) *policy.ToolRules {
	tool := e.Policy.RulesFor(e.call.Tool)
	if tool == nil || (tool.Unlisted && !e.Policy.ObservesCaller(e.call, e.now)) {
		return nil
	}
	if !tool.Logging.KeepsArguments() || e.call.Metering.HidesArguments() || loggedDigest == digestOf(e.call, e.edit) {
		return nil
	}
	return tool
}

// logged returns what the tool's logging mode keeps of the call's arguments: a redacted copy, all of them, or both.
// Logged arguments go to the payload store, and never to the log itself.
func (e *evaluation) logged(tool *policy.ToolRules) payloads.Logged {
	kept := payloads.Logged{Restricted: tool.DataClassification.Restricted(), WholeForAuditors: tool.Logging == policy.LogRetained}
	redacts := tool.Logging == policy.LogRedacted || tool.Logging == policy.LogSampled
	if redacts {
		kept.Redacted = preview.Redact(tool.Tool, e.request.Arguments, e.digest)
	}
	if !redacts || (tool.Logging == policy.LogSampled && isSampled(e.call.CallID, tool.SampleRate)) {
		kept.Whole = preview.Members(e.request.Arguments)
	}
	return kept
}

// isSampled reports whether a call is in the sample. It hashes the call id, which Remit assigns, so that an agent
// cannot keep a call out of the sample.
func isSampled(callID string, rate float64) bool {
	sum := sha256.Sum256([]byte(callID))
	return float64(binary.BigEndian.Uint32(sum[:])) < rate*(1<<32)
}

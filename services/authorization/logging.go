package authorization

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// logged is what a tool's logging mode keeps of the call's arguments, for a mode that keeps any.
func (h *hearing) logged(tool *policy.ToolRules) payloads.Logged {
	kept := payloads.Logged{Restricted: tool.DataClassification.Restricted(), WholeForAuditors: tool.Logging == policy.LogRetained}
	redacts := tool.Logging == policy.LogRedacted || tool.Logging == policy.LogSampled
	if redacts {
		kept.Redacted = preview.Redact(tool.Tool, h.request.Arguments, h.digest)
	}
	if !redacts || (tool.Logging == policy.LogSampled && isSampled(h.call.CallID, tool.SampleRate)) {
		kept.Whole = preview.Members(h.request.Arguments)
	}
	return kept
}

// isSampled goes by Remit's own id for the call, which the agent cannot choose.
func isSampled(callID string, rate float64) bool {
	sum := sha256.Sum256([]byte(callID))
	return float64(binary.BigEndian.Uint32(sum[:])) < rate*(1<<32)
}

package ledger

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// loop counts how often a run has gone from a model to a tool and back to a model, since the last human prompt.
type loop struct {
	depth int64
	// askedModel is set by the first chat call. usedTool is set if a tool has been called since the last chat call.
	askedModel, usedTool bool
	// promptID is the last prompt id that a call has named.
	promptID string
}

// restartsAt reports whether a call serves a new human prompt.
func (l loop) restartsAt(call *events.Call) bool {
	return call.PromptID != "" && call.PromptID != l.promptID
}

// after returns the loop as it is once the call has been counted.
func (l loop) after(call *events.Call) loop {
	switch {
	case call.Metering.Uses > 0: // a hosted tool runs inside one model call
	case call.Operation == api.OperationChat && l.restartsAt(call):
		return loop{askedModel: true, promptID: call.PromptID}
	case call.Tool != "":
		l.usedTool = l.askedModel
	case call.Operation == api.OperationChat && l.usedTool:
		l.depth++
		l.usedTool = false
	case call.Operation == api.OperationChat:
		l.askedModel = true
	}
	return l
}

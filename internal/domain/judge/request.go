package judge

import (
	"reflect"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkRequest checks that the arguments can be sent as the tool's request says, so that nobody is asked to approve a
// call that cannot be made.
func (e *evaluation) checkRequest() *Denial {
	tool := e.tool
	if tool == nil || tool.Request == nil || e.skipArguments || e.argumentsUnknown {
		return nil
	}
	if before := e.passedTool(); before != nil && sameRequest(before, tool) {
		return nil
	}
	if e.lacksArguments() {
		return needsArguments
	}
	if _, err := apirequest.Build(tool.Request, e.arguments); err != nil {
		return denyf(api.ReasonInvalidArguments, "The arguments cannot be sent to %s: %v.", tool.ToolID, err)
	}
	return nil
}

// checkObservedRequest is checkRequest for an observed call that the gateway is to make, which observing cannot let
// through. Outside observing, the call has already passed that check.
func (e *evaluation) checkObservedRequest() *Denial {
	if !e.observing || e.recorded != nil {
		return nil
	}
	return e.checkRequest()
}

func sameRequest(a, b *policy.ToolRules) bool { return reflect.DeepEqual(a.Request, b.Request) }

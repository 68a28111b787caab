package openaichat

import (
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// ReadEvent meters one chunk, which is an event that has choices or has no type. Some servers report usage in every
// chunk, so usage is final only in a chunk that has no choices or that comes once a choice has finished.
func (Protocol) ReadEvent(meter *modelapi.Meter, eventType string, chunk *jsondoc.Node) modelapi.EventKind {
	if eventType != "" && chunk.Get("choices") == nil {
		return modelapi.EventUnknown
	}
	hasUsage := meter.ReadResponse(chunk)
	choices := chunk.Get("choices").Items()
	for _, choice := range choices {
		if choice.Get("finish_reason").IsSet() {
			meter.FinishOutput()
		}
		if hasOutput(choice.Get("delta")) {
			meter.CountOutput(len(chunk.Raw()))
			meter.SetUsageFinal(false) // Any earlier usage does not include this output.
		}
	}
	if hasUsage && (meter.OutputFinished() || len(choices) == 0) {
		meter.SetUsageFinal(true)
	}
	switch {
	case meter.Failure != "":
		return modelapi.EventLast
	case hasUsage && len(choices) == 0 && addsUsageOption(meter.Plan()):
		return modelapi.EventHidden // A client that did not ask for usage may not expect a chunk without choices.
	default:
		return modelapi.EventMetered
	}
}

// hasOutput reports whether a delta carries anything but a role. The first delta of a stream does not.
func hasOutput(delta *jsondoc.Node) bool {
	for _, member := range delta.Members() {
		if member.Name() != "role" && member.IsSet() && len(member.Raw()) > len(`""`) {
			return true
		}
	}
	return false
}

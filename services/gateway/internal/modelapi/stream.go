package modelapi

import (
	"cmp"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// MaxEventBytes limits one event of a stream. It is what the official SDKs allow.
const MaxEventBytes = 32 << 20

// EventKind is a protocol's classification of one event of a stream.
type EventKind int

const (
	// EventUnknown is an event that the protocol does not define.
	EventUnknown EventKind = iota
	// EventMetered is an event about which the protocol has told the meter all that matters.
	EventMetered
	// EventOutput is an event that carries model output. The meter counts its size, in case the usage never comes.
	EventOutput
	// EventHidden is an event that only Remit asked for. The client does not receive it.
	EventHidden
	// EventLast is the event that closes the stream.
	EventLast
)

// ReadEvent meters the data of one server-sent event. It reports whether to forward the event to the client, and whether
// the event closes the stream.
func (m *Meter) ReadEvent(data []byte) (forward, last bool) {
	kind := m.readEvent(data)
	if kind == EventOutput {
		m.CountOutput(len(data))
	}
	return kind != EventHidden, kind == EventLast
}

// readEvent takes an event that it cannot parse or does not know for output, so that an estimate errs on the high side.
func (m *Meter) readEvent(data []byte) EventKind {
	if len(data) == 0 { // The event is a comment.
		return EventMetered
	}
	if string(data) == "[DONE]" {
		m.usageFinal = m.usageFinal || m.plan.EndsWithDone
		return EventLast
	}
	event, err := jsondoc.Parse(data)
	if err != nil {
		return EventOutput
	}
	eventType := event.Get("type").Text()
	if kind := m.plan.Protocol.ReadEvent(m, eventType, event); kind != EventUnknown {
		return kind
	}
	for _, protocol := range m.protocols {
		if kind := protocol.ReadEvent(m, eventType, event); kind != EventUnknown {
			return kind
		}
	}
	switch eventType {
	case "ping", "keepalive":
		return EventMetered
	case "error":
		m.ReadError(event)
		return EventLast
	default:
		m.ReadStreamedItem(event.Get("content_block")) // A new type of event could still show that a hosted tool ran.
		return EventOutput
	}
}

// HasEnded reports whether a stream has delivered all of its output, even if its closing event is missing.
func (m *Meter) HasEnded() bool { return m.usageFinal || m.outputFinished }

// The methods below, together with ReadResponse, are for implementations of Protocol.ReadEvent.

// Plan returns the plan of the call that is being metered.
func (m *Meter) Plan() *Plan { return m.plan }

// CountOutput records the size in bytes of a part of the response that carries output.
func (m *Meter) CountOutput(bytes int) { m.outputBytes += int64(bytes) }

// FinishOutput records that the model has stopped generating. Its usage may still follow.
func (m *Meter) FinishOutput() { m.outputFinished = true }

// OutputFinished reports whether FinishOutput has been called.
func (m *Meter) OutputFinished() bool { return m.outputFinished }

// SetUsageFinal records whether the usage read so far is that of the whole call. Only final usage gives an exact bill.
func (m *Meter) SetUsageFinal(final bool) { m.usageFinal = final }

// ReadStreamedItem meters one content block or output item that has an event of its own.
func (m *Meter) ReadStreamedItem(item *jsondoc.Node) { m.readItem(item, &m.hosted.inEvents) }

// ForgetToolCounts discards the counts of hosted tools' runs that the provider has reported so far.
func (m *Meter) ForgetToolCounts() { m.hosted.reported = nil }

// ReadError records the failure that an error event describes.
func (m *Meter) ReadError(event *jsondoc.Node) {
	m.Failure = cmp.Or(errorMessage(event.Get("error")), event.Get("message").Text(), unnamedFailure)
}

// Fail records that the provider has failed. It keeps the provider's own message, if one has been read.
func (m *Meter) Fail() { m.Failure = cmp.Or(m.Failure, unnamedFailure) }

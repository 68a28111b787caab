package modelapi

import "github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"

// Protocol is one wire format for calling a model, such as Anthropic Messages or OpenAI Chat Completions.
//
// An implementation has no state, does no I/O, and reads bodies only through the nodes that it is given, so that each
// is parsed once. It embeds Defaults for the methods that it does not need.
type Protocol interface {
	Provider

	// Endpoints returns the protocol's operations. The gateway serves a route for each. The caller must not change them.
	Endpoints() []*Endpoint

	// OutputCapField returns the field in which Remit adds an output cap to a request that has none. It is one of the
	// endpoint's OutputCaps, and is asked only of an endpoint that has some.
	OutputCapField(plan *Plan, dialect Dialect) string

	// Edits returns the changes that the forwarded body needs, apart from those to the model's name and to the caps.
	Edits(plan *Plan, dialect Dialect) []jsondoc.Edit

	// Adapt is given a provider's error. If the error rejects something that Remit added to the request, Adapt returns
	// another dialect to try, and otherwise the one that was tried. It may set flags but never clear them, so that the
	// retries end.
	Adapt(plan *Plan, tried Dialect, status int, body []byte) Dialect

	// ReadEvent tells the meter what one event of a stream says, and classifies the event. eventType is the event's
	// "type" member, or "". For an event that is not of this protocol, it returns EventUnknown and changes nothing.
	ReadEvent(meter *Meter, eventType string, event *jsondoc.Node) EventKind
}

// Dialect is a set of flags for the ways in which one server departs from a protocol. Each protocol defines its own
// flags. The zero Dialect is tried first.
type Dialect uint8

// Defaults implements the optional methods of a Protocol, for one that has no dialects and no streams.
type Defaults struct{}

// OutputCapField returns the endpoint's first output cap.
func (Defaults) OutputCapField(plan *Plan, _ Dialect) string { return plan.OutputCaps[0] }

// Edits returns none.
func (Defaults) Edits(*Plan, Dialect) []jsondoc.Edit { return nil }

// Adapt finds no other dialect.
func (Defaults) Adapt(_ *Plan, tried Dialect, _ int, _ []byte) Dialect { return tried }

// ReadEvent knows no event.
func (Defaults) ReadEvent(*Meter, string, *jsondoc.Node) EventKind { return EventUnknown }

// Package argvalues takes out of a call's arguments the values that the ledger's rules need, in the forms that the log
// may hold: keyed digests, and the numbers that limits add up.
//
// A rule declares a path with policy.ToolRules.NeedValue, and finds its value with events.Values.Find. Authorization
// only records a value or its fault. The rule decides what a fault means, and Advice words the message.
//
// Values are read from the JSON text, so that no number passes through a float. argvalues.go finds them, and spelling.go
// decides which are the same.
package argvalues

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Digest turns a hash into a digest under the key of the call's tenant.
type Digest func([sha256.Size]byte) string

// Read returns the needed values of arguments that arguments.Parse has accepted, or nil if none is needed.
func Read(needed []events.ValueName, raw []byte, digest Digest) events.Values {
	if len(needed) == 0 {
		return nil
	}
	top := membersOf(raw)
	values := make(events.Values, len(needed))
	for i, name := range needed {
		values[i] = read(name, top, digest)
	}
	return values
}

// Lacking returns the needed values of a call whose arguments are not available, each with the given fault.
func Lacking(needed []events.ValueName, fault events.ValueFault) (values events.Values) {
	for _, name := range needed {
		values = append(values, events.Value{ValueName: name, Fault: fault})
	}
	return values
}

// Lowered returns values as they would be with the named arguments lowered to their ceilings, for a caller that lacks
// the arguments. The digest of such an argument is then unknown.
func Lowered(values events.Values, ceilings map[string]int64) events.Values {
	lowered := slices.Clone(values)
	for i, value := range values {
		switch ceiling, isLowered := ceilings[value.Path]; {
		case !isLowered:
		case value.As != events.AsNumber:
			lowered[i] = events.Value{ValueName: value.ValueName, Fault: events.ValueUnknown}
		case ceiling <= int64(value.Number/api.Unit):
			lowered[i].Number = api.Quantity(ceiling) * api.Unit
		}
	}
	return lowered
}

// Advice tells a model what to send in place of a value that has a fault. It never quotes the value.
func Advice(value events.Value) string {
	switch value.Fault {
	case events.ValueMiscased:
		return "Spell the argument " + value.Path + " in exactly that letter case."
	case events.ValueComposite:
		return "Send " + value.Path + " as one string or number, and not as a list or an object."
	case events.ValueNotNumber:
		return "Send " + value.Path + " as a JSON number, without quotes."
	case events.ValueNegative:
		return "Send " + value.Path + " as a number that is not negative."
	case events.ValueInexact:
		return "Send " + value.Path + " with at most 6 decimal places."
	case events.ValueTooLarge:
		return "Send " + value.Path + " as a number up to " + api.MaxQuantity.String() + "."
	case events.ValueHidden:
		return "The model's provider runs this tool, so Remit cannot see " + value.Path + "."
	case events.ValueLost:
		return "The key to its record has been lost. Make the call again, with a new intent_id."
	default:
		return "Send the argument " + value.Path + "."
	}
}

func read(name events.ValueName, top members, digest Digest) events.Value {
	value := events.Value{ValueName: name}
	found, fault := top.follow(name.Path)
	switch {
	case fault != "":
		value.Fault = fault
	case name.As == events.AsNumber:
		value.Number, value.Fault = quantityOf(found)
	case name.As == events.AsExact:
		value.Digest = digest(hashOf(name.As, exactSpelling(found)))
	case found.Kind() == '[' || found.Kind() == '{':
		value.Fault = events.ValueComposite
	default:
		value.Digest = digest(hashOf(name.As, foldedSpelling(found)))
	}
	return value
}

// hashOf starts with the form, which no JSON text starts with. So a value's digest never equals a digest of the other
// form, of whole arguments, or of a redacted argument, which more people may read.
func hashOf(form events.ValueForm, spelling string) [sha256.Size]byte {
	const usualBytes = 128 // this many stay on the stack
	text := append(make([]byte, 0, usualBytes), form...)
	text = append(text, 0)
	return sha256.Sum256(append(text, spelling...))
}

func quantityOf(found jsontext.Value) (api.Quantity, events.ValueFault) {
	if found.Kind() != '0' {
		return 0, events.ValueNotNumber
	}
	switch quantity, err := api.ParseQuantity(string(found)); {
	case err == nil:
		return quantity, ""
	case errors.Is(err, api.ErrAmountNegative):
		return 0, events.ValueNegative
	case errors.Is(err, api.ErrQuantityPrecision):
		return 0, events.ValueInexact
	default:
		return 0, events.ValueTooLarge
	}
}

// member is a member of a JSON object, with its value unparsed.
type member struct {
	name  string
	value jsontext.Value
}

type members []member

// decoders are reused, because every call of a tool with such rules needs one.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// membersOf returns the members of an object, whose values point into raw. Any other value has none.
func membersOf(raw []byte) members {
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true)) // arguments.Parse has checked the names
	if start, err := decoder.ReadToken(); err != nil || start.Kind() != '{' {
		return nil
	}
	const usualMembers = 8
	object := make(members, 0, usualMembers)
	for decoder.PeekKind() == '"' {
		token, nameErr := decoder.ReadToken()
		name := token.String()
		value, err := decoder.ReadValue()
		if nameErr != nil || err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		object = append(object, member{name, raw[end-len(value) : end]})
	}
	return object
}

// follow returns the value at a path, or the reason that there is none.
func (m members) follow(path string) (jsontext.Value, events.ValueFault) {
	name, rest, isNested := strings.Cut(path, ".")
	switch at := slices.IndexFunc(m, func(other member) bool { return other.name == name }); {
	case at < 0 && slices.ContainsFunc(m, func(other member) bool { return strings.EqualFold(other.name, name) }):
		return nil, events.ValueMiscased
	case at < 0 || m[at].value.Kind() == 'n':
		return nil, events.ValueMissing
	case isNested:
		return membersOf(m[at].value).follow(rest)
	default:
		return m[at].value, ""
	}
}

package events

import "github.com/remit-gateway/remit/api"

// ValueForm is the form in which a rule needs an argument.
type ValueForm string

// The forms of a value. In both kinds of digest, a value's path, tool, spacing and number spelling make no difference.
const (
	// AsExact is a digest for a rule that allows a call when two values are the same. Strings must be identical, except
	// that an integer equals the string of its plain digits: 17 is "17", and is not "017".
	AsExact ValueForm = "exact"
	// AsFolded is a digest for a rule that restricts a call when two values are the same. It ignores the differences that
	// a tool might ignore: letter case, surrounding space, and how a number is spelled in a string.
	AsFolded ValueForm = "folded"
	// AsNumber is the number itself, for a limit that adds it up.
	AsNumber ValueForm = "number"
)

// ValueFault says why an argument is not available in the form that a rule needs.
type ValueFault string

// The faults of a value.
const (
	// ValueMissing means that the argument is left out or null.
	ValueMissing ValueFault = "missing"
	// ValueMiscased means that a name on the path is spelled in another letter case.
	ValueMiscased ValueFault = "miscased"
	// ValueComposite means that a folded digest is needed, and the argument is a list or an object.
	ValueComposite ValueFault = "composite"
	// ValueNotNumber, ValueNegative, ValueInexact and ValueTooLarge mean that the argument cannot be added up.
	ValueNotNumber ValueFault = "not_a_number"
	ValueNegative  ValueFault = "negative"
	ValueInexact   ValueFault = "inexact"
	ValueTooLarge  ValueFault = "too_large"
	// ValueHidden means that a model provider runs the call, so that Remit never sees its arguments.
	ValueHidden ValueFault = "hidden"
	// ValueUnknown means that an explanation or a replay lacks the arguments. It is never in the log.
	ValueUnknown ValueFault = "unknown"
	// ValueLost means that the key of the digest has been lost. It is never in the log.
	ValueLost ValueFault = "lost"
)

// ValueName names an argument, and the form in which a rule needs it.
type ValueName struct {
	// Path is the argument's name, or names joined by dots, such as order.id.
	Path string    `json:"path"`
	As   ValueForm `json:"as"`
}

// Value is what the log holds of an argument that a rule needs.
type Value struct {
	ValueName
	// Digest is keyed like a call's arguments_digest. It is left out of a number, and if there is a fault.
	Digest string `json:"digest,omitempty"`
	// Number is set for an argument that a limit adds up.
	Number api.Quantity `json:"number,omitzero"`
	// Fault is set if the argument is not available in this form.
	Fault ValueFault `json:"fault,omitempty"`
}

// Same reports whether two values have digests, and those are equal. A value with a fault is the same as no other.
func (v Value) Same(other Value) bool { return v.Digest != "" && v.Digest == other.Digest }

// Values lists the arguments that the policy's rules need of one call.
type Values []Value

// Find returns an argument in one form. If that was not recorded, the value has the fault [ValueMissing].
func (all Values) Find(path string, form ValueForm) Value {
	name := ValueName{path, form}
	for _, value := range all {
		if value.ValueName == name {
			return value
		}
	}
	return Value{ValueName: name, Fault: ValueMissing}
}

// AnyUnknown reports whether a value has the fault [ValueUnknown].
func (all Values) AnyUnknown() bool {
	for _, value := range all {
		if value.Fault == ValueUnknown {
			return true
		}
	}
	return false
}

package replay

import (
	"crypto/sha256"
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
)

// findValues gives a call the values that the proposed policy needs of it. They come from the log if the real policy
// needed them too, and otherwise from the logged arguments. A call is unknown if a limit needs one that neither has.
func (r *replay) findValues(c *openCall) {
	recorded := c.Values
	needed := r.proposed.ValuesNeeded(&c.Call)
	if c.denial != nil || len(needed) == 0 {
		c.Values = nil
		c.lowerValues()
		return
	}

	c.Values = argvalues.Lacking(needed, events.ValueUnknown)
	for i, name := range needed {
		if at := slices.IndexFunc(recorded, func(value events.Value) bool { return value.ValueName == name }); at >= 0 {
			c.Values[i] = recorded[at]
		}
	}
	if c.Values.AnyUnknown() {
		r.readValues(c, needed)
	}
	c.unknown = c.unknown || slices.ContainsFunc(c.Values, isUnknownToALimit)
	if c.reductionUnchecked || !slices.Equal(needed, r.actual.ValuesNeeded(&c.Call)) {
		c.lowerValues()
	}
}

// isUnknownToALimit reports whether a value is unknown, and is of a form that limits use. The rules that compare exact
// values say for themselves whether an unknown one matters; see Request.IsUnknown.
func isUnknownToALimit(value events.Value) bool {
	return value.Fault == events.ValueUnknown && value.As != events.AsExact
}

// readValues takes a call's values from its logged arguments, if those are available.
func (r *replay) readValues(c *openCall, needed []events.ValueName) {
	if c.Metering.HidesArguments() {
		c.Values = argvalues.Lacking(needed, events.ValueHidden)
	} else if raw := r.argumentsOf(c.CallID, c.loggedRef); raw != nil {
		c.Values = argvalues.Read(needed, raw, func(hash [sha256.Size]byte) string { return r.digest(c.Tenant, hash) })
	}
}

// lowerValues works out the values of a call's lowered arguments, if it has any.
func (c *openCall) lowerValues() {
	if c.Reduction != nil {
		c.Reduction = new(*c.Reduction)
		c.Reduction.Values = argvalues.Lowered(c.Values, c.Reduction.Ceilings)
	}
}

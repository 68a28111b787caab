package policy

import (
	"strings"

	"github.com/remit-gateway/remit/events"
)

// ArgumentPrefix starts the name of an argument in a limit's sum or per.
const ArgumentPrefix = "arguments."

// Argument returns the path of the argument that a dimension such as arguments.order_id names. For any other dimension it
// returns false.
func (d Dimension) Argument() (path string, ok bool) {
	return strings.CutPrefix(string(d), ArgumentPrefix)
}

// SumPath returns the path of the argument that the limit adds up, or "".
func (l *Limit) SumPath() string { return strings.TrimPrefix(l.Sum, ArgumentPrefix) }

// resolveArguments sets what a counter needs of a call's arguments.
func (c *Counter) resolveArguments() {
	for _, per := range c.Dimensions {
		if path, ok := per.Argument(); ok {
			c.PerArguments = append(c.PerArguments, path)
			c.Values = append(c.Values, events.ValueName{Path: path, As: events.AsFolded})
		}
	}
	if c.Sum != "" {
		c.Values = append(c.Values, events.ValueName{Path: c.SumPath(), As: events.AsNumber})
	}
}

// ArgumentLimitOf returns the first limit that covers a tool and needs its arguments, or nil.
func (p *Policy) ArgumentLimitOf(toolID string) *Counter {
	for _, counter := range p.argumentLimits {
		if counter.CountsTool(toolID) {
			return counter
		}
	}
	return nil
}

// withValuesOfLimits adds the arguments that a tool call's limits need.
func (p *Policy) withValuesOfLimits(needed []events.ValueName, call *events.Call) []events.ValueName {
	for _, counter := range p.argumentLimits {
		if !counter.counts(call) {
			continue
		}
		for _, name := range counter.Values {
			needed = withValue(needed, name)
		}
	}
	return needed
}

// Package money parses, adds and formats amounts exactly, and never uses a float. It has two kinds of amount. The costs
// of model and tool calls are [USD], in billionths of a dollar. Purchases are plain integers in the minor unit of their
// currency, such as cents, and use the functions in minor.go.
package money

import "github.com/remit-gateway/remit/api"

// USD is an amount of US dollars, in billionths. Package api defines it and its arithmetic, because other programs use them.
type USD = api.USD

// Factor is an exact multiplier for [api.USD.By], such as 1.1. It is parsed and stored as a USD is, in billionths.
type Factor = USD

const (
	// Dollar is one US dollar.
	Dollar = api.Dollar
	// MaxPerCall limits one price or one reported cost.
	//remit:limit Calls | dollars | The price or cost of one call
	MaxPerCall = 1_000_000 * Dollar
	// MaxPerLimit limits the size of a budget.
	//remit:limit Policies | dollars | The amount of a limit
	MaxPerLimit = 1_000_000_000 * Dollar
)

package api

import "github.com/remit-gateway/remit/internal/domain/money"

// USD is an exact amount of US dollars with up to nine decimal places. JSON carries it as a string.
type USD = money.USD

// Dollar is one US dollar: five cents are 5 * Dollar / 100.
const Dollar = money.Dollar

// ParseUSD reads a decimal such as "0.05".
func ParseUSD(text string) (USD, error) { return money.Parse(text) }

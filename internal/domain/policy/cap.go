package policy

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
)

// CapSuffix follows a key's id in the name of its cap. No limit of a policy, and no counter of a tool, ends in it.
const CapSuffix = ":max_cost_usd"

// NewCap returns the counter of a delegated key's max_cost_usd. It has no window and no dimensions, so it is one count
// for the key's whole life.
func NewCap(keyID string, maxCost api.USD) *Counter {
	limit := &Limit{Name: keyID + CapSuffix, MaxCostUSD: &maxCost}
	return &Counter{Limit: limit, ID: strings.Join([]string{limit.Name, limit.Window.String(), "UTC"}, "\x00"), Zone: time.UTC}
}

// CappedKey returns the id of the key whose cap has this name. For the name of any other limit, isCap is false.
func CappedKey(limitName string) (keyID string, isCap bool) {
	return strings.CutSuffix(limitName, CapSuffix)
}

package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// CompareBill asks audit where a provider's bill differs from what Remit metered. It records nothing.
var CompareBill = define[Bill, api.BillComparison](events.Audit, "compare_bill", Slow)

// Bill is a provider's cost export, added up by day and item.
type Bill struct {
	// Tenant limits a key that has no tenant to one tenant's calls. It may be empty.
	Tenant   string          `json:"tenant"`
	Provider policy.ModelAPI `json:"provider"`
	// Days lists the days in UTC that the export covers, with a cost or without, in order and in the form 2006-01-02.
	Days       []string   `json:"days"`
	Lines      []BillLine `json:"lines"`
	CreditsUSD api.USD    `json:"credits_usd"`
}

// BillLine is one day's cost of one item.
type BillLine struct {
	Day string `json:"day"`
	// Item is the model or the line item as the export names it, or "" if it names none.
	Item    string  `json:"item"`
	CostUSD api.USD `json:"cost_usd"`
	// RoundingUSD is how far CostUSD can be from the true cost because the export's rows are rounded.
	RoundingUSD api.USD `json:"rounding_usd"`
}

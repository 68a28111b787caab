package api

// BillComparison sets a model provider's cost export against what Remit metered for the calls to that provider.
type BillComparison struct {
	// Provider is openai or anthropic.
	Provider string `json:"provider"`
	// Tenant is set if only one tenant's calls were counted.
	Tenant string `json:"tenant,omitempty"`
	// FirstDay and LastDay are the days in UTC that the export covers, in the form 2006-01-02.
	FirstDay string `json:"first_day"`
	LastDay  string `json:"last_day"`

	BilledUSD  USD `json:"billed_usd"`
	MeteredUSD USD `json:"metered_usd"`
	// BilledMoreUSD and BilledLessUSD add up the differences of the rows with those findings.
	BilledMoreUSD USD `json:"billed_more_usd"`
	BilledLessUSD USD `json:"billed_less_usd"`
	// CreditsUSD adds up the export's negative amounts. They are not use, so they are in no other figure.
	CreditsUSD USD `json:"credits_usd"`

	// Rows is ordered by day and model.
	Rows     []BillRow `json:"rows"`
	Warnings []string  `json:"warnings,omitempty"`
}

// BillRow compares one day's cost of one model.
type BillRow struct {
	Day string `json:"day"`
	// Model is a model without the date of its snapshot, or another item of the bill, such as web_search. It is empty if
	// the export gives only a total for each day.
	Model      string `json:"model"`
	BilledUSD  USD    `json:"billed_usd"`
	MeteredUSD USD    `json:"metered_usd"`
	// DifferenceUSD is the larger amount minus the smaller.
	DifferenceUSD USD `json:"difference_usd"`
	// RoundingUSD is the largest difference that rounding alone could cause.
	RoundingUSD USD `json:"rounding_usd"`
	// EstimatedUSD is the part of MeteredUSD that is from calls whose usage Remit did not learn.
	EstimatedUSD USD         `json:"estimated_usd"`
	Calls        int64       `json:"calls"`
	Finding      BillFinding `json:"finding"`
}

// BillFinding says how a billed amount relates to the metered one.
type BillFinding string

// The findings.
const (
	BillEqual BillFinding = "equal"
	// BillRounding is a difference that rounding can explain.
	BillRounding BillFinding = "rounding"
	// BillMidnight is a difference that calls which ran across midnight can explain.
	BillMidnight BillFinding = "midnight"
	// BilledMore means use that went around Remit, or prices in the policy that are too low.
	BilledMore BillFinding = "billed_more"
	// BilledLess means a discount, an estimate that was too high, or calls that another account paid for.
	BilledLess BillFinding = "billed_less"
)

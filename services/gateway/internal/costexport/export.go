// Package costexport turns OpenAI's and Anthropic's cost exports into bills by day and item. Amounts are read as decimals,
// never as floats, and nothing else of a row is kept: exports also name people and API keys.
//
//   - export.go adds up the rows of one file, and bills.go joins the files of an import.
//   - json.go reads the answers of the providers' cost APIs. Package statement reads their CSV files.
package costexport

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxLines limits the pairs of a day and a model or line item in one provider's bill.
	//remit:limit Reconciliation | count | Days times line items in a provider's bill
	maxLines = 50_000
	// maxDays limits the days from the first to the last of a bill.
	//remit:limit Reconciliation | count | Days that a provider's bill spans
	maxDays = 800
	// maxItem limits the characters that are kept of an item's name.
	maxItem = 100

	day = 24 * time.Hour
	// usdPlaces is the number of decimal places of an api.USD, and centPlaces that of a cent.
	usdPlaces, centPlaces = 9, 2
)

var (
	errTooManyLines = fmt.Errorf("the bill has more than %d pairs of a day and a line item; export a shorter period", maxLines)
	errTooManyDays  = fmt.Errorf("the bill spans more than %d days; export a shorter period", maxDays)
)

// Export is the content of one file, or of one page of a cost API.
type Export struct {
	Provider policy.ModelAPI
	// IsExact is true if the provider does not round the rows.
	IsExact bool

	first, last time.Time
	days        map[time.Time]*dayCosts
	lines       int
	// places is the most decimal places that any amount was written with, in dollars.
	places int
}

// dayCosts is what an export has for one day.
type dayCosts struct {
	items   map[string]itemCost
	credits api.USD
	// rounding is how far each row can be from the true cost. It is set once the whole export has been read.
	rounding api.USD
}

type itemCost struct {
	cost api.USD
	rows int64
}

// Row is one amount of an export.
type Row struct {
	// Start and End are the period that it is for. End may be zero.
	Start, End time.Time
	// Item is the model or the line item, or "".
	Item string
	// Amount is a decimal with a point, or "" in a row that has only its period, to show a day without costs.
	Amount   string
	InCents  bool
	Currency string
}

// Add counts a row. It returns an error unless the row is in US dollars, and for one day in UTC or a part of one.
func (e *Export) Add(row Row) error {
	date := row.Start.UTC().Truncate(day)
	if row.End.After(date.Add(day)) {
		return fmt.Errorf("the cost from %s to %s is not for one day in UTC; export it by day, in UTC",
			row.Start.UTC().Format(time.RFC3339), row.End.UTC().Format(time.RFC3339))
	}
	if date.Year() < 2000 || date.Year() > 2200 {
		return errors.New("the day is not in the years 2000 to 2200")
	}
	costs, err := e.cover(date)
	if err != nil || row == (Row{Start: row.Start, End: row.End}) {
		return err
	}
	if row.Amount == "" {
		return errors.New("the amount is missing")
	}
	if row.Currency != "" && !strings.EqualFold(row.Currency, "USD") {
		return fmt.Errorf("the cost is in %.10q, and Remit meters calls in US dollars", row.Currency)
	}
	amount, places, err := parseAmount(row.Amount, row.InCents)
	if err != nil {
		return fmt.Errorf("the amount %.40q %w", row.Amount, err)
	}
	e.places = max(e.places, places)
	if amount < 0 {
		costs.credits = costs.credits.Add(-amount)
		return nil
	}

	name := fmt.Sprintf("%.*s", maxItem, strings.ToValidUTF8(strings.TrimSpace(row.Item), "?"))
	if name == "token" || name == "tokens" { // Anthropic's type of cost, in a row that names no model
		name = ""
	}
	item, known := costs.items[name]
	costs.items[name] = itemCost{cost: item.cost.Add(amount), rows: item.rows + 1}
	if !known {
		e.lines++
	}
	if e.lines > maxLines {
		return errTooManyLines
	}
	return nil
}

// IsEmpty reports whether the export has no row at all.
func (e *Export) IsEmpty() bool { return e.days == nil }

// cover extends the export's period to a day, and returns that day's costs.
func (e *Export) cover(date time.Time) (*dayCosts, error) {
	if e.days == nil {
		e.days = map[time.Time]*dayCosts{}
		e.first, e.last = date, date
	}
	if date.Before(e.first) {
		e.first = date
	}
	if date.After(e.last) {
		e.last = date
	}
	if e.last.Sub(e.first) >= maxDays*day {
		return nil, errTooManyDays
	}
	if e.days[date] == nil {
		e.days[date] = &dayCosts{items: map[string]itemCost{}}
	}
	return e.days[date], nil
}

// rounding returns how far a row can be from the true cost: half a unit of the last place that the export has. Trailing
// zeros may have been dropped, so that is the last place of its longest amount, and at most half a cent.
func (e *Export) rounding() api.USD {
	if e.IsExact || e.places >= usdPlaces {
		return 1
	}
	half := api.Dollar / 2
	for range max(e.places, centPlaces) {
		half /= 10
	}
	return half
}

// decimal captures an amount's fraction and exponent. OpenAI writes zero as 0E-6176.
var decimal = regexp.MustCompile(`^[-+]?\d{1,20}(?:\.(\d{0,60}))?(?:[eE]([-+]?\d{1,4}))?$`)

// parseAmount rounds a decimal to the nearest billionth of a dollar, and returns the places that it has in dollars.
func parseAmount(text string, inCents bool) (amount api.USD, places int, err error) {
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return 0, 0, errors.New("is no decimal number")
	}
	value, _ := new(big.Rat).SetString(text)
	if value.Sign() == 0 && parts[2] != "" {
		return 0, 0, nil
	}
	exponent, _ := strconv.Atoi(parts[2])
	places = len(parts[1]) - exponent
	if inCents {
		value.Quo(value, big.NewRat(100, 1))
		places += centPlaces
	}
	amount, err = api.ParseUSD(new(big.Rat).Abs(value).FloatString(usdPlaces))
	return amount * api.USD(value.Sign()), places, err
}

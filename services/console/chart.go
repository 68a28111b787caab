package console

import (
	"fmt"
	"math"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// barPitch is the width that each bar takes in a chart's SVG. The template draws the bar 8 wide, in the middle of it.
const barPitch = 10

// chart is a chart of stacked bars with two series, laid out in an SVG box that is 100 high.
type chart struct {
	Title string
	// Class is the CSS class that picks the colours.
	Class string
	// Lower and Upper name the two series.
	Lower, Upper string

	Bars  []bar
	Width int
	// MaxLabel labels the top of the vertical axis. FirstLabel and LastLabel label the ends of the horizontal one.
	MaxLabel, FirstLabel, LastLabel string
}

type bar struct {
	Tooltip                  string
	X                        int
	LowerHeight, UpperHeight float64
}

// point is the data of one bar.
type point struct {
	label        string
	lower, upper int64
}

// plot lays out one bar for each point, scaled so that the tallest fills the chart. There must be at least one point.
func (c *chart) plot(points []point, format func(int64) string) {
	var tallest int64
	for _, p := range points {
		tallest = max(tallest, money.Sum(p.lower, p.upper))
	}
	c.Width = barPitch * len(points)
	c.MaxLabel = format(tallest)
	c.FirstLabel = points[0].label
	c.LastLabel = points[len(points)-1].label
	for i, p := range points {
		c.Bars = append(c.Bars, bar{
			Tooltip:     fmt.Sprintf("%s: %s %s, %s %s", p.label, c.Lower, format(p.lower), c.Upper, format(p.upper)),
			X:           barPitch*i + 1,
			LowerHeight: percent(p.lower, tallest),
			UpperHeight: percent(p.upper, tallest),
		})
	}
}

// meter shows how much of a limit is used. Spent and Held are percentages of the limit.
type meter struct {
	Spent, Held float64
	Full        bool
}

// newMeter takes three amounts in the same unit: dollars, calls, or a currency's minor unit.
func newMeter(spent, held, limit any) meter {
	spentUnits, heldUnits, limitUnits := unitsOf(spent), unitsOf(held), unitsOf(limit)
	return meter{
		Spent: percent(spentUnits, limitUnits),
		Held:  percent(heldUnits, limitUnits),
		Full:  money.Sum(spentUnits, heldUnits) >= limitUnits,
	}
}

// unitsOf returns an amount from the API as a number of its smallest unit. An untyped nil is zero.
func unitsOf(amount any) int64 {
	switch amount := amount.(type) {
	case *api.USD:
		return int64(*amount)
	case *api.Quantity:
		return int64(*amount)
	case api.USD:
		return int64(amount)
	case *int64:
		return *amount
	case int64:
		return amount
	default:
		return 0
	}
}

// percent returns part as a percentage of total, rounded to two decimals and capped at 100. It is a float because it is
// only drawn. No amount of money is ever computed from it.
func percent(part, total int64) float64 {
	return min(100, math.Round(10_000*float64(part)/float64(max(total, 1)))/100)
}

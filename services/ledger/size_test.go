package ledger

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// The fixture's log panics on an event that is too large for a commit, which is how this test would fail.
func TestTheLedgersAnswerFitsInAnEventUnderTheLargestPolicy(t *testing.T) {
	for _, exceeded := range []int{maxLimitsToDetail, policyfile.MaxLimits - 1} {
		var limits []string
		for n := range policyfile.MaxLimits {
			name := fmt.Sprintf("%s%03d", strings.Repeat(`"`, ident.MaxLength-3), n) // JSON takes two bytes for each quote
			terms := "max_calls: 1e15, max_loop_depth: 1e15, max_cost_usd: 999999.999999"
			if n < exceeded {
				terms = "max_calls: 1e15, max_loop_depth: 1e15, max_cost_usd: 1, on_limit: read_only, " +
					"hard_max: {cost_usd: 10, calls: 1e15, loop_depth: 1e15}"
			}
			terms = strings.ReplaceAll(terms, "1e15", fmt.Sprint(policyfile.MaxCount))
			limits = append(limits, fmt.Sprintf("{name: '%s', per: [run], %s}", name, terms))
		}
		f := newFixture(t, strings.Join(limits, ","))
		f.expect(tool("metered"), "")
		if _, refusedBy := f.ask(tool("metered")); refusedBy == "" {
			t.Error("a call is let past hard_max")
		}
	}
}

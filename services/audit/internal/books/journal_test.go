package books

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

func journalOf(t *testing.T, accounting policy.Accounting, costs ...Cost) *Journal {
	journal := NewJournal("2028-02", accounting)
	for _, cost := range costs {
		testbed.Check(t, journal.Add(cost))
	}
	return journal
}

func TestAJournal(t *testing.T) {
	accounting := policy.Accounting{
		Accounts:    policy.Accounts{Models: "6100", Clearing: "1360"},
		CostCentres: []policy.CostCentreRule{{Tenant: "acme", Agent: "writer", CostCentre: "CC-7"}},
	}
	huge := new(big.Int).Mul(big.NewInt(math.MaxInt64), big.NewInt(10))
	journal := journalOf(t, accounting,
		Cost{Kind: api.CostModel, Tenant: "acme", Team: "care", Agent: "writer", Currency: "USD", Amount: big.NewInt(1_234_000_000)},
		Cost{Kind: api.CostTool, Tenant: "acme", Team: "=cmd", Currency: "USD", Amount: big.NewInt(5_000_000)},
		Cost{Kind: api.CostTool, Tenant: "acme", AdjustmentFor: "2027-12", Currency: "USD", Amount: big.NewInt(-2_000_000_000)},
		Cost{Kind: api.CostPurchase, Tenant: "acme", CostCentre: "lab, north", AccountCode: "4930", Currency: "KWD", Amount: big.NewInt(1500)},
		Cost{Kind: api.CostFee, Tenant: "acme", CostCentre: "lab, north", AccountCode: "4930", Currency: "KWD", Amount: big.NewInt(5)},
		Cost{Kind: api.CostExchange, Tenant: "acme", Agent: "writer", Currency: "KWD", Amount: big.NewInt(-20)},
		Cost{Kind: api.CostSuspense, Currency: "JPY", Amount: huge},
		Cost{Kind: api.CostModel, Tenant: "globex", Currency: "USD", Amount: big.NewInt(4_999_999)},
	)
	want := "\uFEFF" + `entry,date,tenant,account,cost_centre,description,currency,debit,credit,adjustment_for
2028-02/JPY,2028-02-29,,Suspense,,Payments without a spend token,JPY,92233720368547758070,,
2028-02/JPY,2028-02-29,,1360,,Payments,JPY,,92233720368547758070,
2028-02/acme/KWD,2028-02-29,acme,4930,"lab, north",Purchases,KWD,1.500,,
2028-02/acme/KWD,2028-02-29,acme,Payment fees,"lab, north",Payment fees,KWD,0.005,,
2028-02/acme/KWD,2028-02-29,acme,Exchange differences,CC-7,Exchange differences,KWD,,0.020,
2028-02/acme/KWD,2028-02-29,acme,1360,,Payments,KWD,,1.485,
2028-02/acme/USD,2028-02-29,acme,6100,CC-7,Model calls,USD,1.23,,
2028-02/acme/USD,2028-02-29,acme,Tool costs,'=cmd,Tool calls,USD,0.01,,
2028-02/acme/USD,2028-02-29,acme,Accrued usage,,Model and tool calls,USD,,1.24,
2028-02/acme/USD/2027-12,2028-02-29,acme,Tool costs,acme,Tool calls (adjustment for 2027-12),USD,,2.00,2027-12
2028-02/acme/USD/2027-12,2028-02-29,acme,Accrued usage,,Model and tool calls (adjustment for 2027-12),USD,2.00,,2027-12
`
	if got := string(journal.CSV()); got != strings.ReplaceAll(want, "\n", "\r\n") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	const totals = "[{suspense JPY 92233720368547758070 0} {purchase KWD 1.500 0.000} {fee KWD 0.005 0.000} " +
		"{exchange_difference KWD -0.020 0.000} {model USD 1.23 0.00} {tool USD -1.99 -2.00}]"
	if got := fmt.Sprint(journal.Totals()); got != totals {
		t.Errorf("the totals are %s", got)
	}
}

func TestManySmallLinesAddUpToTheirRoundedSum(t *testing.T) {
	var costs []Cost
	for team := range 1000 {
		costs = append(costs, Cost{Kind: api.CostModel, Team: fmt.Sprint(team), Currency: "USD", Amount: big.NewInt(4_000_000)})
	}
	if got := journalOf(t, policy.Accounting{}, costs...).Totals()[0].Amount; got != "4.00" {
		t.Errorf("a thousand times $0.004 is %s", got)
	}
}

func TestEveryEntryBalancesAndTheOrderOfCostsDoesNotMatter(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		costs := make([]Cost, 1+random.IntN(60))
		for i := range costs {
			costs[i] = Cost{
				Kind: kinds[random.IntN(len(kinds))], AdjustmentFor: Month(pick("", "2027-11")), Tenant: pick("", "a", "b"),
				Team: pick("", "x", "y", "z"), Currency: "USD", Amount: big.NewInt(random.Int64N(90_000_000) - 30_000_000),
			}
			if !isUsage(costs[i].Kind) {
				costs[i].Currency = pick("USD", "JPY", "KWD", "USDC")
			}
		}
		file := journalOf(t, policy.Accounting{}, costs...).CSV()
		random.Shuffle(len(costs), func(i, j int) { costs[i], costs[j] = costs[j], costs[i] })
		if !bytes.Equal(file, journalOf(t, policy.Accounting{}, costs...).CSV()) {
			t.Fatalf("seed %d: another order gives another file", seed)
		}
		balances := map[string]*big.Int{}
		for _, row := range testbed.Must(csv.NewReader(bytes.NewReader(file)).ReadAll())[1:] {
			entry, debit, credit := row[0], row[7], row[8]
			minor, ok := new(big.Int).SetString(strings.ReplaceAll(debit+credit, ".", ""), 10)
			if !ok || minor.Sign() <= 0 || (debit == "") == (credit == "") {
				t.Fatalf("seed %d: the line %q needs one amount above zero", seed, row)
			}
			if credit != "" {
				minor.Neg(minor)
			}
			addTo(balances, entry, minor)
		}
		for entry, balance := range balances {
			if balance.Sign() != 0 {
				t.Fatalf("seed %d: the entry %s is off by %s", seed, entry, balance)
			}
		}
	}
}

func TestAJournalWithTooManyLinesIsRefused(t *testing.T) {
	journal := NewJournal("2028-02", policy.Accounting{})
	for team := range maxLines + 1 {
		err := journal.Add(Cost{Kind: api.CostTool, Team: fmt.Sprint(team), Currency: "USD", Amount: big.NewInt(1)})
		if (err != nil) != (team == maxLines) {
			t.Fatalf("line %d gives %v", team+1, err)
		}
	}
}

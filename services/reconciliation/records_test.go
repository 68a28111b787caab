package reconciliation

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestASecondChargeCountsAfterAnIDThatBothTheRailAndAnExportHave(t *testing.T) {
	first, second := record("ipi_1", api.Charge, "A", 100), record("ipi_2", api.Charge, "A", 100)
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(first)
	f.railReports(first)
	f.railReports(second)
	f.check(200, "duplicate_charge:100")

	f = newFixture(t)
	f.pay("A", 100)
	f.railReports(first)
	f.settle(first, second)
	f.check(200, "duplicate_charge:100")
}

func TestEqualRecordsOnTwoRailsCountTwice(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settleOn(api.RailBank, "", record("1001", api.Charge, "", 500))
	f.settleOn(api.RailDirect, "", record("1001", api.Charge, "", 500))
	f.check(100, "unauthorized_charge:500 unauthorized_charge:500")
}

func TestOneTenantsRecordDoesNotWithdrawAnothers(t *testing.T) {
	f := newFixture(t)
	f.fold(f.Append(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "globex", TaskID: "theirs", Currency: "EUR"}}))
	f.pay("A", 100)
	f.settle(record("1001", api.Charge, "", 100, forTask("theirs")))
	f.settle(record("1001", api.Charge, "A", 100))
	f.wantSummary(`books map[charge:200], spent 100, open "unauthorized_charge:100"`)
}

func TestAnIDWithAnotherAmountConflictsThoughItGainsANonce(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("ch", api.Charge, "", 90))
	sent := &commands.Records{Rail: api.RailBank, Records: []events.Record{record("ch", api.Charge, "A", 100)}}
	if _, err := f.checkBatch("k", sent, f.Now); err == nil {
		t.Error("no conflict")
	}
}

func TestARailsReportCountsOnceWithAnExportThatLacksTheNonce(t *testing.T) {
	for _, tenant := range []string{"", "acme"} {
		for _, railFirst := range []bool{true, false} {
			t.Run(fmt.Sprintf("tenant=%s,railFirst=%t", tenant, railFirst), func(t *testing.T) {
				f := newFixture(t)
				f.pay("A", 100)
				if railFirst {
					f.railReports(record("ipi_1", api.Charge, "A", 100))
				}
				f.settleOn(api.RailBank, tenant, record("ipi_1", api.Charge, "", 100))
				f.railReports(record("ipi_1", api.Charge, "A", 100))
				f.Now = f.Now.Add(2 * time.Hour)
				f.commitDue()
				f.wantSummary(`books map[charge:100], spent 100, open ""`)
			})
		}
	}
}

func TestAnotherTenantsForgottenReportHidesNoCharge(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	then := f.Now.Add(-time.Hour)
	f.railReports(record("ipi_1", api.Charge, "A", 100))
	f.Now = f.Now.Add(2 * testSettings.PaymentMemory)
	f.settle(record("later", api.Credit, "", 1))
	f.settleOn(api.RailBank, "globex", record("rogue", api.Charge, "", 900, func(r *events.Record) { r.ChargedAt = then }))
	f.check(100, "unauthorized_charge:900")
}

func TestAnIDIsOneRecordInEachTenant(t *testing.T) {
	f := newFixture(t)
	f.settleOn(api.RailBank, "acme", record("1", api.Charge, "", 5))
	f.settleOn(api.RailBank, "globex", record("1", api.Charge, "", 6))
	sent := &commands.Records{Rail: api.RailBank, Tenant: "acme", Records: []events.Record{record("1", api.Charge, "", 6)}}
	if _, err := f.checkBatch("k", sent, f.Now); err == nil || f.openExceptions() != "unauthorized_charge:5 unauthorized_charge:6" {
		t.Errorf("the conflict is %v, and open %q", err, f.openExceptions())
	}
}

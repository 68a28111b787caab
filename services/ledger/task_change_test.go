package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func TestATopUpCountsOnce(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Merchants: paperUpTo60})
	f.buy("paper", 60, "")
	forPaper := api.TopUp{TopUpID: "paper", Merchants: []api.MerchantTopUp{{MerchantID: "paper", AmountMinor: 50}}}
	f.equal("a merchant's top-up", f.topUpAs("operator", forPaper), "recorded")
	f.buy("paper", 41, api.ReasonTaskBudgetExceeded)
	forTask := api.TopUp{TopUpID: "task", AmountMinor: 30}
	f.equal("the task's top-up", f.topUpAs("operator", forTask), "recorded")
	f.buy("paper", 51, api.ReasonMerchantBudgetExceeded)
	f.buy("paper", 50, "")

	f.restart()
	f.equal("the first open", f.open(f.request), "retry")
	f.equal("the same id for more", f.topUpAs("operator", api.TopUp{TopUpID: "task", AmountMinor: 31}), "conflict")
	f.result(f.closeTask("operator", testTaskName, f.Now))
	f.equal("both again", f.topUpAs("operator", forPaper)+" "+f.topUpAs("operator", forTask), "retry retry")
	f.equal("a new one after closing", f.topUpAs("operator", api.TopUp{TopUpID: "late", AmountMinor: 1}), "conflict")
	f.expectBalance("130 110 0")
}

func TestATopUpIsForThisPeriodOrForAll(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth, Merchants: paperUpTo60})
	paper := []api.MerchantTopUp{{MerchantID: "paper", AmountMinor: 7}}
	once := api.TopUp{TopUpID: "once", AmountMinor: 30, Merchants: paper, Periods: api.ThisPeriod}
	f.equal("without periods", f.topUpAs("operator", api.TopUp{TopUpID: "vague", AmountMinor: 1}), "invalid")
	f.topUpAs("operator", once)
	f.topUpAs("operator", api.TopUp{TopUpID: "always", AmountMinor: 5, Merchants: paper, Periods: api.AllPeriods})
	f.expectBalance("135 0 0")
	f.equal("the merchant's budget", f.shown().Merchants[0].BudgetMinor, int64(74))

	f.correctClock(date("2026-02-01 00:00"), time.Time{})
	f.equal("its retry in the next period", f.topUpAs("operator", once), "retry")
	f.expectBalance("105 0 0")
	f.equal("the merchant's budget", f.shown().Merchants[0].BudgetMinor, int64(67))
}

func TestAnInvalidTopUpChangesNothing(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Merchants: paperUpTo60})
	raise := func(merchantID string, amounts ...int64) (topUp api.TopUp) {
		for _, amount := range amounts {
			topUp.Merchants = append(topUp.Merchants, api.MerchantTopUp{MerchantID: merchantID, AmountMinor: amount})
		}
		topUp.TopUpID = "id"
		return topUp
	}
	for name, topUp := range map[string]api.TopUp{
		"no id":                       {AmountMinor: 1},
		"no amount":                   {TopUpID: "id", Merchants: []api.MerchantTopUp{}},
		"a cut":                       {TopUpID: "id", AmountMinor: -1, Merchants: raise("paper", 1).Merchants},
		"past the largest budget":     {TopUpID: "id", AmountMinor: api.MaxMinor - 99},
		"periods of a one-off task":   {TopUpID: "id", AmountMinor: 1, Periods: api.AllPeriods},
		"a merchant's cut":            raise("paper", -1),
		"a merchant's largest budget": raise("paper", api.MaxMinor-59),
		"a merchant twice":            raise("paper", 1, 1),
		"a merchant without a budget": raise("ink", 1),
		"another merchant":            raise("toner", 1),
		"a merchant without an id":    raise("", 1),
	} {
		f.equal(name, f.topUpAs("operator", topUp), "invalid")
	}
	f.expectBalance("100 0 0")
}

func TestAnExtensionKeepsATaskOpen(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{ExpiresAt: date("2026-02-01 00:00")})
	until := func(text string) string { return f.extendAs("operator", api.TaskExtension{ExpiresAt: date(text)}) }
	f.equal("two extensions", until("2026-02-02 00:00")+" "+until("2026-02-03 00:00"), "recorded recorded")
	f.equal("the first again", until("2026-02-02 00:00"), "retry")
	f.equal("an earlier time", until("2026-02-02 12:00"), "conflict")
	f.equal("too far ahead", until("2126-01-01 00:00"), "invalid")
	f.equal("no time", f.extendAs("operator", api.TaskExtension{}), "invalid")
	f.equal("a time and never", f.extendAs("operator", api.TaskExtension{ExpiresAt: date("2026-03-01 00:00"), Never: true}), "invalid")

	f.correctClock(f.Now.Add(-time.Hour), time.Time{})
	f.equal("retries after a correction", f.open(f.request)+" "+until("2026-02-03 00:00"), "retry retry")
	f.equal("events before the expiry", len(f.waitUntil("2026-02-02 22:59")), 0)
	f.buy("ink", 1, "")
	f.Now = date("2026-02-02 23:00")
	f.equal("once it has expired", until("2026-03-01 00:00"), "conflict")
	f.equal("the event at its expiry", events.Name(f.recordDue()[0]), "task.closed")
}

func TestATaskCanBeExtendedForGood(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{ExpiresAt: date("2026-02-01 00:00")})
	f.equal("never", f.extendAs("operator", api.TaskExtension{Never: true}), "recorded")
	f.equal("events", len(f.waitUntil("2030-01-01 00:00")), 0)
	f.equal("an expiry after that", f.extendAs("operator", api.TaskExtension{ExpiresAt: date("2031-01-01 00:00")}), "conflict")
}

func TestNoSpenderRaisesItsOwnLimit(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Spenders: []string{"agent:buyer"}, ExpiresAt: date("2026-02-01 00:00")})
	manages := []string{"admin:tasks", "spend:request", "delegate"}
	f.read(f.CreateKey("buyer", api.Grant{Tenant: "acme", Agent: "buyer@2", Scopes: manages}))
	f.read(f.CreateKey("stranger", api.Grant{Tenant: "globex", Scopes: manages}))
	f.read(f.Append(events.Registry, &events.KeyCreated{
		Revision: f.Revision(), KeyID: "helper", SecretSHA256: "helper", ExpiresAt: f.Now.Add(time.Hour),
		Grant:      api.Grant{Tenant: "acme", Agent: "helper", RunID: "run", Scopes: manages},
		Delegation: api.Delegation{ParentKeyID: "buyer"},
	}))
	for keyID, want := range map[string]string{
		"buyer": "forbidden", "helper": "forbidden", "k": "forbidden", "auditor": "forbidden", "stranger": "not_found",
	} {
		f.equal(keyID+"'s top-up", f.topUpAs(keyID, api.TopUp{TopUpID: "id", AmountMinor: 1}), want)
		f.equal(keyID+"'s extension", f.extendAs(keyID, api.TaskExtension{Never: true}), want)
	}
}

func TestTheTermsOfATaskAreChecked(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: "Month", CostCentre: " Büro 7 ", AccountCode: "6815"})
	shown := f.shown()
	f.equal("the terms", string(shown.Every)+"|"+shown.CostCentre+"|"+shown.AccountCode, "month|Büro 7|6815")
	for name, change := range map[string]func(*api.TaskRequest){
		"an unknown period":       func(r *api.TaskRequest) { r.Every = "30d" },
		"an unknown zone":         func(r *api.TaskRequest) { r.TimeZone = "Europe/Atlantis" },
		"the server's zone":       func(r *api.TaskRequest) { r.TimeZone = "Local" },
		"a zone without a period": func(r *api.TaskRequest) { r.Every, r.TimeZone = "", "UTC" },
		"a long cost centre":      func(r *api.TaskRequest) { r.CostCentre = strings.Repeat("x", 129) },
		"an account on two lines": func(r *api.TaskRequest) { r.AccountCode = "68\n15" },
	} {
		request := f.request
		request.TaskID = "another"
		change(&request)
		f.equal(name, f.open(request), "invalid")
	}
}

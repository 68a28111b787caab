package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestEachExceptionFreezesItsTaskAndBooksTheMoney(t *testing.T) {
	s := startShop(t, "REMIT_SECRET_ALERTS=secret")
	alerts := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { alerts <- string(must(io.ReadAll(r.Body))) }))
	defer receiver.Close()
	s.change("version: 1", "version: 1\nwebhooks: [{url: "+receiver.URL+", credential: alerts, events: [exception.raised]}]")
	longAgo := time.Now().Add(-48 * time.Hour)

	for _, each := range []struct {
		kind, standing string
		records        func(e errand) []api.Settlement
	}{
		{"", "open 100 60", func(e errand) []api.Settlement { // its use was in the window, whenever it was booked
			return []api.Settlement{{Nonce: strings.ToLower(e.used(100, 60)), AmountMinor: 60, ChargedAt: longAgo, TaskID: e.id, MerchantID: "direct"}}
		}},
		{"", "open 100 55", func(e errand) []api.Settlement { return []api.Settlement{{Nonce: e.used(100, 60), AmountMinor: 55}} }},
		{"", "open 100 60", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.token("direct", 100).Nonce, AmountMinor: 60, ChargedAt: time.Now()}}
		}},
		{"", "open 100 40", func(e errand) []api.Settlement {
			nonce := e.used(100, 60)
			return []api.Settlement{{Nonce: nonce, Type: api.Refund, AmountMinor: 20}, {Nonce: nonce, AmountMinor: 60}}
		}},
		{"", "open 100 0", func(e errand) []api.Settlement {
			return []api.Settlement{{TaskID: e.id, Type: api.Refund, AmountMinor: 500}}
		}},
		{"unauthorized_charge", "frozen 100 70", func(e errand) []api.Settlement { return []api.Settlement{{TaskID: e.id, Nonce: "X", AmountMinor: 70}} }},
		{"unauthorized_charge", "frozen 100 70", func(e errand) []api.Settlement {
			nonce := e.token("direct", 100).Nonce
			must(e.as(e.buyer).RevokeToken(t.Context(), nonce))
			return []api.Settlement{{Nonce: nonce, AmountMinor: 70, ChargedAt: time.Now()}}
		}},
		{"outside_window", "frozen 100 60", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.token("direct", 100).Nonce, AmountMinor: 60, ChargedAt: longAgo}}
		}},
		{"merchant_mismatch", "frozen 100 999", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.used(100, 60), MerchantID: "other", AmountMinor: 999}}
		}},
		{"task_mismatch", "frozen 100 60", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.used(100, 60), TaskID: "x", AmountMinor: 1}}
		}},
		{"currency_mismatch", "frozen 100 60", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.used(100, 60), Currency: "usd", AmountMinor: 9}}
		}},
		{"over_ceiling", "frozen 100 10000", func(e errand) []api.Settlement {
			return []api.Settlement{{Nonce: e.used(100, 100), AmountMinor: 10000}}
		}},
		{"over_ceiling", "frozen 100 61", func(e errand) []api.Settlement { return []api.Settlement{{Nonce: e.used(100, 60), AmountMinor: 61}} }},
		{"duplicate_charge", "frozen 100 120", func(e errand) []api.Settlement {
			nonce := e.used(100, 60)
			return []api.Settlement{{Nonce: nonce, AmountMinor: 60}, {Nonce: nonce, AmountMinor: 60}}
		}},
	} {
		e := s.open("JPY", 1000)
		spare, records := e.token("direct", 100), each.records(e)
		e.post(records...)
		equal(t, "posted again", e.post(records...), fmt.Sprint("0 ", len(records), " 0 0"))
		equal(t, each.standing+": its exceptions", e.kinds(), each.kind)
		if e.comesTo(each.standing); each.kind == "" {
			continue
		}
		equal(t, "asked and redeemed while it is open", e.ask("direct", 1)+" "+result(e.redeem(spare, 1, "a")), "frozen frozen")
		raised := e.exceptions()[0]
		contains(t, <-alerts, "remit.exception.raised.v1", raised.ExceptionID, each.kind)
		equal(t, "resolved without a note", s.status(s.RootKey, "POST /v1/exceptions/"+raised.ExceptionID+"/resolve", `{"note":" "}`), http.StatusUnprocessableEntity)
		contains(t, s.cli("exceptions", "resolve", raised.ExceptionID, "--note", "canary"), "resolved_by=admin note=canary")
		equal(t, "redeemed once it is resolved", result(e.redeem(spare, 1, "b")), "accepted")
	}

	before := s.cli("exceptions", "--status", "all") + s.cli("tasks")
	s.Kill()
	s.restart()
	equal(t, "after a crash", s.cli("exceptions", "--status", "all")+s.cli("tasks"), before)
	s.agreesWithClickHouse()
	equal(t, "the view", s.sql("SELECT status, resolved_by, count(), uniqExact(kind) FROM exceptions GROUP BY ALL"), "resolved,admin,9,7")
	equal(t, "the note is in the log", strings.Contains(s.cli("log", "export"), "canary"), false)
	auditor := s.key(api.Grant{Scopes: []string{"admin:audit"}})
	listed := must(s.as(auditor).Exceptions(t.Context(), client.Filter{}, client.Page{Limit: 1}))
	equal(t, "resolved by an auditor", s.status(auditor.Secret, "POST /v1/exceptions/"+listed.Items[0].ExceptionID+"/resolve", `{"note":"x"}`), http.StatusForbidden)
}

func TestAChargeMayComeBeforeItsRedemption(t *testing.T) {
	s := startShop(t, noEngine)
	s.change("99h", "1ms")
	e := s.open("EUR", 1000)
	token := e.token("direct", 100)
	equal(t, "the charge", e.post(api.Settlement{Nonce: token.Nonce, AmountMinor: 60}), "1 0 1 0")
	e.stands("open 0 60")
	equal(t, "redeemed for more", result(e.redeem(token, 61, "a")), "already_used")
	equal(t, "redeemed for that charge", result(e.redeem(token, 60, "b")), "accepted")
	equal(t, "and again", result(e.redeem(token, 60, "c")), "already_used")
	e.used(10, 10)
	testbed.Eventually(t, "a later charge is missing", func() bool { return e.kinds() != "" })
	equal(t, "what is missing", len(e.exceptions()), 1)
	e.stands("frozen 0 70")
}

func TestAStatementWithOneRogueLineRaisesOneException(t *testing.T) {
	s := startShop(t)
	e := s.open("KWD", 1_000_000)
	for range 8 {
		must(s.as(s.buyer).Transfer(t.Context(), e.token("bank", 20000).Nonce, api.TransferRequest{AmountMinor: 18600, Remittance: "<canary> & söhne"}))
	}
	file := filepath.Join(t.TempDir(), "pain.xml")
	s.cli("transfers", "export", "-o", file, "--file-id", "FILE-1", "--version", "3")
	_, _, err := s.try("", "transfers", "export", "-o", file)
	equal(t, "an export overwrites a file", err == nil, false)
	s.Kill()
	s.restart()
	equal(t, "the same file again", s.cli("transfers", "export", "--file-id", "FILE-1"), string(must(os.ReadFile(file))))
	equal(t, "the next file", s.cli("transfers", "export"), "")
	equal(t, "the bank's answer", s.bank.Submit(string(must(os.ReadFile(file)))), nil)
	first := s.bank.Bookings[0]
	equal(t, "the transfer", fmt.Sprintln(first.Amount, first.Currency, first.IBAN, first.Remittance), "18.600 KWD "+payeeIBAN+" <canary> & söhne\n")
	equal(t, "cancelled in a file", s.status(s.RootKey, "DELETE /v1/transfers/"+first.EndToEndID, ""), http.StatusConflict)

	equal(t, "the notification", s.importFile(s.bank.Notification()), "8 0 8 0")
	returned := first
	returned.Returned = true
	s.bank.Bookings = append(s.bank.Bookings, fakes.Booking{Amount: "9.000", Currency: "KWD", EndToEndID: "NOTPROVIDED", IBAN: otherIBAN}, returned,
		fakes.Booking{Amount: "5.000", Currency: "KWD", EndToEndID: "INVOICE-7", Returned: true})
	statement := filepath.Join(t.TempDir(), "camt.xml")
	equal(t, "write", os.WriteFile(statement, []byte(s.bank.Statement()), 0o600), nil)
	stdout, stderr, _ := s.try("", "reconcile", "import", statement, "--progress", "--json")
	equal(t, "the statement", counts(new(decode[api.Reconciled](stdout))), "3 8 1 1")
	contains(t, stderr, "sending", "reading", "matching  [==============================] 100%")
	s.restart()
	equal(t, "both again", s.importFile(s.bank.Statement())+", "+s.importFile(s.bank.Notification()), "0 11 0 0, 0 11 0 0")
	e.stands("open 0 130200")
	contains(t, s.cli("exceptions"), "unauthorized_charge", "053-9/", "9.000 KWD")
	equal(t, "the money that moved", s.sql("SELECT type, sum(amount_minor) FROM settlements GROUP BY ALL ORDER BY ALL"), "charge,157800 refund,23600")
	equal(t, "text or a stranger's account is in the log", strings.Contains(s.cli("log", "export"), "canary") || strings.Contains(s.cli("log", "export"), otherIBAN), false)

	// A transfer waits while its task has an exception, or its merchant another account.
	must(s.as(s.buyer).Transfer(t.Context(), e.token("bank", 1).Nonce, api.TransferRequest{AmountMinor: 1}))
	s.bank.Bookings = append(s.bank.Bookings, fakes.Booking{Amount: "1.000", Currency: "KWD", EndToEndID: e.token("bank", 1000).Nonce, IBAN: otherIBAN}, s.bank.Bookings[1])
	equal(t, "another account, and a real duplicate", s.importFile(s.bank.Statement())+" "+e.kinds(), "2 11 0 2 merchant_mismatch duplicate_charge")
	equal(t, "exported while frozen", s.cli("transfers", "export"), "")
	for _, exception := range e.exceptions() {
		s.cli("exceptions", "resolve", exception.ExceptionID, "--note", "recalled")
	}
	s.change(payeeIBAN, otherIBAN)
	equal(t, "exported to the old account", s.cli("transfers", "export"), "")
	contains(t, s.cli("transfers", "--status", "held"), "0.001 KWD")
	s.change(otherIBAN, payeeIBAN)
	contains(t, s.cli("transfers", "export"), `<InstdAmt Ccy="KWD">0.001</InstdAmt>`, "pain.001.001.09")
}

func TestAFileThatCannotBeReadImportsNothing(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("EUR", 1000)
	nonce := e.used(1000, 1000)
	var rows strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, "in-%d;refund;;1,00;EUR\r\n", i)
	}
	file := "Card report\r\n\r\nSettlement ID;Type;Nonce;Amount;Currency\r\n" + rows.String()
	_, stderr, _ := s.try(file+"s;charge;"+nonce+";10,001;EUR", "reconcile", "import", "-")
	contains(t, stderr, `line 6004: amount "10,001" must have at most 2 decimal places; nothing was imported`)
	equal(t, "the status", s.status(s.RootKey, "POST /v1/settlements/import?rail=direct", file+"s;charge"), http.StatusUnprocessableEntity)
	equal(t, "by an agent", s.status(s.buyer.Secret, "POST /v1/settlements/import", file), http.StatusForbidden)

	e.post(api.Settlement{SettlementID: "s", Nonce: nonce, AmountMinor: 1000})
	_, stderr, _ = s.try(file+"s;charge;"+nonce+";9,99;EUR", "reconcile", "import", "-")
	contains(t, stderr, `"s" is known with another amount`)
	_, answer := s.send(s.RootKey, "POST /v1/settlements/import", file+"s;charge;"+nonce+";10,00;EUR")
	equal(t, "the good file", answer, `{"imported":6000,"duplicates":1,"matched":0,"exceptions":0}`)

	for _, record := range []string{`"amount_minor":-1`, `"amount_minor":1.5`, `"amount_minor":1,"type":"fee"`, `"amount_minor":1,"charged_at":"yesterday"`} {
		body := `{"rail":"direct","records":[{"settlement_id":"new","amount_minor":1,"currency":"EUR"},{"settlement_id":"t","currency":"EUR",` + record + `}]}`
		equal(t, record, s.status(s.RootKey, "POST /v1/settlements", body), http.StatusUnprocessableEntity)
	}
	contains(t, s.cli("exceptions"), "No exceptions")
}

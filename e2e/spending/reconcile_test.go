package spending_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestEachExceptionFreezesItsTaskAndBooksTheMoney(t *testing.T) {
	f := testkit.StartSpending(t, "REMIT_SECRET_ALERTS=secret")
	alerts := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		alerts <- string(testbed.Must(io.ReadAll(r.Body)))
	}))
	defer receiver.Close()
	f.EditPolicy("version: 1", "version: 1\nwebhooks: [{url: "+receiver.URL+", credential: alerts, events: [exception.raised]}]")
	twoDaysAgo := time.Now().Add(-48 * time.Hour)

	for _, each := range []struct {
		kind, status string
		records      func(task testkit.Task) []api.Settlement
	}{
		{"", "open 100 60", func(task testkit.Task) []api.Settlement { // its use was in the window, whenever it was booked
			return []api.Settlement{
				{Nonce: strings.ToLower(task.UseToken(100, 60)), AmountMinor: 60,
					ChargedAt: twoDaysAgo, TaskID: task.ID, MerchantID: "direct"},
			}
		}},
		{"", "open 100 55", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 60), AmountMinor: 55}}
		}},
		{"", "open 100 60", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.Token("direct", 100).Nonce, AmountMinor: 60, ChargedAt: time.Now()}}
		}},
		{"", "open 100 40", func(task testkit.Task) []api.Settlement {
			nonce := task.UseToken(100, 60)
			return []api.Settlement{{Nonce: nonce, Type: api.Refund, AmountMinor: 20}, {Nonce: nonce, AmountMinor: 60}}
		}},
		{"", "open 100 0", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{TaskID: task.ID, Type: api.Refund, AmountMinor: 500}}
		}},
		{"unauthorized_charge", "frozen 100 70", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{TaskID: task.ID, Nonce: "X", AmountMinor: 70}}
		}},
		{"unauthorized_charge", "frozen 100 70", func(task testkit.Task) []api.Settlement {
			nonce := task.Token("direct", 100).Nonce
			testbed.Must(task.As(task.Buyer).RevokeToken(t.Context(), nonce))
			return []api.Settlement{{Nonce: nonce, AmountMinor: 70, ChargedAt: time.Now()}}
		}},
		{"outside_window", "frozen 100 60", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.Token("direct", 100).Nonce, AmountMinor: 60, ChargedAt: twoDaysAgo}}
		}},
		{"merchant_mismatch", "frozen 100 999", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 60), MerchantID: "other", AmountMinor: 999}}
		}},
		{"task_mismatch", "frozen 100 60", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 60), TaskID: "x", AmountMinor: 1}}
		}},
		{"currency_mismatch", "frozen 100 60", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 60), Currency: "usd", AmountMinor: 9}}
		}},
		{"over_ceiling", "frozen 100 10000", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 100), AmountMinor: 10000}}
		}},
		{"over_ceiling", "frozen 100 61", func(task testkit.Task) []api.Settlement {
			return []api.Settlement{{Nonce: task.UseToken(100, 60), AmountMinor: 61}}
		}},
		{"duplicate_charge", "frozen 100 120", func(task testkit.Task) []api.Settlement {
			nonce := task.UseToken(100, 60)
			return []api.Settlement{{Nonce: nonce, AmountMinor: 60}, {Nonce: nonce, AmountMinor: 60}}
		}},
	} {
		task := f.OpenTask("JPY", 1000)
		spare := task.Token("direct", 100)
		records := each.records(task)
		task.Settle(records...)
		testkit.Equal(t, "posted again", task.Settle(records...), fmt.Sprint("0 ", len(records), " 0 0"))
		testkit.Equal(t, each.status+": its exceptions", exceptionKinds(task), each.kind)
		task.AwaitBalance(each.status)
		if each.kind == "" {
			continue
		}
		testkit.Equal(t, "asked and redeemed while it is open",
			task.Ask("direct", 1)+" "+testkit.Result(task.Redeem(spare, 1, "a")), "frozen frozen")
		raised := task.Exceptions()[0]
		testkit.Contains(t, <-alerts, "remit.exception.raised.v1", raised.ExceptionID, each.kind)
		testkit.Equal(t, "resolved without a note",
			f.Status(f.RootKey, "POST /v1/exceptions/"+raised.ExceptionID+"/resolve", `{"note":" "}`), http.StatusUnprocessableEntity)
		testkit.Contains(t, f.CLI("exceptions", "resolve", raised.ExceptionID, "--note", "canary"), "resolved_by=admin note=canary")
		testkit.Equal(t, "redeemed once it is resolved", testkit.Result(task.Redeem(spare, 1, "b")), "accepted")
	}

	before := f.CLI("exceptions", "--status", "all") + f.CLI("tasks")
	f.Kill()
	f.Restart()
	testkit.Equal(t, "after a crash", f.CLI("exceptions", "--status", "all")+f.CLI("tasks"), before)
	checkPaymentsView(f)
	testkit.Equal(t, "the view",
		f.SQL("SELECT status, resolved_by, count(), uniqExact(kind) FROM exceptions GROUP BY ALL"), "resolved,admin,9,7")
	testkit.Equal(t, "the note is in the log", strings.Contains(f.CLI("log", "export"), "canary"), false)
	auditor := f.CreateKey(api.Grant{Scopes: []string{"admin:audit"}})
	listed := testbed.Must(f.As(auditor).Exceptions(t.Context(), client.Filter{}, client.Page{Limit: 1}))
	testkit.Equal(t, "resolved by an auditor",
		f.Status(auditor.Secret, "POST /v1/exceptions/"+listed.Items[0].ExceptionID+"/resolve", `{"note":"x"}`), http.StatusForbidden)
}

func TestAChargeMayComeBeforeItsRedemption(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	f.EditPolicy("99h", "1ms")
	task := f.OpenTask("EUR", 1000)
	token := task.Token("direct", 100)
	testkit.Equal(t, "the charge", task.Settle(api.Settlement{Nonce: token.Nonce, AmountMinor: 60}), "1 0 1 0")
	task.CheckBalance("open 0 60")
	testkit.Equal(t, "redeemed for more", testkit.Result(task.Redeem(token, 61, "a")), "already_used")
	testkit.Equal(t, "redeemed for that charge", testkit.Result(task.Redeem(token, 60, "b")), "accepted")
	testkit.Equal(t, "and again", testkit.Result(task.Redeem(token, 60, "c")), "already_used")
	task.UseToken(10, 10)
	testbed.Eventually(t, "a later charge is missing", func() bool { return exceptionKinds(task) != "" })
	testkit.Equal(t, "what is missing", len(task.Exceptions()), 1)
	task.CheckBalance("frozen 0 70")
}

func TestAStatementWithOneRogueLineRaisesOneException(t *testing.T) {
	f := testkit.StartSpending(t)
	task := f.OpenTask("KWD", 1_000_000)
	for range 8 {
		testbed.Must(f.As(f.Buyer).Transfer(t.Context(), task.Token("bank", 20000).Nonce,
			api.TransferRequest{AmountMinor: 18600, Remittance: "<canary> & söhne"}))
	}
	file := filepath.Join(t.TempDir(), "pain.xml")
	f.CLI("transfers", "export", "-o", file, "--file-id", "FILE-1", "--version", "3")
	_, _, err := f.TryCLI("", "transfers", "export", "-o", file)
	testkit.Equal(t, "an export overwrites a file", err == nil, false)
	f.Kill()
	f.Restart()
	testkit.Equal(t, "the same file again", f.CLI("transfers", "export", "--file-id", "FILE-1"), string(testbed.Must(os.ReadFile(file))))
	testkit.Equal(t, "the next file", f.CLI("transfers", "export"), "")
	testkit.Equal(t, "the bank's answer", f.Bank.Submit(string(testbed.Must(os.ReadFile(file)))), nil)
	first := f.Bank.Bookings[0]
	testkit.Equal(t, "the transfer", fmt.Sprintln(first.Amount, first.Currency, first.IBAN, first.Remittance),
		"18.600 KWD "+testkit.PayeeIBAN+" (canary) + sohne\n")
	testkit.Equal(t, "cancelled in a file", f.Status(f.RootKey, "DELETE /v1/transfers/"+first.EndToEndID, ""), http.StatusConflict)

	testkit.Equal(t, "the notification", f.ImportFile(f.Bank.Notification()), "8 0 8 0")
	returned := first
	returned.Returned = true
	f.Bank.Bookings = append(f.Bank.Bookings,
		fakes.Booking{Amount: "9.000", Currency: "KWD", EndToEndID: "NOTPROVIDED", IBAN: testkit.OtherIBAN}, returned,
		fakes.Booking{Amount: "5.000", Currency: "KWD", EndToEndID: "INVOICE-7", Returned: true})
	statement := filepath.Join(t.TempDir(), "camt.xml")
	testkit.Equal(t, "write", os.WriteFile(statement, []byte(f.Bank.Statement()), 0o600), nil)
	stdout, stderr, _ := f.TryCLI("", "reconcile", "import", statement, "--progress", "--json")
	testkit.Equal(t, "the statement", testkit.ImportCounts(new(testkit.Decode[api.Reconciled](stdout))), "3 8 1 1")
	testkit.Contains(t, stderr, "sending", "reading", "matching  [==============================] 100%")
	f.Restart()
	testkit.Equal(t, "both again", f.ImportFile(f.Bank.Statement())+", "+f.ImportFile(f.Bank.Notification()), "0 11 0 0, 0 11 0 0")
	task.CheckBalance("open 0 130200")
	testkit.Contains(t, f.CLI("exceptions"), "unauthorized_charge", "053-9/", "9.000 KWD")
	testkit.Equal(t, "the money that moved",
		f.SQL("SELECT type, sum(amount_minor) FROM settlements GROUP BY ALL ORDER BY ALL"), "charge,157800 return,23600")
	testkit.Equal(t, "text or an unknown payee's account is in the log",
		strings.Contains(f.CLI("log", "export"), "canary") || strings.Contains(f.CLI("log", "export"), testkit.OtherIBAN), false)

	// A transfer waits while its task has an exception, or its merchant another account.
	testbed.Must(f.As(f.Buyer).Transfer(t.Context(), task.Token("bank", 1).Nonce, api.TransferRequest{AmountMinor: 1}))
	f.Bank.Bookings = append(f.Bank.Bookings, fakes.Booking{
		Amount: "1.000", Currency: "KWD", EndToEndID: task.Token("bank", 1000).Nonce, IBAN: testkit.OtherIBAN,
	}, f.Bank.Bookings[1])
	testkit.Equal(t, "another account, and a real duplicate",
		f.ImportFile(f.Bank.Statement())+" "+exceptionKinds(task), "2 11 0 2 merchant_mismatch duplicate_charge")
	testkit.Equal(t, "exported while frozen", f.CLI("transfers", "export"), "")
	for _, exception := range task.Exceptions() {
		f.CLI("exceptions", "resolve", exception.ExceptionID, "--note", "recalled")
	}
	f.EditPolicy(testkit.PayeeIBAN, testkit.OtherIBAN)
	testkit.Equal(t, "exported to the old account", f.CLI("transfers", "export"), "")
	testkit.Contains(t, f.CLI("transfers", "--status", "held"), "0.001 KWD")
	f.EditPolicy(testkit.OtherIBAN, testkit.PayeeIBAN)
	testkit.Contains(t, f.CLI("transfers", "export"), `<InstdAmt Ccy="KWD">0.001</InstdAmt>`, "pain.001.001.09")
}

func TestAFileThatCannotBeReadImportsNothing(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("EUR", 1000)
	nonce := task.UseToken(1000, 1000)
	var rows strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, "in-%d;refund;;1,00;EUR\r\n", i)
	}
	file := "Card report\r\n\r\nSettlement ID;Type;Nonce;Amount;Currency\r\n" + rows.String()
	_, stderr, _ := f.TryCLI(file+"s;charge;"+nonce+";10,001;EUR", "reconcile", "import", "-")
	testkit.Contains(t, stderr, `line 6004: amount "10,001" must have at most 2 decimal places; nothing was imported`)
	testkit.Equal(t, "the status", f.Status(f.RootKey, "POST /v1/settlements/import?rail=direct", file+"s;charge"),
		http.StatusUnprocessableEntity)
	testkit.Equal(t, "by an agent", f.Status(f.Buyer.Secret, "POST /v1/settlements/import", file), http.StatusForbidden)

	task.Settle(api.Settlement{SettlementID: "s", Nonce: nonce, AmountMinor: 1000})
	_, stderr, _ = f.TryCLI(file+"s;charge;"+nonce+";9,99;EUR", "reconcile", "import", "-")
	testkit.Contains(t, stderr, `"s" is known with another amount`)
	_, answer := f.Send(f.RootKey, "POST /v1/settlements/import", file+"s;charge;"+nonce+";10,00;EUR")
	testkit.Equal(t, "the good file", answer, `{"imported":6000,"duplicates":1,"matched":0,"exceptions":0}`)

	for _, record := range []string{
		`"amount_minor":-1`, `"amount_minor":1.5`, `"amount_minor":1,"type":"other_debit"`, `"amount_minor":1,"charged_at":"yesterday"`,
	} {
		body := `{"rail":"direct","records":[{"settlement_id":"new","amount_minor":1,"currency":"EUR"},{"settlement_id":"t","currency":"EUR",` + record + `}]}`
		testkit.Equal(t, record, f.Status(f.RootKey, "POST /v1/settlements", body), http.StatusUnprocessableEntity)
	}
	testkit.Contains(t, f.CLI("exceptions"), "No exceptions")
}

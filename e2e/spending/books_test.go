package spending_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// camtOf returns a statement of our account with these entries.
func camtOf(entries ...string) string {
	return `<Document><BkToCstmrStmt><Stmt><Id>S</Id><Acct><Id><IBAN>` + fakes.BankAccount + `</IBAN></Id></Acct>` +
		strings.Join(entries, "") + `</Stmt></BkToCstmrStmt></Document>`
}

// debitOf returns an entry that is booked today, with the content of each of its details.
func debitOf(reference, euros string, details ...string) string {
	entry := fmt.Sprintf(`<Ntry><Amt Ccy="EUR">%s</Amt><CdtDbtInd>DBIT</CdtDbtInd><BookgDt><Dt>%s</Dt></BookgDt><AcctSvcrRef>%s</AcctSvcrRef><NtryDtls>`,
		euros, time.Now().UTC().Format(time.DateOnly), reference)
	for _, detail := range details {
		entry += "<TxDtls>" + detail + "</TxDtls>"
	}
	return entry + "</NtryDtls></Ntry>"
}

func TestASharedAccountIsReconciledAsFinanceWouldDoIt(t *testing.T) {
	f := testkit.StartSpending(t)
	f.EditPolicy("  max_token_ttl: 15m", "  max_token_ttl: 15m\n  other_debits: [{name: rent, text: office rent}]")
	task := f.OpenTask("EUR", 100_000)
	pay := func(minor int64) string {
		nonce := task.Token("bank", minor).Nonce
		testbed.Must(f.As(f.Buyer).Transfer(t.Context(), nonce, api.TransferRequest{AmountMinor: minor}))
		return nonce
	}
	endToEnd := func(nonce string) string { return "<Refs><EndToEndId>" + nonce + "</EndToEndId></Refs>" }
	words := func(name, iban, text string) string {
		return "<RltdPties><Cdtr><Nm>" + name + "</Nm></Cdtr><CdtrAcct><Id><IBAN>" + iban + "</IBAN></Id></CdtrAcct></RltdPties>" +
			"<RmtInf><Ustrd>" + text + "</Ustrd></RmtInf>"
	}
	withFee, first, second, unnamed := pay(10000), pay(3000), pay(7000), pay(4200)
	statement := camtOf(
		debitOf("1", "102.50", endToEnd(withFee)+`<AmtDtls><InstdAmt><Amt Ccy="EUR">100.00</Amt></InstdAmt></AmtDtls>`),
		debitOf("2", "100.00"),
		debitOf("3", "42.00", words("Freight canary", testkit.PayeeIBAN, "Invoice 7")),
		debitOf("4", "900.00", words("Landlord", testkit.OtherIBAN, "Office rent")),
		debitOf("5", "1.00"), debitOf("6", "2.00"), debitOf("7", "3.00"),
	)

	foreseen, _, err := f.TryCLI(statement, "reconcile", "import", "-", "--dry-run")
	testkit.Equal(t, "the dry run", err, nil)
	testkit.Contains(t, foreseen, "other_debit", "900.00", "fee", "2.50", "unauthorized_charge", "Freight canary")
	testkit.Contains(t, f.CLI("exceptions"), "No exceptions")
	testkit.Equal(t, "the statement", f.ImportFile(statement), "7 0 1 5")
	testkit.Equal(t, "the batch's parts", f.ImportFile(camtOf(debitOf("2", "100.00",
		endToEnd(first)+`<Amt Ccy="EUR">30</Amt>`, endToEnd(second)+`<Amt Ccy="EUR">70</Amt>`))), "2 0 2 0")

	open := testbed.Must(f.Root().Exceptions(t.Context(), client.Filter{Status: "open"}, client.Page{})).Items
	testkit.Equal(t, "open exceptions", len(open), 4)
	testkit.Contains(t, f.CLI("exceptions"), "Freight canary", "Invoice 7", "same amount and payee", "remit exceptions match "+open[0].ExceptionID+" "+unnamed)
	testkit.Equal(t, "matched by an agent",
		f.Status(f.Buyer.Secret, "POST /v1/exceptions/"+open[0].ExceptionID+"/match", `{"nonce":"`+unnamed+`"}`), http.StatusForbidden)
	testkit.Contains(t, f.CLI("exceptions", "match", open[0].ExceptionID, unnamed), "Booked 42.00 EUR")
	f.CLI("exceptions", "resolve", open[1].ExceptionID, "--duplicate", "--note", "listed twice")
	testkit.Contains(t, f.CLI("exceptions", "resolve", "--kind", "unauthorized_charge", "--note", "stamps"), "2.00 EUR", "3.00 EUR", "note=stamps")
	task.Settle(api.Settlement{SettlementID: "wrong", Type: api.Refund, Nonce: second, AmountMinor: 7000})
	testkit.Contains(t, f.CLI("reconcile", "withdraw", "wrong"), "Withdrew the refund of 70.00 EUR")
	task.Settle(api.Settlement{Type: api.Chargeback, Nonce: first, AmountMinor: 2950, FeeMinor: 50})

	f.Kill()
	f.Restart()
	testkit.Equal(t, "the statement again", f.ImportFile(statement), "0 7 0 0")
	testkit.Contains(t, f.CLI("exceptions"), "No exceptions")
	task.AwaitBalance("open 0 21500")
	checkPaymentsView(f)
	testkit.Equal(t, "the money that moved", f.SQL("SELECT type, rule, count(), sum(amount_minor) FROM settlements GROUP BY ALL ORDER BY ALL"),
		"charge,,6,24700 chargeback,,1,3000 fee,,2,300 other_debit,rent,1,90000")
	testkit.Equal(t, "the changes", f.SQL("SELECT countIf(withdrawal), sum(amount_minor), sum(booked_minor) FROM bookings"), "4,112000,21500")
	testkit.Equal(t, "the operator's", f.SQL("SELECT count() FROM admin_actions WHERE action = 'settlement.withdrawn'"), "3")
	testkit.Equal(t, "a payee is in the log", strings.Contains(f.CLI("log", "export"), "canary"), false)

	// Each is the largest amount, and together they exceed 64 bits.
	huge := make([]api.Settlement, 9300)
	for i := range huge {
		huge[i] = api.Settlement{Type: api.Refund, Nonce: second, AmountMinor: api.MaxMinor}
	}
	for some := range slices.Chunk(huge, 3100) {
		task.Settle(some...)
	}
	testkit.Equal(t, "a sum above 64 bits", f.SQL("SELECT refunded_minor, spent_minor FROM payments WHERE nonce = '"+second+"'"), "9223372036854775807,0")
}

package spending_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The tests of reports from banks and providers share a server.
func TestReportsFromBanksAndProviders(t *testing.T) {
	f := testkit.StartSpending(t, "REMIT_SECRET_LLM="+fakes.ProviderKey)
	payAbroadAndImportRejections(t, f)
	compareBills(t, f)
}

func payAbroadAndImportRejections(t *testing.T, f *testkit.SpendingFixture) {
	const swissAccount = "CH9300762011623852957"
	_, stderr, _ := f.TryCLI(strings.Replace(f.Policy, testkit.PayeeIBAN, swissAccount, 1), "apply", "-f", "-")
	testkit.Contains(t, stderr, "rails.bank.payees[0].bic: is missing", "rails.bank.debtor.address: is missing")
	f.EditPolicy(fakes.BankAccount, fakes.BankAccount+", bic: ABNANL2A, address: {street: Damrak, town: Amsterdam, country: NL}")
	f.EditPolicy(testkit.PayeeIBAN, swissAccount+", bic: UBSWCHZH80A, address: {town: Zürich, country: CH}")

	task, inYen := f.OpenTask("EUR", 10_000), f.OpenTask("JPY", 10_000)
	pay := func(task testkit.Task, nonce string, amount int64) {
		request := api.TransferRequest{AmountMinor: amount, Remittance: "Order #7 – café l’été"}
		testkit.Equal(t, "the transfer of "+task.ID, testkit.Result(testbed.Must(f.As(f.Buyer).Transfer(t.Context(), nonce, request))), "accepted")
	}
	closed, paid, lost := task.Token("bank", 100).Nonce, task.Token("bank", 200).Nonce, inYen.Token("bank", 400).Nonce
	pay(task, closed, 100)
	pay(task, paid, 200)
	f.EditPolicy("99h, payees: [{merchant_id: bank,", "1s, payees: [{merchant_id: bank,")
	pay(inYen, lost, 400)
	testkit.Equal(t, "the SEPA file", f.Bank.Submit(f.CLI("transfers", "export", "--file-id", "SEPA", "--only", "sepa")), nil)
	testkit.Equal(t, "the other file", f.Bank.Submit(f.CLI("transfers", "export", "--file-id", "OTHER", "--version", "3")), nil)
	f.Bank.Bookings = f.Bank.Bookings[1:2]

	importing := func(file string, flags ...string) string {
		return f.CLI(append([]string{"reconcile", "import", testkit.TempFile(t, file)}, flags...)...)
	}
	testkit.Contains(t, importing(fakes.RejectFile("SEPA", "DU01")), "Rejected as sent twice, so nothing was freed: 2")
	rejection := fakes.RejectTransfer("SEPA", closed, "AC04")
	testkit.Contains(t, importing(rejection, "--dry-run"), "Would be voided: 1")
	outsider := f.As(f.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}}))
	foreign := testbed.Must(outsider.Import(t.Context(), strings.NewReader(rejection), client.ImportOptions{}))
	testkit.Equal(t, "unknown to another tenant", foreign.TransferStatuses.Unknown, 1)
	task.AwaitBalance("open 0 300")

	testkit.Contains(t, importing(rejection), "AC04 account closed", "Call canary", "Voided, and their budget freed: 1")
	testkit.Contains(t, importing(rejection), "already_voided")
	f.ImportFile(f.Bank.Statement())
	testkit.Contains(t, importing(fakes.RejectTransfer("SEPA", paid, "AM04")), "Already charged, so nothing was freed: 1")
	task.AwaitBalance("open 0 200")

	testbed.Eventually(t, "the charge is missing", func() bool { return exceptionKinds(inYen) == "missing_charge" })
	importing(fakes.RejectFile("OTHER", "FF01"))
	inYen.AwaitBalance("open 0 0")
	testkit.Contains(t, f.CLI("transfers", "--status", "rejected"), closed, lost, "FF01 invalid file format")
	testkit.Equal(t, "the bank's text is in the log", strings.Contains(f.CLI("log", "export"), "canary"), false)
	_, stderr, _ = f.TryCLI("", "transfers", "export", "--file-id", "OTHER")
	testkit.Contains(t, stderr, "Do not send this file again")
}

func compareBills(t *testing.T, f *testkit.SpendingFixture) {
	provider := fakes.NewProvider()
	defer provider.Close()
	f.EditPolicy("version: 1\n", `version: 1
models:
  - {model_id: fast, api: openai, base_url: "`+provider.URL+`/v1", upstream_model: gpt-up, credential: llm, max_output_tokens: 100,
     max_input_tokens: 2000, usd_per_million: {input: 1000, output: 10000, cache_read: 100, cache_write: 1250}}
`)
	call := func(tenant, path, body string) { // costs $0.19, and $0.02 more with web search
		key := f.CreateKey(api.Grant{Tenant: tenant, Scopes: []string{"model:chat", "tool:web_search"}})
		response, answer := f.Send(key.Secret, "POST /openai/v1/"+path, body)
		testkit.Equal(t, answer, response.StatusCode, http.StatusOK)
	}
	f.EditPolicy("version: 1\n", "version: 1\ntools: [{tool_id: web_search, owner_team: t, execution_type: hosted, risk_tier: read_only, cost_per_call_usd: 0.01}]\n")
	call("acme", "chat/completions", `{"model":"fast","messages":[{"role":"user","content":"Hi"}]}`)
	call("globex", "responses", `{"model":"fast","input":"Hi","tools":[{"type":"web_search"}]}`)
	// The calls were made before the model moved to Azure, so OpenAI still bills them.
	f.EditPolicy(provider.URL+"/v1", "https://acme.openai.azure.com/openai/v1")

	// The bill covers the next day too, and only totals are checked, in case this runs across midnight.
	today := time.Now().UTC().Add(-time.Minute).Truncate(24 * time.Hour).Unix()
	bill := fmt.Sprintf("start_time,amount_value,amount_currency,line_item\n%[1]d,0.380000,usd,\"gpt-up-2026, input\"\n"+
		"%[1]d,0.02,usd,web search tool calls\n%[1]d,7.5,usd,\"o3-2025-04-16, output\"\n%[2]d,,,\n", today, today+86400)
	totals := func(remit *client.Client) string {
		result, err := remit.Import(t.Context(), strings.NewReader(bill), client.ImportOptions{})
		if err != nil {
			return err.Error()
		}
		compared := result.Bills[0]
		return fmt.Sprint(compared.BilledUSD, compared.MeteredUSD)
	}
	testbed.Eventually(t, "both calls are settled", func() bool { return totals(f.Root()) == "7.9 0.4" })
	testkit.Contains(t, f.CLI("reconcile", "import", testkit.TempFile(t, bill)), "openai billed $7.90, and Remit metered $0.40", "+$7.50")

	both := []string{"admin:reconcile", "admin:audit"}
	testkit.Equal(t, "a tenant's key", totals(f.As(f.CreateKey(api.Grant{Tenant: "acme", Scopes: both}))), "7.9 0.19")
	testkit.Contains(t, totals(f.As(f.CreateKey(api.Grant{Scopes: both[:1]}))), "admin:audit")
}

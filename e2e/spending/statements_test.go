package spending

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestABanksFilesAreTriedMappedAndCountedOnce(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("EUR", 50_000)
	nonce := task.Token("bank", 32_950).Nonce
	testbed.Must(f.As(f.Buyer).Transfer(t.Context(), nonce, api.TransferRequest{AmountMinor: 32_950}))
	importing := func(file string, flags ...string) string {
		stdout, stderr, _ := f.TryCLI(file, append([]string{"reconcile", "import", "-"}, flags...)...)
		return strings.Join(strings.Fields(stdout+stderr), " ")
	}

	today := time.Now().UTC()
	konto := fmt.Sprintf("Tag;Name;Zweck;Betrag\r\n%s;Fracht;Best. %s;-329,50\r\n%[1]s;M\xfcller;Miete;-900,00\r\n", today.Format("02.01.2006"), nonce)
	testkit.Contains(t, importing(konto), `the header has ["Tag" "Name" "Zweck" "Betrag"]`, "--map amount=TITLE")
	saved := filepath.Join(t.TempDir(), "bank.json")
	flags := strings.Fields("--dry-run --map date=Tag --map payee=Name --map text=Zweck --map amount=Betrag --map charges=negative --map currency=EUR")
	testkit.Contains(t, importing(konto, flags...), "line 3", "--encoding")
	testkit.Contains(t, importing(konto, append(flags, "--encoding", "windows-1252", "--save-mapping", saved)...),
		"Read as: csv", "2 0 1 1", "charge 2 1229.50 EUR", "unauthorized_charge", "Müller", "This was a dry run")
	testkit.Contains(t, f.CLI("exceptions"), "No exceptions")
	testkit.Contains(t, importing(konto, "--mapping", saved), "2 0 1 1", "any tasks that they have frozen")

	// The bank's other formats have the same two bookings.
	f.Bank.Bookings = []fakes.Booking{
		{Amount: "329.50", Currency: "EUR", EndToEndID: nonce, IBAN: testkit.PayeeIBAN},
		{Amount: "900.00", Currency: "EUR", EndToEndID: "NOTPROVIDED", IBAN: testkit.OtherIBAN},
	}
	mt940 := fmt.Sprintf(":20:1\n:25:%s\n:60F:C%sEUR1229,50\n:61:%[2]sD329,5NTRFNONREF\n:86:/EREF/%s/\n:61:%[2]sD900,NTRFNONREF\n:62F:C%[2]sEUR0,\n",
		fakes.BankAccount, today.Format("060102"), nonce)
	statement := strings.NewReplacer("camt.053", "camt.052", "BkToCstmrStmt", "BkToCstmrAcctRpt", "Stmt>", "Rpt>").Replace(f.Bank.Statement())
	testkit.Equal(t, "an MT940 and a camt.052", f.ImportFile(mt940)+", "+f.ImportFile(statement), "0 2 0 0, 0 2 0 0")

	// A dry run of several batches counts a row that they repeat once.
	route := "POST /v1/settlements/import?dry_run=true&mapping="
	file := "Nr,Sum\nfirst,1\n"
	for i := range 2500 {
		file += fmt.Sprintf("in-%d,1\n", i)
	}
	_, answer := f.Send(f.RootKey, route+url.QueryEscape(`{"id": "Nr", "amount": "Sum", "currency": "JPY", "charges": "negative"}`), file+"first,1")
	testkit.Contains(t, answer, `"imported":2501,"duplicates":1`, `{"type":"credit","currency":"JPY","records":2501,"amount_minor":2501}`)
	testkit.Equal(t, "a mapping that is not JSON", f.Status(f.RootKey, route+"amount", file), http.StatusUnprocessableEntity)
}

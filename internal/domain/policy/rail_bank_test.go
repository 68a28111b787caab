package policy

import (
	"strings"
	"testing"
)

func TestABankAccountIsCheckedForWhatItsTransfersNeed(t *testing.T) {
	const (
		dutch   = `"name":"Acme","iban":"NL91ABNA0417164300"`
		german  = `"name":"Søren & Co","iban":"DE89370400440532013000"`
		british = `"name":"Depot","iban":"GB82WEST12345698765432"`
		details = `,"bic":"ABNANL2A","address":{"street":"High Street","town":"Leeds","country":"GB"}`
	)
	for _, each := range []struct{ debtor, payee, errors, obstacleInEUR string }{
		{dutch, german, "", ""},
		{dutch + details, british + details, "", ""},
		{dutch, british, "payees[0].bic payees[0].address debtor.bic debtor.address", "payees[shop].bic"},
		{british, german + details, "debtor.bic debtor.address", "debtor.bic"},
		{british, british, "", "payees[shop].bic"},
		{dutch + strings.Replace(details, "High Street", "", 1), british + details, "debtor.address.street", "debtor.address.street"},
		{dutch, german + strings.Replace(details, `"GB"`, `"UK"`, 1), "payees[0].address.country", "address.country"},
		{dutch, german + strings.Replace(details, `"GB"`, `"GBR"`, 1), "payees[0].address.country", "address.country"},
		{dutch, german + strings.Replace(details, "Leeds", strings.Repeat("ß", 18), 1), "payees[0].address.town", "36 characters"},
		{dutch, strings.Replace(german, "Søren", "東京", 1), "payees[0].name", "U+6771"},
	} {
		loaded, err := Load([]byte(`{"version":1,"rails":{"bank":{"debtor":{` + each.debtor + `},"payees":[{"merchant_id":"shop",` + each.payee + `}]}}}`))
		if err != nil {
			t.Fatalf("%+v does not open as a stored policy: %v", each, err)
		}
		var paths []string
		for _, field := range loaded.Rails.Bank.section().Errors {
			paths = append(paths, field.Path)
		}
		obstacle := loaded.Rails.Bank.Obstacle("shop", "EUR")
		if strings.Join(paths, " ") != each.errors || !strings.Contains(obstacle, each.obstacleInEUR) || (obstacle == "") != (each.obstacleInEUR == "") {
			t.Errorf("%+v has the errors %v and the obstacle %q", each, paths, obstacle)
		}
	}
}

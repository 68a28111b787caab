package issuer

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func init() {
	// report FILE VERDICT [TOKEN:VERDICT ...] [count=] [tenant=] [dry=true] gives the result of each rejection, and then
	// how many warnings there are. The verdict none is no status, and duplicate a rejection as a duplicate.
	commandRows["report"] = func(r *row) (string, error) {
		report := commands.TransferReport{FileID: r.args[0], BankStatus: bankStatus(r.args[1]), Count: int(number(r.option("count", "0")))}
		for _, stated := range r.args[2:] {
			token, verdict, _ := strings.Cut(stated, ":")
			report.Payments = append(report.Payments, commands.PaymentStatus{EndToEndID: payment.NonceOf(token), BankStatus: bankStatus(verdict)})
		}
		request := commands.TransferReports{Reports: []commands.TransferReport{report}, Tenant: r.options["tenant"], DryRun: r.options["dry"] != ""}
		statuses, err := r.bank().Report(r.t.Context(), by(r.option("key", "operator"), request))
		var words []string
		for _, rejection := range statuses.Rejections {
			words = append(words, fmt.Sprintf("%s:%s", r.state.tokens[rejection.Nonce].CallID, rejection.Result))
		}
		return strings.Join(append(words, fmt.Sprint("warnings=", len(statuses.Warnings))), " "), err
	}
}

func bankStatus(verdict string) commands.BankStatus {
	switch verdict {
	case "none":
		return commands.BankStatus{}
	case "duplicate":
		return commands.BankStatus{Verdict: commands.BankRejected, ReasonCode: "DU01", Duplicate: true}
	default:
		return commands.BankStatus{Verdict: commands.BankVerdict(verdict), ReasonCode: "AC04"}
	}
}

// twoExported leaves the transfers A and B in the file F, and C pending.
const twoExported = `
	buy      A bank-shop 1000 EUR
	buy      B bank-shop 1000 EUR
	buy      C bank-shop 1000 EUR
	transfer A 600  -> accepted
	transfer B 300  -> accepted
	export   F      -> transfers=2 held=0
	transfer C 100  -> accepted
`

func TestARejectionVoidsItsTransferOnce(t *testing.T) {
	runTable(t, twoExported+`
		report   F partial A:rejected dry=true  -> A:voided warnings=0
		events                                  -> none
		report   F partial A:rejected           -> A:voided warnings=0
		show     A                              -> revoked held=0 spent=0
		show     B                              -> used held=0 spent=300
		transfers                               -> rejected exported pending
		transfer A 600                          -> revoked
		report   F partial A:rejected           -> A:already_voided warnings=0
		events                                  -> none
		report   F none A:accepted              -> warnings=1
		report   other-id none B:rejected C:rejected  -> B:voided warnings=0  # C is in no file
		transfers                               -> rejected rejected pending
		export   F                              -> transfers=2 held=0
		export   G                              -> transfers=1 held=0
	`)
}

func TestARejectedFileVoidsTheTransfersThatItDoesNotExcept(t *testing.T) {
	runTable(t, twoExported+`
		report F rejected A:accepted dry=true             -> B:voided warnings=0
		report F rejected A:rejected count=1 dry=true     -> A:voided warnings=1  # the bank has split the file
		report F rejected X:rejected                      -> warnings=1           # another program's file with this id
		report F partial                                  -> warnings=1
		report F pending                                  -> warnings=0
		report F accepted                                 -> warnings=0
		report G rejected                                 -> warnings=1
		transfers                                         -> exported exported pending
		report F rejected count=2                         -> A:voided B:voided warnings=0
		transfers                                         -> rejected rejected pending
	`)
}

func TestARejectionFreesNothingThatMayBePaid(t *testing.T) {
	runTable(t, twoExported+`
		report F duplicate                       -> A:duplicate B:duplicate warnings=0
		report F rejected A:duplicate            -> A:duplicate B:duplicate warnings=0
		report F none A:settled A:rejected       -> warnings=0
		settle A charge 600 use=bank
		report F partial A:rejected              -> A:charged warnings=0
		report F rejected                        -> A:charged B:duplicate warnings=0  # the bank has paid from this file
		transfers                                -> exported exported pending
		show   A                                 -> settled held=0 spent=600
		show   B                                 -> used held=0 spent=300
	`)
}

func TestARejectionReachesOnlyTheKeysOwnTenant(t *testing.T) {
	runTable(t, twoExported+`
		report F rejected A:rejected tenant=globex  -> warnings=1
		report F rejected key=agent                 -> error forbidden
		transfers                                   -> exported exported pending
	`)

	f := newFixture(t)
	f.fold(f.log.CreateKey("clerk", api.Grant{Tenant: "globex", Scopes: []string{scope.AdminReconcile}}))
	nonce := f.buy("A", api.Purchase{MerchantID: "bank-shop", AmountCeilingMinor: 100, Currency: "EUR", MaxUses: 1})
	testbed.Must(f.transfer(nonce, 100, ""))
	testbed.Must(f.export("F"))
	ask := func(fileID, id string) string {
		named := []commands.PaymentStatus{{EndToEndID: id, BankStatus: bankStatus("rejected")}}
		reports := []commands.TransferReport{{FileID: fileID, BankStatus: bankStatus("rejected"), Payments: named}}
		answer := testbed.Must(f.bank().Report(t.Context(), by("clerk", commands.TransferReports{Reports: reports})))
		return strings.ReplaceAll(fmt.Sprint(answer), `"`+fileID+`"`, "")
	}
	if foreign, unknown := ask("F", nonce), ask("G", payment.NonceOf("X")); foreign != unknown {
		t.Errorf("another tenant's transfer gives %s, and an unknown one %s", foreign, unknown)
	}
}

const (
	swissIBAN = "CH9300762011623852957"
	// abroad replaces the bank rail's accounts with a Dutch and a Swiss one that have their details.
	abroad = `
    debtor: {name: Acme, iban: NL91ABNA0417164300, bic: abnanl2a, address: {street: Damrak, town: Amsterdam, country: nl}}
    payees:
      - merchant_id: bank-shop
        name: Müller & Söhne
        iban: ` + swissIBAN + `
        bic: UBSWCHZH80A
        address: {street: Bahnhofstraße, building_number: 1, postal_code: 0801, town: Zürich, country: CH}
`
)

var policyAbroad = regexp.MustCompile(`\n    debtor: .*\n.*\n`).ReplaceAllLiteralString(testPolicy, abroad)

func TestAFileHasTheDetailsOfItsTimeAndNoEventHasThem(t *testing.T) {
	f := newFixture(t)
	f.fold(f.log.Apply(policyAbroad))
	testbed.Must(f.transfer(f.buy("A", api.Purchase{MerchantID: "bank-shop", AmountCeilingMinor: 100, Currency: "EUR", MaxUses: 1}), 100, "№ 5"))
	first := testbed.Must(f.export("F")).XML
	compact := regexp.MustCompile(`>\s+<`).ReplaceAllString(first, "><")
	for _, want := range []string{
		"<SvcLvl><Cd>SEPA</Cd></SvcLvl>",
		"<DbtrAgt><FinInstnId><BICFI>ABNANL2A</BICFI></FinInstnId></DbtrAgt><ChrgBr>SLEV</ChrgBr>",
		"<CdtrAgt><FinInstnId><BICFI>UBSWCHZH80A</BICFI></FinInstnId></CdtrAgt><Cdtr><Nm>Muller + Sohne</Nm><PstlAdr><StrtNm>Bahnhofstrasse</StrtNm>" +
			"<BldgNb>1</BldgNb><PstCd>0801</PstCd><TwnNm>Zurich</TwnNm><Ctry>CH</Ctry></PstlAdr></Cdtr>",
		"<Ustrd>No 5</Ustrd>",
	} {
		if !strings.Contains(compact, want) {
			t.Errorf("the file lacks %s:\n%s", want, first)
		}
	}

	f.fold(f.log.Apply(testPolicy))
	f.state = f.replay()
	f.resume()
	if again := testbed.Must(f.export("F")).XML; again != first {
		t.Errorf("after the payee has changed, the file is\n%s", again)
	}
	if logged := testbed.Must(json.Marshal(recorded[events.Data](f, 0))); strings.Contains(string(logged), "Bahnhof") {
		t.Errorf("an address is in the issuer's events: %s", logged)
	}
}

func TestAStoredPolicyThatLacksDetailsMakesNoTransferUntilItIsCorrected(t *testing.T) {
	f := newFixture(t)
	f.fold(f.log.Apply(policyAbroad))
	purchase := api.Purchase{MerchantID: "bank-shop", AmountCeilingMinor: 100, Currency: "EUR", MaxUses: 1}
	testbed.Must(f.transfer(f.buy("A", purchase), 100, ""))
	second := f.buy("B", purchase)

	stored := testbed.Must(f.state.Policy.Document.JSON())
	f.state.Policy = testbed.Must(policy.Load([]byte(strings.Replace(string(stored), `"bic":"UBSWCHZH80A",`, "", 1))))
	refused := testbed.Must(f.transfer(second, 100, ""))
	if refused.Result != api.Refused || !strings.Contains(refused.Message, "rails.bank.payees[bank-shop].bic is missing") {
		t.Errorf("the transfer gets %+v", refused)
	}
	if file := testbed.Must(f.export("F")); file.Transfers != 0 || file.Held != 1 {
		t.Errorf("the earlier transfer is not held: %+v", file)
	}

	f.fold(f.log.Apply(policyAbroad))
	testbed.Must(f.transfer(second, 100, ""))
	if file := testbed.Must(f.export("F")); file.Transfers != 2 {
		t.Errorf("once the policy is corrected, the file is %+v", file)
	}
}

func TestARemittanceThatCannotBeConvertedUsesNothingUp(t *testing.T) {
	runTable(t, `
		buy      A bank-shop 1000 EUR
		transfer A 600 text=請求書                        -> error invalid
		transfer A 600 text=`+strings.Repeat("€", 47)+`  -> error invalid
		transfer A 600 text=`+strings.Repeat("€", 46)+`  -> accepted
	`)
}

package statement

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

// samples is a folder of public camt files, which is kept outside the repository. Its expected.json says what each holds.
var samples = testbed.Path("../shared/samples") + "/"

type object = map[string]any

// orNull returns a text as expected.json has it, where a missing one is null.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (a amount) described() object {
	minor, currency, err := a.minor()
	if err != nil {
		return nil
	}
	return object{"amount_minor": minor, "currency": currency}
}

func (p party) described() object {
	return object{"name": orNull(p.name), "account": orNull(cmp.Or(p.iban, p.otherID))}
}

// describe returns everything that the parser has read, in the form of expected.json, and the sum of the booked
// amounts.
func describe(text *bufio.Reader) (all object, booked int64, err error) {
	var statements, entries, transactions []object
	var netMovement int64
	all, index := object{}, 0
	err = (&camtParser{onReport: func(r *report) error {
		described := object{"id": r.id, "account": r.account, "balances_add_up": nil}
		if addsUp, known := r.addsUp(netMovement); known {
			described["balances_add_up"] = addsUp
		}
		all["version"] = r.version
		statements = append(statements, described)
		netMovement, index = 0, 0
		return nil
	}, onEntry: func(r *report, e *entry) error {
		minor, currency, err := e.amount.minor()
		common := func(more object) object {
			more["statement"], more["entry"], more["booking_date"] = r.index, index, orNull(fmt.Sprintf("%.10s", e.bookedAt))
			more["status"], more["reversal"] = e.status, e.reversal
			return more
		}
		described := common(object{
			"amount_minor": minor, "currency": currency, "credit_debit": e.direction, "booking_raw": orNull(e.bookedAt),
			"acct_svcr_ref": orNull(e.bankReference),
			"sub_family":    orNull(e.subFamily), "batch_pmt_inf_id": orNull(e.batchInfo),
			"tx_details": len(e.details), "details_add_up": nil,
		})
		sum, comparable := int64(0), len(e.details) > 0
		for i := range max(len(e.details), 1) {
			d := append(slices.Clone(e.details), detail{})[i]
			own, in, err := cmp.Or(d.amount, d.transacted).minor()
			sum, comparable = sum+own*int64(strings.Count(in, currency)), comparable && err == nil
			each := common(object{
				"detail": i, "amount_minor": minor, "currency": currency, "credit_debit": e.direction,
				"end_to_end_id": orNull(d.endToEndID), "uetr": orNull(d.uetr),
				"return_reason": orNull(d.returnReason), "instructed": d.instructed.described(),
				"creditor": d.creditor.described(), "debtor": d.debtor.described(),
			})
			switch parts := e.shares(signed(minor, e.direction), currency); {
			case len(e.details) == 0:
				each["detail"] = nil
			case len(e.details) > len(parts):
				each["amount_minor"], each["currency"] = nil, nil
			default:
				each["amount_minor"] = max(parts[i].signed, -parts[i].signed)
			}
			transactions = append(transactions, each)
		}
		if comparable {
			described["details_add_up"] = sum == minor
		}
		entries = append(entries, described)
		index++
		if e.status == "BOOK" {
			netMovement += signed(minor, e.direction)
			booked += minor
		}
		return err
	}}).parse(text)
	all["statements"], all["entries"], all["transactions"] = statements, entries, transactions
	return all, booked, err
}

func TestThePublicSamplesReadAsExpected(t *testing.T) {
	written, err := os.ReadFile(samples + "expected.json")
	if err != nil {
		t.Skip("../shared/samples is absent")
	}
	var expected struct{ Files map[string]object }
	if err := json.Unmarshal(written, &expected); err != nil || len(expected.Files) == 0 {
		t.Fatal("expected.json lists no files:", err)
	}
	for name, want := range expected.Files {
		file := string(testbed.Must(os.ReadFile(samples + name)))
		all, booked, err := describe(bufio.NewReader(strings.NewReader(file)))
		var got object
		if err := cmp.Or(err, json.Unmarshal(testbed.Must(json.Marshal(all)), &got)); err != nil {
			t.Fatal(name, err)
		}
		for part := range want {
			if !reflect.DeepEqual(got[part], want[part]) {
				t.Errorf("%s has the %s\n%v\nwant\n%v", name, part, got[part], want[part])
			}
		}
		ids := map[string]bool{}
		for _, record := range recordsOf(testbed.Must(Read(strings.NewReader(file), int64(len(file)), Options{}))) {
			booked -= abs(record.AmountMinor)
			if ids[record.SettlementID] {
				t.Errorf("%s has the id %s twice", name, record.SettlementID)
			}
			ids[record.SettlementID] = true
		}
		if booked != 0 {
			t.Errorf("the records of %s are %d short of its booked entries", name, booked)
		}
	}
}

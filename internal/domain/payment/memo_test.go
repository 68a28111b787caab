package payment

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestTheArgumentsOfAPurchaseKeepTheirForm(t *testing.T) {
	const terms = `{"task_id":"restock","merchant_id":"shop","amount_ceiling_minor":5,"currency":"EUR","max_uses":1`
	purchase := api.Purchase{MerchantID: "shop", AmountCeilingMinor: 5, Currency: "EUR", MaxUses: 1}
	for memo, want := range map[Memo]string{
		{}:                       terms + `}`,
		{Memo: "a \"b\"\n"}:      terms + `,"memo":"a \"b\"\n"}`,
		{OrderReference: "PO-1"}: terms + `,"order_reference":"PO-1"}`,
		{Memo: "Bücher", OrderReference: "№1"}: terms + `,"memo":"Bücher","order_reference":"№1"}`,
	} {
		if got := string(Arguments("restock", purchase, memo)); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestAMemoIsLimitedInCharacters(t *testing.T) {
	for name, c := range map[string]struct {
		memo  Memo
		valid bool
	}{
		"the longest":              {Memo{strings.Repeat("語", api.MaxMemoLength), strings.Repeat("語", api.MaxOrderReferenceLength)}, true},
		"several lines":            {Memo{Memo: "a\r\n\tb"}, true},
		"a longer memo":            {Memo{Memo: strings.Repeat("x", api.MaxMemoLength+1)}, false},
		"a longer reference":       {Memo{OrderReference: strings.Repeat("x", api.MaxOrderReferenceLength+1)}, false},
		"a reference of two lines": {Memo{OrderReference: "a\nb"}, false},
		"not UTF-8":                {Memo{Memo: "\xff"}, false},
	} {
		if err := c.memo.Check(); (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

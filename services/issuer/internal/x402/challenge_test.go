package x402

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	testNetwork = "eip155:8453"
	testPayee   = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C"
	goodOffer   = `{"scheme":"exact","network":"eip155:8453","asset":"0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",` +
		`"payTo":"` + testPayee + `","amount":"100","maxTimeoutSeconds":60,"extra":{"name":"USD Coin"}}`
	goodChallenge = `{"x402Version":2,"resource":{"url":"https://a.example/1"},"accepts":[` + goodOffer + `]}`
)

// judged returns the offer that is paid for a challenge in its header, or why none is.
func judged(text string) (*Challenge, *Offer, string) {
	challenge, err := ReadChallenge([]byte(`"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"`))
	if errors.Is(err, errAmbiguous) {
		return nil, nil, "bad_challenge"
	} else if err != nil {
		return nil, nil, "invalid"
	}
	offer, amount, objection := chooseOffer(challenge, testNetwork, testPayee)
	return challenge, offer, strings.TrimPrefix(fmt.Sprint(amount, objection), "0")
}

func TestOnlyWhatIsJudgedIsReadStrictly(t *testing.T) {
	const accepts, version, amount = `"accepts":[`, `"x402Version":2`, `"amount":"100"`
	wallet, _ := OpenWallet(strings.Repeat("11", 32))
	for _, test := range []struct{ old, replacement, want string }{
		{accepts, accepts + `null,7,"x",[],{},`, "100"},
		{accepts, accepts + `{"scheme":"upto","network":"eip155:8453","amount":1,"amount":{},"PayTo":[],"extra":"x"},`, "100"},
		{accepts, accepts + `{"scheme":"exact","network":"eip155:84532","amount":"1","amount":"2","extra":{"version":2}},`, "100"},
		{accepts, accepts + `{"scheme":{},"network":null},`, "100"},
		{accepts, accepts + strings.Replace(goodOffer, `"100"`, `1`, 1) + ",", "100"},
		{version, version + `,"error":null,"error":1,"Other":{"a":1,"a":2}`, "100"},
		{version, version + `,"extensions":{"a":1e999,"a":"\ud800","b":"` + "\xff" + `"}`, "100"},
		{version, version + `,"extensions":null`, "100"},
		{`{"url":"https://a.example/1"}`, `null`, "100"},
		{`{"name":"USD Coin"}`, `null`, "100"},
		{`"USD Coin"`, `null,"decimals":6,"decimals":"6"`, "100"},
		{amount, amount + `,"outputSchema":{"a":1,"a":1},"x":1,"X":2`, "100"},
		{`:60`, `:6e1`, "100"},

		{version, version + "," + version, "bad_challenge"},
		{accepts, `"Accepts":[],` + accepts, "bad_challenge"},
		{accepts, `"resource":{},` + accepts, "bad_challenge"},
		{amount, amount + `,"amount":"1"`, "bad_challenge"},
		{amount, amount + `,"\u0061mount":"1"`, "bad_challenge"},
		{amount, amount + `,"payto":"0x1"`, "bad_challenge"},
		{amount, amount + `,"aſſet":"0x1"`, "bad_challenge"},
		{amount, amount + `,"network":"solana"`, "bad_challenge"},
		{amount, amount + `,"scheme":"upto"`, "bad_challenge"},
		{`"maxTimeoutSeconds"`, `"MaxTimeoutSeconds"`, "bad_challenge"},
		{`"USD Coin"`, `"USD Coin","AssetTransferMethod":"permit2"`, "bad_challenge"},

		{`"100"`, `100`, "wrong_rail"},
		{`:60`, `:0`, "wrong_rail"},
		{`:60`, `:"60"`, "wrong_rail"},
		{version, `"x402Version":"2"`, "invalid"},
		{`]}`, `]}{}`, "invalid"},
	} {
		challenge, offer, got := judged(strings.Replace(goodChallenge, test.old, test.replacement, 1))
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.replacement, got, test.want)
		}
		if offer == nil {
			continue
		}
		header, err := challenge.Pay(offer, wallet, Asset(policy.X402Networks[testNetwork]), Transfer{})
		payment, _ := base64.StdEncoding.DecodeString(header)
		if err != nil || !strings.Contains(string(payment), string(offer.raw)) || !strings.Contains(string(payment), string(challenge.extensions)) {
			t.Errorf("%s: the payment is %s (%v)", test.replacement, payment, err)
		}
	}
}

func TestAPaymentIsIdentifiedByWhatItEchoes(t *testing.T) {
	challenge, offer, _ := judged(goodChallenge)
	first := challenge.hashWith(offer)
	for _, test := range []struct {
		old, replacement string
		same             bool
	}{
		{`"x402Version":2`, ` "error" : "try again", "x402Version" : 2`, true},
		{`"scheme":"exact","network":"eip155:8453"`, `"network":"eip155:8453", "scheme":"exact"`, true},
		{`example/1`, `example\/1`, true},
		{`"accepts":[`, `"accepts":[{},`, true},
		{`example/1`, `example/2`, false},
		{`:60`, `:61`, false},
		{`"accepts"`, `"extensions":{"order":2},"accepts"`, false},
	} {
		challenge, offer, _ := judged(strings.Replace(goodChallenge, test.old, test.replacement, 1))
		if same := challenge.hashWith(offer) == first; same != test.same {
			t.Errorf("%s: the same payment: %t", test.replacement, same)
		}
	}
}

func TestASignatureEndsWithItsOfferOrItsToken(t *testing.T) {
	now := time.Unix(1000, 900_000_000)
	for timeout, want := range map[string]int64{"60": 1060, "60.9": 1060, "900": 1300, "1e300": 1300, "null": 1300} {
		_, offer, _ := judged(strings.Replace(goodChallenge, ":60", ":"+timeout, 1))
		if got := offer.validBefore(now, time.Unix(1300, 0)); got != want {
			t.Errorf("%s: got %d, want %d", timeout, got, want)
		}
	}
}

package issuer

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

func TestASignatureIsForOneResourceAndEndsWithItsOffer(t *testing.T) {
	f := newFixture(t)
	nonce := f.buy("A", api.Purchase{MerchantID: "x402-shop", AmountCeilingMinor: 1000, Currency: "USDC", MaxUses: 1})
	pay := func(resource string) api.X402Payment {
		const format = `{"x402Version":2,"resource":{"url":%q},` +
			`"accepts":[{"scheme":"exact","network":%q,"asset":%q,"payTo":%q,"amount":"100","maxTimeoutSeconds":60}]}`
		challenge := fmt.Appendf(nil, format, resource, chainNetwork, policy.X402Networks[chainNetwork].Address, merchantAddress)
		request := commands.OnToken[api.X402Request]{Nonce: nonce, Request: api.X402Request{PaymentRequired: challenge}}
		return testbed.Must(x402.NewHandler(f.host).Pay(t.Context(), by(f.agent, request)))
	}
	heldAfter := func(wait time.Duration) int64 {
		f.tick(wait)
		payer := recorded[*events.TokenUsed](f, 0)[0].Payer
		f.append(events.Issuer, x402.VoidUnused(f.state, payer, f.Now())...)
		held, _ := f.state.tokens[nonce].Counts()
		return held
	}

	f.tick(time.Minute)
	first := pay("https://a.example/1")
	signed := string(testbed.Must(base64.StdEncoding.DecodeString(first.PaymentSignature)))
	if !strings.Contains(signed, fmt.Sprintf(`"validBefore":"%d"`, f.Now().Unix()+60)) {
		t.Errorf("at %d, the payment is %s", f.Now().Unix(), signed)
	}
	if held := heldAfter(59 * time.Second); held != 100 {
		t.Errorf("%d is held while the signature is valid", held)
	}
	f.state = f.replay()
	if again := pay("https://a.example/1"); !again.Replayed || again.PaymentSignature != first.PaymentSignature {
		t.Errorf("the retry gets %+v", again)
	}
	if other := pay("https://a.example/2"); other.Reason != api.ReasonAlreadyUsed || other.PaymentSignature != "" {
		t.Errorf("another resource gets %+v", other)
	}
	if held := heldAfter(time.Second); held != 0 {
		t.Errorf("%d is held once the signature has ended", held)
	}
	if late := pay("https://a.example/1"); late.Reason != api.ReasonAlreadyUsed || late.PaymentSignature != "" {
		t.Errorf("once its hold is freed, the token gets %+v", late)
	}
}

func TestThePolicyKnowsWhichRailsPayOnce(t *testing.T) {
	for _, each := range newState().rails {
		if traits := each.Traits(); traits.SingleUse != (policy.Route{Rail: traits.Name}).IsSingleUse() {
			t.Errorf("the policy and the issuer disagree about %s", traits.Name)
		}
	}
}

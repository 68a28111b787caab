package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAChallengeIsHeldAgainstTheTokenBeforeAnythingIsSigned(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("USDC", 1_000_000)
	token := e.token("x402", 10_000)
	good := string(must(base64.StdEncoding.DecodeString(fakes.Challenge(payTo, 10_000))))
	pay := func(challenge string) (int, api.X402Payment) {
		response, answer := s.send(s.buyer.Secret, "POST /v1/spend-tokens/"+token.Nonce+"/x402", `{"payment_required":`+challenge+`}`)
		return response.StatusCode, decode[api.X402Payment](answer)
	}
	for _, each := range [][3]string{
		{`"10000"`, `"10001"`, "over_ceiling"}, {`"10000"`, `"99999999999999999999999"`, "over_ceiling"}, {`"10000"`, `"-1"`, "wrong_rail"},
		{`"10000"`, `"0"`, "wrong_rail"}, {payTo, otherPayTo, "merchant_mismatch"}, {fakes.ChainUSDC, otherPayTo, "currency_mismatch"},
		{`"USDC"`, `"Other Coin"`, "currency_mismatch"}, {"84532", "8453", "wrong_rail"}, {"exact", "upto", "wrong_rail"},
		{`"name"`, `"assetTransferMethod":"permit2","name"`, "wrong_rail"},
	} {
		_, refused := pay(strings.ReplaceAll(good, each[0], each[1]))
		equal(t, each[1], string(refused.Reason)+refused.PaymentSignature, each[2])
	}
	for _, malformed := range []string{`"no base64"`, "7", "null", strings.Replace(good, `"x402Version":2`, `"x402Version":1`, 1)} {
		status, _ := pay(malformed)
		equal(t, malformed, status, http.StatusUnprocessableEntity)
	}

	_, paid := pay(good)
	_, signed, _, err := fakes.ReadPayment(paid.PaymentSignature)
	window := must(s.root().Token(t.Context(), token.Nonce))
	equal(t, "the header", err, nil)
	equal(t, "the authorization", signed, fakes.Authorization{
		From: fakes.WalletAddress, To: payTo, Value: "10000", ValidAfter: fmt.Sprint(window.NotBefore.Unix()), ValidBefore: fmt.Sprint(window.NotAfter.Unix()),
		Nonce: fmt.Sprintf("0x%x", "remit:"+token.Nonce),
	})

	// The merchant settles, and answers 402 all the same. The retry is the same payment, and the chain says what happened.
	equal(t, "the settlement", s.chain.Settle(paid.PaymentSignature), nil)
	_, again := pay(good)
	equal(t, "the retry", again.PaymentSignature == paid.PaymentSignature && again.Replayed, true)
	contains(t, fmt.Sprint(s.chain.Settle(again.PaymentSignature)), "is used")
	e.comesTo("open 0 10000")

	// Another wallet would have nonces of its own.
	s.Env = append(s.Env, "REMIT_SECRET_WALLET="+strings.Repeat("11", 32))
	s.restart()
	_, again = pay(good)
	equal(t, "signed with another wallet", again.PaymentSignature, "")
	equal(t, "the wallet's key is on disk", s.onDisk(fakes.WalletKey[2:]), false)
}

func TestASignatureIsHeldUntilAFinalBlockShowsItUnused(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("USDC", 1000)
	s.chain.StallFinality(true)
	token := e.token("x402", 1000, lasting("3s"))
	must(s.as(s.buyer).PayX402(t.Context(), token.Nonce, fakes.Challenge(payTo, 600)))
	s.cli("tokens", "revoke", token.Nonce)
	equal(t, "signed again once revoked", must(s.as(s.buyer).PayX402(t.Context(), token.Nonce, fakes.Challenge(payTo, 600))).PaymentSignature, "")
	time.Sleep(time.Until(must(s.root().Token(t.Context(), token.Nonce)).NotAfter))

	// What leaves the wallet in another way is flagged, which also shows that the chain has been read past the window.
	s.chain.Transfer(otherPayTo, "0")
	s.chain.Transfer(otherPayTo, "5000000")
	testbed.Eventually(t, "the transfer is flagged", func() bool { return strings.Contains(s.cli("exceptions"), "5.000000 USDC") })
	e.stands("open 600 0")
	s.restart()
	s.chain.StallFinality(false)
	e.comesTo("open 0 0")
	equal(t, "exceptions", strings.Count(s.cli("exceptions"), "unauthorized_charge"), 1)
}

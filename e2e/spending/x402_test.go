package spending_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAChallengeIsCheckedAgainstTheTokenBeforeAnythingIsSigned(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("USDC", 1_000_000)
	token := task.Token("x402", 10_000)
	good := string(testbed.Must(base64.StdEncoding.DecodeString(fakes.Challenge(testkit.PayTo, 10_000))))
	pay := func(challenge string) (int, api.X402Payment) {
		response, answer := f.Send(f.Buyer.Secret, "POST /v1/spend-tokens/"+token.Nonce+"/x402", `{"payment_required":`+challenge+`}`)
		return response.StatusCode, testkit.Decode[api.X402Payment](answer)
	}
	for _, each := range [][3]string{
		{`"10000"`, `"10001"`, "over_ceiling"}, {`"10000"`, `"99999999999999999999999"`, "over_ceiling"}, {`"10000"`, `"-1"`, "wrong_rail"},
		{`"10000"`, `"0"`, "wrong_rail"}, {testkit.PayTo, testkit.OtherPayTo, "merchant_mismatch"},
		{fakes.ChainUSDC, testkit.OtherPayTo, "currency_mismatch"},
		{`"USDC"`, `"Other Coin"`, "currency_mismatch"}, {"84532", "8453", "wrong_rail"}, {"exact", "upto", "wrong_rail"},
		{`"name"`, `"assetTransferMethod":"permit2","name"`, "wrong_rail"},
	} {
		_, refused := pay(strings.ReplaceAll(good, each[0], each[1]))
		testkit.Equal(t, each[1], string(refused.Reason)+refused.PaymentSignature, each[2])
	}
	for _, malformed := range []string{`"no base64"`, "7", "null", strings.Replace(good, `"x402Version":2`, `"x402Version":1`, 1)} {
		status, _ := pay(malformed)
		testkit.Equal(t, malformed, status, http.StatusUnprocessableEntity)
	}

	asked := time.Now().Unix()
	_, paid := pay(good)
	_, signed, _, err := fakes.ReadPayment(paid.PaymentSignature)
	window := testbed.Must(f.Root().Token(t.Context(), token.Nonce))
	testkit.Equal(t, "the header", err, nil)
	signedAt := testbed.Must(strconv.ParseInt(signed.ValidBefore, 10, 64)) - 60
	testkit.Equal(t, "it ends with the offer's timeout", signedAt >= asked && signedAt <= time.Now().Unix(), true)
	testkit.Equal(t, "the authorization", signed, fakes.Authorization{
		From: fakes.WalletAddress, To: testkit.PayTo, Value: "10000",
		ValidAfter: fmt.Sprint(window.NotBefore.Unix()), ValidBefore: signed.ValidBefore,
		Nonce: fmt.Sprintf("0x%x", "remit:"+token.Nonce),
	})

	// The merchant settles, and answers 402 all the same. The retry is the same payment, and the chain says what happened.
	testkit.Equal(t, "the settlement", f.Chain.Settle(paid.PaymentSignature), nil)
	_, again := pay(good)
	testkit.Equal(t, "the retry", again.PaymentSignature == paid.PaymentSignature && again.Replayed, true)
	testkit.Contains(t, fmt.Sprint(f.Chain.Settle(again.PaymentSignature)), "is used")
	task.AwaitBalance("open 0 10000")

	// Another wallet would have nonces of its own.
	f.Env = append(f.Env, "REMIT_SECRET_WALLET="+strings.Repeat("11", 32))
	f.Restart()
	_, again = pay(good)
	testkit.Equal(t, "signed with another wallet", again.PaymentSignature, "")
	testkit.Equal(t, "the wallet's key is on disk", f.OnDisk(fakes.WalletKey[2:]), false)
}

func TestASignatureIsHeldUntilAFinalBlockShowsItUnused(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("USDC", 1000)
	f.Chain.StallFinality(true)
	token := task.Token("x402", 1000, testkit.WithTTL("3s"))
	testbed.Must(f.As(f.Buyer).PayX402(t.Context(), token.Nonce, fakes.Challenge(testkit.PayTo, 600)))
	f.CLI("tokens", "revoke", token.Nonce)
	testkit.Equal(t, "signed again once revoked",
		testbed.Must(f.As(f.Buyer).PayX402(t.Context(), token.Nonce, fakes.Challenge(testkit.PayTo, 600))).PaymentSignature, "")
	time.Sleep(time.Until(testbed.Must(f.Root().Token(t.Context(), token.Nonce)).NotAfter))

	// What leaves the wallet in another way is flagged, which also shows that the chain has been read past the window.
	f.Chain.Transfer(testkit.OtherPayTo, "0")
	f.Chain.Transfer(testkit.OtherPayTo, "5000000")
	testbed.Eventually(t, "the transfer is flagged", func() bool { return strings.Contains(f.CLI("exceptions"), "5.000000 USDC") })
	task.CheckBalance("open 600 0")
	f.Restart()
	f.Chain.StallFinality(false)
	task.AwaitBalance("open 0 0")
	testkit.Equal(t, "exceptions", strings.Count(f.CLI("exceptions"), "unauthorized_charge"), 1)
}

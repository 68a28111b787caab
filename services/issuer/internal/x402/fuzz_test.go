package x402

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func plainJSON(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // what is no JSON is nil
	return value
}

func FuzzAChallengeReadsAsItsHeaderDoesAndIsEchoedWhole(f *testing.F) {
	const offer = `{"scheme":"exact","network":"eip155:8453","amount":"10000","payTo":"0xaa","maxTimeoutSeconds":1e2,"extra":{"name":"USD Coin"}}`
	for _, seed := range []string{`{"x402Version":2,"resource":{"url":"u"},"accepts":[` + offer + `]}`, `{"x402Version":2,"accepts":[null,{}]}`, `{"x402Version":2,"accepts":[{}]} `, `null`} {
		f.Add([]byte(seed))
	}
	wallet, _ := OpenWallet(strings.Repeat("11", 32))
	f.Fuzz(func(t *testing.T, given []byte) {
		if _, isHeader := plainJSON(given).(string); isHeader {
			return
		}
		header := base64.StdEncoding.EncodeToString(given)
		challenge, err := ReadChallenge(given)
		if fromHeader, headerErr := ReadChallenge([]byte(`"` + header + `"`)); !reflect.DeepEqual(fromHeader, challenge) {
			t.Fatalf("got %+v (%v), and from its header %+v (%v)", challenge, err, fromHeader, headerErr)
		}
		if _, err := ReadChallenge([]byte(`"` + header + `!"`)); err == nil {
			t.Error("a header that is no base64 is taken")
		}
		if err != nil {
			return
		}
		signature, err := challenge.Pay(&challenge.Accepts[0], wallet, Asset(policy.X402Networks["eip155:8453"]), Transfer{From: wallet.Address, To: wallet.Address})
		decoded, _ := base64.StdEncoding.DecodeString(signature)
		payment, _ := plainJSON(decoded).(map[string]any)
		asked := plainJSON(given).(map[string]any)
		if err != nil || !reflect.DeepEqual([]any{payment["accepted"], payment["resource"]}, []any{asked["accepts"].([]any)[0], asked["resource"]}) {
			t.Errorf("the payment is %v (%v)", payment, err)
		}
	})
}

// cannedNode answers each method with a result.
type cannedNode map[string]string

func (n cannedNode) RoundTrip(request *http.Request) (*http.Response, error) {
	var asked struct{ Method string }
	err := json.NewDecoder(request.Body).Decode(&asked)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"result":` + n[asked.Method] + `}`))}, err
}

func FuzzANodesAnswersAreRefusedOrGivePaymentsThatTheLogTakes(f *testing.F) {
	const payer, block = "0x00000000000000000000000000000000000000aa", `{"number":"0x10","timestamp":"0x6b0e4400"}`
	entry := func(kind string, last [32]byte, index int, data string) string {
		return fmt.Sprintf(`{"topics":[%q,"0x%064x","0x%x"],"data":%q,"blockNumber":"0x10","logIndex":"0x%x","transactionHash":"0x%064x"}`, kind, 0xaa, last, data, index, 7)
	}
	transfer := entry(transferTopic, address(payer), 2, "0x2710")
	f.Add("["+transfer+","+entry(usedTopic, ChainNonce("AAAAABBBBBCCCCCDDDDDEEEEE2"), 1, "0x")+"]", block)
	f.Add("["+transfer+","+entry(transferTopic, address(payer), 3, "0x"+strings.Repeat("f", 64))+"]", block)
	f.Add("["+transfer+"]", `{"number":"0x10","timestamp":"0x7fffffffffff"}`)
	f.Add("["+transfer+"]", `{}`)
	f.Add("["+strings.Replace(transfer, `"0x10"`, `"-1"`, 1)+"]", block)
	f.Add("["+strings.Replace(transfer, "transactionHash", "hash", 1)+"]", block)
	f.Add("[null]", "null")
	f.Cleanup(func() { rpcClient.Transport = nil })
	f.Fuzz(func(t *testing.T, logs, block string) {
		rpcClient.Transport = cannedNode{"eth_getLogs": logs, "eth_getBlockByNumber": block}
		payments, err := Chain{URL: "http://127.0.0.1:0"}.Payments(t.Context(), payer, 0, MaxBlocks)
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, paid := range payments {
			if paid.Value < 1 || seen[paid.ID] || ident.Require("id", paid.ID) != nil || ident.Check("payee", paid.To, paid.Nonce) != nil || paid.Time.Year() < 1970 {
				t.Fatalf("a payment is %+v", paid)
			}
			seen[paid.ID] = true
			reported := &events.RailReported{}
			reported.SettlementID, reported.Payee, reported.ChargedAt = paid.ID, paid.To, paid.Time
			if _, _, err := events.NewCommit(events.Issuer, events.Hash{}, 0, []events.Event{{Data: reported}}); err != nil {
				t.Errorf("%+v cannot be recorded: %v", paid, err)
			}
		}
	})
}

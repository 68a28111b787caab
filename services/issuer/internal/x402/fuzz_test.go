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
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// plainJSON decodes with another library than the code under test, and keeps numbers as they are written.
func plainJSON(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // invalid JSON gives nil
	return value
}

func FuzzAChallengeReadsTheSameAsItsHeaderAndIsEchoedUnchanged(f *testing.F) {
	const offer = `{"scheme":"exact","network":"eip155:8453","amount":"10000","payTo":"0xaa",` +
		`"maxTimeoutSeconds":1e2,"extra":{"name":"USD Coin"}}`
	for _, seed := range []string{
		`{"x402Version":2,"resource":{"url":"u"},"accepts":[` + offer + `]}`,
		`{"x402Version":2,"accepts":[null,{}]}`,
		`{"x402Version":2,"accepts":[{}]} `,
		`null`,
	} {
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
			t.Error("a header that is not base64 is accepted")
		}
		if err != nil {
			return
		}
		asset := Asset(policy.X402Networks["eip155:8453"])
		signature, err := challenge.Pay(&challenge.Accepts[0], wallet, asset, Transfer{From: wallet.Address, To: wallet.Address})
		decoded, _ := base64.StdEncoding.DecodeString(signature)
		payment, _ := plainJSON(decoded).(map[string]any)
		asked := plainJSON(given).(map[string]any)
		echoesOffer := reflect.DeepEqual(payment["accepted"], asked["accepts"].([]any)[0])
		if err != nil || !echoesOffer || !reflect.DeepEqual(payment["resource"], asked["resource"]) {
			t.Errorf("the payment is %v (%v)", payment, err)
		}
	})
}

// cannedNode is an HTTP transport that answers each JSON-RPC method with a fixed result.
type cannedNode map[string]string

func (n cannedNode) RoundTrip(request *http.Request) (*http.Response, error) {
	var asked struct{ Method string }
	err := json.NewDecoder(request.Body).Decode(&asked)
	body := strings.NewReader(`{"result":` + n[asked.Method] + `}`)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, err
}

func FuzzANodesResponsesAreRefusedOrGiveValidPayments(f *testing.F) {
	const payer = "0x00000000000000000000000000000000000000aa"
	const block = `{"number":"0x10","timestamp":"0x6b0e4400"}`
	entry := func(kind string, last [32]byte, index int, data string) string {
		const format = `{"topics":[%q,"0x%064x","0x%x"],"data":%q,"blockNumber":"0x10","logIndex":"0x%x","transactionHash":"0x%064x"}`
		return fmt.Sprintf(format, kind, 0xaa, last, data, index, 7)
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
		payments, err := Chain{Node: outbound.Target{URL: "http://127.0.0.1:0"}}.Payments(t.Context(), payer, 0, maxBlocks)
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, paid := range payments {
			hasValidIDs := ident.Require("id", paid.ID) == nil && ident.Check("payee", paid.To, paid.Nonce) == nil
			if !hasValidIDs || seen[paid.ID] || paid.Value < 1 || paid.Time.Year() < 1970 {
				t.Fatalf("a payment is %+v", paid)
			}
			seen[paid.ID] = true
			reported := &events.RailReported{}
			reported.SettlementID = paid.ID
			reported.Payee = paid.To
			reported.ChargedAt = paid.Time
			if _, _, err := events.NewCommit(events.Issuer, events.Hash{}, 0, []events.Event{{Data: reported}}); err != nil {
				t.Errorf("%+v cannot be recorded: %v", paid, err)
			}
		}
	})
}

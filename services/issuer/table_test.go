package issuer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// runTable runs a table of operations on a new fixture. A row is an operation, its arguments and options, and the
// result that it must have after "->". A row without a result must have none. Text after "#" is a comment.
//
//	buy     A direct-shop 1000 EUR uses=2
//	redeem  A order-1 600                   -> accepted
//	tick    15m
//	show    A                               -> used held=0 spent=600
//
// A capital letter names a token. The option key= sets the key that makes a request.
// The state goes through a snapshot after each row, and must equal a replay of the log at the end.
func runTable(t *testing.T, table string) {
	t.Helper()
	f := newFixture(t)
	previous := 0 // the position before the previous row
	for line := range strings.Lines(table) {
		line, _, _ = strings.Cut(line, "#")
		operation, want, _ := strings.Cut(line, "->")
		if strings.TrimSpace(operation) == "" {
			continue
		}
		r := parseRow(f, operation)
		r.previous = previous
		previous = len(f.log.Commits)
		f.agent = r.option("key", "agent")
		f.merchant = r.option("key", "merchant")
		if got := r.run(); got != strings.TrimSpace(want) {
			t.Fatalf("%s\n\tgot: %s", strings.TrimSpace(line), got)
		}
		f.resume()
	}
	if !reflect.DeepEqual(f.state, f.replay()) {
		t.Error("the state differs from a replay of its log")
	}
}

// row is one operation of a table.
type row struct {
	*fixture
	operation string
	args      []string
	options   map[string]string
	// previous is the position of the log before the previous row.
	previous int
}

func parseRow(f *fixture, text string) *row {
	words := strings.Fields(text)
	r := &row{fixture: f, operation: words[0], options: map[string]string{}}
	for _, word := range words[1:] {
		if name, value, isOption := strings.Cut(word, "="); isOption {
			r.options[name] = value
		} else {
			r.args = append(r.args, word)
		}
	}
	return r
}

func (r *row) option(name, otherwise string) string { return cmp.Or(r.options[name], otherwise) }
func (r *row) nonce() string                        { return payment.NonceOf(r.args[0]) }
func (r *row) token() *token                        { return r.state.tokens[r.nonce()] }

func number(text string) int64           { return testbed.Must(strconv.ParseInt(text, 10, 64)) }
func duration(text string) time.Duration { return testbed.Must(time.ParseDuration(text)) }

// run carries out the operation, and returns its result.
func (r *row) run() string {
	if operation := commandRows[r.operation]; operation != nil {
		result, err := operation(r)
		if problem, ok := errors.AsType[*api.Problem](err); ok {
			return "error " + string(problem.Code)
		}
		testbed.Check(r.t, err)
		return result
	}
	if operation := eventRows[r.operation]; operation != nil {
		operation(r)
		return ""
	}
	r.t.Fatalf("there is no operation %s", r.operation)
	return ""
}

// eventRows holds the operations that stand for the clock, the other services and the workers. They have no result.
var eventRows = map[string]func(r *row){
	// tick DURATION
	"tick": func(r *row) { r.tick(duration(r.args[0])) },
	// buy TOKEN MERCHANT CEILING CURRENCY [uses=] [ttl=]
	"buy": func(r *row) {
		r.buy(r.args[0], api.Purchase{
			MerchantID:         r.args[1],
			AmountCeilingMinor: number(r.args[2]),
			Currency:           r.args[3],
			MaxUses:            number(r.option("uses", "1")),
			TTLSeconds:         int64(duration(r.option("ttl", "0s")).Seconds()),
		})
	},
	// open-task LIFETIME replaces the task, before it has tokens, with one that expires.
	"open-task":    func(r *row) { r.openTask(r.Now().Add(duration(r.args[0]))) },
	"close-task":   func(r *row) { r.closeTask() },
	"lose-commits": func(r *row) { r.loseCommits() },
	// revoke-key KEY
	"revoke-key": func(r *row) { r.revokeKey(r.args[0]) },
	"retire-signing-key": func(r *row) {
		r.append(events.Authorization, &events.SigningKeyRetired{KeyID: "signing"})
	},
	// freeze [KEY] freezes one key, or else everything.
	"freeze": func(r *row) {
		keyID := strings.Join(r.args, "")
		r.freeze(api.FreezeTarget{All: keyID == "", KeyID: keyID})
	},
	"unfreeze": func(r *row) {
		r.append(events.Registry, &events.FreezeLifted{Revision: r.log.Revision(), FreezeID: "freeze"})
	},
	// raise KIND
	"raise": func(r *row) { r.raise(api.ExceptionKind(r.args[0])) },
	"resolve": func(r *row) {
		r.append(events.Reconciliation, &events.ExceptionResolved{ExceptionID: "exception", TaskRef: testTask})
	},
	// edit-policy OLD NEW applies the test policy with one word replaced.
	"edit-policy": func(r *row) { r.fold(r.log.Apply(strings.ReplaceAll(testPolicy, r.args[0], r.args[1]))) },
	// settle TOKEN charge|refund AMOUNT [use=] [finding=]
	"settle": func(r *row) {
		amount := number(r.args[2])
		settlement := api.Settlement{Type: api.SettlementType(r.args[1]), Nonce: r.nonce(), AmountMinor: amount}
		r.append(events.Reconciliation, &events.SettlementRecorded{
			Record:      events.Record{Settlement: settlement},
			CallID:      r.args[0],
			BookedMinor: amount,
			UseID:       r.options["use"],
			Finding:     api.ExceptionKind(r.options["finding"]),
		})
	},
	// card-cancelled TOKEN
	"card-cancelled": func(r *row) { r.append(events.Issuer, &events.CardCancelled{TokenRef: r.token().TokenRef}) },
	// chain-payment TOKEN AMOUNT
	"chain-payment": func(r *row) {
		settlement := api.Settlement{SettlementID: "0x1", Type: api.Charge, Nonce: r.nonce(), AmountMinor: number(r.args[1])}
		r.append(events.Issuer, r.state.Report(api.RailX402, events.Record{Settlement: settlement})...)
	},
	// final-block stands for a poll that finds a final block with the current time.
	"final-block": func(r *row) {
		wallet := testbed.Must(x402.OpenWallet(testSecrets["REMIT_SECRET_WALLET"]))
		r.append(events.Issuer, x402.VoidUnused(r.state, events.Account{ID: wallet.Address, Name: chainNetwork}, r.Now())...)
	},
}

// commandRows holds the operations that are requests or queries.
var commandRows = map[string]func(r *row) (string, error){
	// show TOKEN
	"show": func(r *row) (string, error) {
		shown := r.token().describe()
		return fmt.Sprintf("%s held=%d spent=%d", shown.Status, shown.HeldMinor, shown.SpentMinor), nil
	},
	// terms TOKEN gives the rail, the uses, and the window relative to now.
	"terms": func(r *row) (string, error) {
		issued := r.token().TokenIssued
		from := issued.NotBefore.Sub(r.Now())
		to := issued.NotAfter.Sub(r.Now())
		return fmt.Sprintf("%s uses=%d from=%s to=%s", issued.Rail, issued.MaxUses, from, to), nil
	},
	// events gives the issuer's events from the previous row.
	"events": func(r *row) (string, error) {
		var names []string
		for _, data := range recorded[events.Data](r.fixture, r.previous) {
			names = append(names, describeEvent(data))
		}
		return cmp.Or(strings.Join(names, " "), "none"), nil
	},
	// hand TOKEN
	"hand": func(r *row) (string, error) {
		withheld, shared, err := r.state.handOut(r.agent, r.token(), r.Now())
		r.append(events.Issuer, shared...)
		if withheld != "" {
			return "withheld", err
		}
		return "given", err
	},
	// revoke TOKEN
	"revoke": func(r *row) (string, error) { return "", r.revoke(r.agent, r.nonce()) },
	// redeem TOKEN USE AMOUNT [merchant=] [currency=] [forged=true]
	"redeem": func(r *row) (string, error) {
		request := r.redemption(r.nonce(), r.args[1], number(r.args[2]))
		request.MerchantID = r.option("merchant", request.MerchantID)
		request.Currency = r.option("currency", request.Currency)
		if r.options["forged"] != "" {
			request.Token = request.Token[:strings.LastIndex(request.Token, ".")+1] + strings.Repeat("A", 86)
		}
		redemption, err := r.redeem(request)
		return describeRedemption(redemption), err
	},
	// get-card TOKEN
	"get-card": func(r *row) (string, error) {
		shown, err := r.getCard(r.nonce())
		return describeRedemption(shown.Redemption), err
	},
	// authorize TOKEN AUTHORIZATION AMOUNT [network=] [increment=]
	"authorize": func(r *row) (string, error) {
		authorization := r.cardObject()
		authorization["request_history"] = make([]struct{}, number(r.option("increment", "0")))
		approved, err := r.authorize(authorization, number(r.args[2]))
		if approved {
			return "approved", err
		}
		return "declined", err
	},
	// authorization TOKEN AUTHORIZATION AMOUNT STATUS [approved=false] [captured=AMOUNT] [network=]
	"authorization": func(r *row) (string, error) {
		authorization := r.cardObject()
		authorization["amount"] = number(r.args[2])
		authorization["status"] = r.args[3]
		authorization["approved"] = r.options["approved"] != "false"
		if captured := r.options["captured"]; captured != "" {
			capture := r.stripeObject(r.nonce(), "capture-of-"+r.args[1])
			maps.Copy(capture, map[string]any{"type": "capture", "amount": -number(captured), "authorization": r.args[1]})
			authorization["transactions"] = []any{capture}
		}
		_, err := r.webhook(stripe.EventTypeIssuingAuthorizationUpdated, testbed.Must(json.Marshal(authorization)))
		return "", err
	},
	// transaction TOKEN TRANSACTION AMOUNT capture|refund, where the amount has Stripe's sign
	"transaction": func(r *row) (string, error) {
		transaction := r.cardObject()
		transaction["amount"] = number(r.args[2])
		transaction["type"] = r.args[3]
		_, err := r.webhook(stripe.EventTypeIssuingTransactionCreated, testbed.Must(json.Marshal(transaction)))
		return "", err
	},
	// transfer TOKEN AMOUNT [text=]
	"transfer": func(r *row) (string, error) {
		redemption, err := r.transfer(r.nonce(), number(r.args[1]), r.options["text"])
		return describeRedemption(redemption), err
	},
	// export FILE
	"export": func(r *row) (string, error) {
		file, err := r.export(r.args[0])
		return fmt.Sprintf("transfers=%d held=%d", file.Transfers, file.Held), err
	},
	// cancel TOKEN
	"cancel": func(r *row) (string, error) {
		cancelled, err := r.bank().Cancel(r.t.Context(), by(r.option("key", "operator"), r.nonce()))
		return string(cancelled.Status), err
	},
	// transfers gives the status of each transfer.
	"transfers": func(r *row) (string, error) {
		page, err := r.bank().List(r.t.Context(), by("operator", commands.TaskPage{Page: commands.Page{Limit: 100}}))
		var statuses []string
		for _, transfer := range page.Items {
			statuses = append(statuses, string(transfer.Status))
		}
		return strings.Join(statuses, " "), err
	},
	// pay TOKEN AMOUNT [asset=] [to=]
	"pay": func(r *row) (string, error) {
		asset := r.option("asset", policy.X402Networks[chainNetwork].Address)
		paid, err := r.payChallenge(r.nonce(), number(r.args[1]), asset, r.option("to", merchantAddress))
		if paid.PaymentSignature != "" {
			return describeRedemption(paid.Redemption) + " signed", err
		}
		return describeRedemption(paid.Redemption), err
	},
}

// cardObject returns the authorization or the transaction that a row names, at the merchant in the option network.
func (r *row) cardObject() map[string]any {
	object := r.stripeObject(r.nonce(), r.args[1])
	object["merchant_data"] = map[string]any{"network_id": r.option("network", merchantNetwork)}
	return object
}

// describeRedemption gives "accepted" or the reason for the refusal, and "replayed" for a retry.
func describeRedemption(redemption api.Redemption) string {
	result := cmp.Or(string(redemption.Reason), string(redemption.Result))
	if redemption.Replayed {
		return result + " replayed"
	}
	return result
}

// describeEvent gives an event's short name, and in brackets what no other row can show.
func describeEvent(data events.Data) string {
	name := strings.TrimSuffix(strings.TrimPrefix(data.Type(), "remit."), ".v1")
	var detail string
	switch data := data.(type) {
	case *events.TokenRefused:
		detail = string(data.Reason)
	case *events.TokenUsed:
		detail = string(data.Objection)
	case *events.RailReported:
		detail = fmt.Sprintf("%s,%d", data.Record.Type, data.AmountMinor)
		if data.Reverses {
			detail += ",reverses"
		}
	}
	if detail == "" {
		return name
	}
	return name + "(" + detail + ")"
}

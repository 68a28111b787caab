package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func ExampleClient_Guard() {
	remit := client.New(remitURL, agentSecret)
	intent := api.Intent{RunID: "ticket-4711", Tool: "docs.search", Arguments: []byte(`{"query":"refunds"}`)}

	err := remit.Guard(context.Background(), intent, func(_ context.Context, call *client.Call) error {
		// Call the tool here. Use call.Arguments, and send call.Permit in the header api.PermitHeader.
		fmt.Println("searching with", string(call.Arguments))

		// Guard reports the cost to Remit when the function returns.
		call.CostUSD = new(2 * api.Dollar / 100)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: searching with {"query":"refunds"}
}

// When Remit denies a call, Guard does not run it. The denial's message is written so that it can be shown to the model.
func ExampleClient_Guard_denied() {
	remit := client.New(remitURL, agentSecret)
	intent := api.Intent{RunID: "ticket-4711", Tool: "billing.refund", Arguments: []byte(`{"order":"A-17"}`)}

	err := remit.Guard(context.Background(), intent, func(context.Context, *client.Call) error {
		fmt.Println("refunding")
		return nil
	})
	if denied, ok := errors.AsType[*client.Denied](err); ok {
		fmt.Println(denied.Reason)
		fmt.Println(denied.Message)
	} else if err != nil {
		log.Fatal(err)
	}
	// Output:
	// unknown_tool
	// billing.refund is not in the policy
}

// A request that Remit rejects, here for its key, fails with an *api.Problem.
func ExampleClient_Ask_problem() {
	remit := client.New(remitURL, "remit_sk_wrong")

	_, err := remit.Ask(context.Background(), api.Intent{IntentID: "search-1", RunID: "ticket-4711", Tool: "docs.search"})
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		fmt.Println(problem.Status, problem.Code)
	}
	// Output: 401 unauthorized
}

func ExampleClient_Spend() {
	remit := client.New(remitURL, agentSecret)

	// An operator has opened the task "office-supplies", with this agent as a spender.
	decision, err := remit.Spend(context.Background(), api.SpendRequest{
		IntentID:           "paper-order-1", // Sending the same id again is a retry, and never a second purchase.
		RunID:              "restock-12",
		TaskID:             "office-supplies",
		MerchantID:         "paper-shop",
		AmountCeilingMinor: 4500, // 45.00 EUR
		Currency:           "EUR",
	})
	if err != nil {
		log.Fatal(err) // A denial is a *client.Denied.
	}

	// Give decision.Token to the merchant, or pass decision.Nonce to Card, Transfer or PayX402.
	fmt.Println(decision.Decision, decision.Nonce)
	// Output: allow K5QW4ZDPNVXG63TDMVTG64TUMU
}

func ExampleVerifier_Require() {
	// The tool server creates one verifier when it starts, and wraps each tool's handler.
	verifier := client.NewVerifier(remitURL)
	search := verifier.Require("docs.search", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("searching for the run", client.PermitFrom(r.Context()).RunID)
		_, _ = io.WriteString(w, `{"results":[]}`)
	}))

	// An agent gets a permit for one call.
	const arguments = `{"query":"refunds"}`
	intent := api.Intent{IntentID: "search-2", RunID: "ticket-4711", Tool: "docs.search", Arguments: []byte(arguments)}
	decision, err := client.New(remitURL, agentSecret).Ask(context.Background(), intent)
	if err != nil {
		log.Fatal(err)
	}

	send := func(body string) int {
		request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/search", strings.NewReader(body))
		request.Header.Set(api.PermitHeader, decision.Permit)
		response := httptest.NewRecorder()
		search.ServeHTTP(response, request)
		return response.Code
	}
	fmt.Println("other arguments:", send(`{"query":"salaries"}`))
	fmt.Println("first use:", send(arguments))
	fmt.Println("second use:", send(arguments))
	// Output:
	// other arguments: 403
	// searching for the run ticket-4711
	// first use: 200
	// second use: 403
}

func ExampleVerifier_VerifyToken() {
	verifier := client.NewVerifier(remitURL)
	token := tokenFromAgent() // a spend token for up to 45.00 EUR at paper-shop

	for _, amount := range []int64{3999, 5000} {
		charge := client.Charge{MerchantID: "paper-shop", AmountMinor: amount, Currency: "EUR"}
		claims, err := verifier.VerifyToken(context.Background(), token, charge)
		if refused, ok := errors.AsType[*client.TokenError](err); ok {
			fmt.Println(amount, "is refused:", refused.Reason)
			continue
		}
		if err != nil {
			log.Fatal(err) // The token could not be checked, so it must not be accepted.
		}
		// The token may still be used up or revoked. Redeem it with Client.Redeem before delivering.
		fmt.Println(amount, "is within the ceiling of", claims.AmountCeilingMinor)
	}
	// Output:
	// 3999 is within the ceiling of 4500
	// 5000 is refused: over_ceiling
}

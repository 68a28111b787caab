package api_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

func ExampleUSD() {
	pricePerMillionTokens := 3 * api.Dollar
	fee := 5 * api.Dollar / 100
	cost := pricePerMillionTokens.PerMillion(1200).Add(fee)
	fmt.Println(cost, "of", api.Dollar.Dollars(), "leaves", api.Dollar.Less(cost))

	// JSON carries an amount as a string, so that no reader rounds it.
	encoded, err := json.Marshal(api.Completion{Outcome: api.OutcomeSuccess, CostUSD: &cost})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(encoded))
	// Output:
	// 0.0536 of $1.00 leaves 0.9464
	// {"outcome":"success","cost_usd":"0.0536"}
}

func ExampleParseUSD() {
	for _, text := range []string{"0.05", "2.5e-6", "-1", "0.0000000001"} {
		amount, err := api.ParseUSD(text)
		if err != nil {
			fmt.Println(text, err)
			continue
		}
		fmt.Println(text, "is", amount.Dollars())
	}
	// Output:
	// 0.05 is $0.05
	// 2.5e-6 is $0.0000025
	// -1 must not be negative
	// 0.0000000001 must have at most 9 decimal places
}

// A program tests a problem's code, and shows its detail to a person.
func ExampleProblem() {
	err := fmt.Errorf("revoke the key: %w", api.CodeNotFound.Problemf("there is no key %q", "key_123"))

	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeNotFound {
		fmt.Println(problem.Status, problem.Title)
		fmt.Println(problem.Detail)
	}
	// Output:
	// 404 Not Found
	// there is no key "key_123"
}

// The hash depends on the values of the arguments, and not on how their JSON is written.
func ExampleArgumentsSHA256() {
	for _, arguments := range []string{
		`{"limit":10,"query":"refunds"}`,
		`{ "query": "refunds", "limit": 10.0 }`,
		`{"limit":11,"query":"refunds"}`,
	} {
		hash, err := api.ArgumentsSHA256([]byte(arguments))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(hash)
	}
	// Output:
	// 27dfa8d0967142510f3a35798da9fca7873a3d469044e3d283fc5862e272dbe3
	// 27dfa8d0967142510f3a35798da9fca7873a3d469044e3d283fc5862e272dbe3
	// 10d9bf930ed613e483942a425c429114ee063af36e94c92e5b4b746740c3bd83
}

// Package pricetable holds the built-in table of models and their prices. Package policyfile completes a model's entry
// from it, and remit prices prints it. The data is in table.json, which scripts/update-prices generates.
package pricetable

import (
	_ "embed"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

//go:embed table.json
var encoded []byte

// Table lists models in the form that a policy has them. Each model's Catalog field is its name in the table.
type Table struct {
	// Date is the day on which the list of models was collected.
	Date string `json:"date"`
	// Sources names the data sets from which the table was generated.
	Sources []string       `json:"sources"`
	Models  []policy.Model `json:"models"`
}

// BuiltIn returns the table. It is shared, and must not be changed.
var BuiltIn = sync.OnceValue(func() *Table {
	table := new(Table)
	if err := json.Unmarshal(encoded, table, json.RejectUnknownMembers(true)); err != nil {
		panic("the built-in price table is invalid: " + err.Error())
	}
	return table
})

// Find returns the model with a name such as openai/gpt-5.5, or nil.
func (t *Table) Find(name string) *policy.Model {
	for i := range t.Models {
		if t.Models[i].Catalog == name {
			return &t.Models[i]
		}
	}
	return nil
}

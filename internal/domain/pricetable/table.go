// Package pricetable is the built-in table of models and their prices. scripts/update-prices generates it.
package pricetable

import (
	_ "embed"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

//go:embed table.json
var encoded []byte

// Table lists models as a policy would, each with its name in Catalog.
type Table struct {
	// Date is the day on which the list of models was collected.
	Date string `json:"date"`
	// Sources credits the data sets.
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

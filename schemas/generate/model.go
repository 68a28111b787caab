package main

import "github.com/invopop/jsonschema"

// relaxForCatalog changes the schema of a model so that its fields and prices are required only if it has no "catalog"
// field. A model that has one takes the rest from the built-in price table. The prices for long inputs must always be
// complete.
//
// prefix is what the names of the policy's types start with among the definitions.
func relaxForCatalog(definitions jsonschema.Definitions, prefix string) {
	model, prices := definitions[prefix+"Model"], definitions[prefix+"Prices"]
	completePrices := jsonschema.NewProperties()
	completePrices.Set("usd_per_million", &jsonschema.Schema{Required: prices.Required})

	model.If = &jsonschema.Schema{Required: []string{"catalog"}}
	model.Else = &jsonschema.Schema{Required: model.Required, Properties: completePrices}
	definitions[prefix+"LongInputPrices"].AllOf = []*jsonschema.Schema{{Properties: completePrices}}
	model.Required = nil
	prices.Required = nil
}

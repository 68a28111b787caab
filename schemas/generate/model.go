package main

import "github.com/invopop/jsonschema"

// relaxForCatalog lets a model that has a catalog leave out what the price table supplies.
// The prefix is that of the policy's types among the definitions.
func relaxForCatalog(definitions jsonschema.Definitions, prefix string) {
	model, prices := definitions[prefix+"Model"], definitions[prefix+"Prices"]
	completePrices := jsonschema.NewProperties()
	completePrices.Set("usd_per_million", &jsonschema.Schema{Required: prices.Required})

	model.If = &jsonschema.Schema{Required: []string{"catalog"}}
	model.Else = &jsonschema.Schema{Required: model.Required, Properties: completePrices}
	definitions[prefix+"LongInputPrices"].AllOf = []*jsonschema.Schema{{Properties: completePrices}}
	model.Required, prices.Required = nil, nil
}

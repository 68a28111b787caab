package main

import "github.com/invopop/jsonschema"

// allowListOfTools changes the schema of a flow's tools so that it may also be a list of ids. prefix is as for
// relaxForCatalog.
func allowListOfTools(definitions jsonschema.Definitions, prefix string) {
	list := &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{Type: "string"}}
	definitions[prefix+"FlowTools"] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{definitions[prefix+"FlowTools"], list}}
}

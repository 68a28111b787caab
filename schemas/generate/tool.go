package main

import "github.com/invopop/jsonschema"

// groupFields lists the fields with which a tool names an entry that it inherits from.
var groupFields = []string{"mcp_server", "api_server"}

// relaxForGroups changes the schema of a tool so that one which names a group, such as an MCP server, needs only its id.
// prefix is as for relaxForCatalog.
func relaxForGroups(definitions jsonschema.Definitions, prefix string) {
	tool := definitions[prefix+"Tool"]
	tool.If = new(jsonschema.Schema)
	for _, field := range groupFields {
		tool.If.AnyOf = append(tool.If.AnyOf, &jsonschema.Schema{Required: []string{field}})
	}
	tool.Else = &jsonschema.Schema{Required: tool.Required}
	tool.Required = []string{"tool_id"}
}

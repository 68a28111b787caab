// Command generate writes the files that are derived from Remit's Go types and reports: the JSON files of package
// schemas, docs/queries.md and deploy/grafana-dashboard.json.
//
// Run it with go generate ./schemas, which makes schemas/ its working directory. The descriptions in the JSON files are
// the doc comments of the types, so changing such a comment calls for running it too.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/invopop/jsonschema"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scenario"
)

// object is a JSON object. Its members are written in the order of their names.
type object = map[string]any

func main() {
	if err := writeFiles(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func writeFiles() error {
	files, err := generate("..")
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o644); err != nil { //nolint:gosec // These are source files, which anyone may read.
			return err
		}
	}
	return nil
}

// generate returns the content of each file, by its path relative to schemas/. root is the path of the repository.
func generate(root string) (map[string][]byte, error) {
	comments, err := readComments(root)
	if err != nil {
		return nil, err
	}
	// The policy's schema forbids unknown fields, as Remit does. The events' schemas allow them, because events may
	// gain fields.
	policyReflector := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: customSchema, CommentMap: comments}
	eventReflector := &jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true, Mapper: customSchema, CommentMap: comments,
	}

	policySchema := policyReflector.Reflect(policy.Document{})
	relaxForCatalog(policySchema.Definitions, "")
	relaxForGroups(policySchema.Definitions, "")
	allowListOfTools(policySchema.Definitions, "")
	policySchema.Required = nil // of a policy's files, only one needs a version
	documents := object{
		"policy.json":                      policySchema,
		"policy-tests.json":                policyReflector.Reflect(scenario.Document{}),
		"openapi.json":                     openAPI(comments),
		"../deploy/grafana-dashboard.json": dashboard(),
	}
	for _, data := range events.Types() {
		documents["events/"+data.Type()+".json"] = cloudEvent(data.Type(), eventReflector.Reflect(data))
	}
	files := map[string][]byte{"../docs/queries.md": queriesPage()}
	for name, document := range documents {
		files[name], err = encode(document)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// encode returns a document as indented JSON.
func encode(document any) ([]byte, error) {
	// The types of package jsonschema are written for encoding/json. Its options also sort the members of maps.
	compact, err := json.Marshal(document, jsonv1.DefaultOptionsV1())
	if err != nil {
		return nil, err
	}
	// Formatting the result separately undoes the escaping of <, > and & that those options do.
	indented, err := jsontext.AppendFormat(nil, compact, jsontext.WithIndent("  "))
	return append(indented, '\n'), err
}

// readComments returns the doc comments of the described types and their fields, each on one line, by fully qualified
// name.
func readComments(root string) (map[string]string, error) {
	const module = "github.com/remit-gateway/remit/"
	comments := map[string]string{}
	for _, dir := range []string{"api", "events", "internal/domain/policy", "internal/domain/scenario"} {
		found := new(jsonschema.Reflector)
		path := filepath.Join(root, dir)
		if err := found.AddGoComments("", path, jsonschema.WithFullComment()); err != nil {
			return nil, err
		}
		for name, comment := range found.CommentMap {
			comments[module+dir+strings.TrimPrefix(name, path)] = strings.Join(strings.Fields(comment), " ")
		}
	}
	return comments, nil
}

// customSchema returns the schema of a type that has its own JSON encoding or a fixed set of values, and nil for any
// other type.
func customSchema(goType reflect.Type) *jsonschema.Schema {
	switch value := reflect.Zero(goType).Interface().(type) {
	case money.USD:
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
			{Type: "string", Pattern: `^\d+(\.\d{1,9})?$`},
			{Type: "number", Minimum: "0"},
		}}
	case api.Quantity:
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
			{Type: "string", Pattern: `^\d+(\.\d{1,6})?$`},
			{Type: "number", Minimum: "0"},
		}}
	case policy.Duration, policy.Window, policy.Time:
		return &jsonschema.Schema{Type: "string"}
	case policy.Dimension:
		listed := &jsonschema.Schema{Type: "string"}
		for _, choice := range value.Choices() {
			listed.Enum = append(listed.Enum, choice)
		}
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{listed, {Type: "string", Pattern: `^arguments\..+$`}}}
	case policy.Choice:
		schema := &jsonschema.Schema{Type: "string"}
		for _, choice := range value.Choices() {
			schema.Enum = append(schema.Enum, choice)
		}
		return schema
	default:
		return nil
	}
}

// cloudEvent returns the schema of a stored event: the CloudEvents envelope around the schema of its data.
func cloudEvent(eventType string, data *jsonschema.Schema) object {
	description := data.Description
	data.Description = ""
	data.Version = ""
	return object{
		"$schema": jsonschema.Version, "title": eventType, "description": description, "type": "object",
		"required": []string{"specversion", "id", "source", "type", "time", "data"},
		"properties": object{
			"specversion": object{"const": "1.0"}, "id": object{"type": "string"}, "source": object{"type": "string"},
			"type": object{"const": eventType}, "time": object{"type": "string", "format": "date-time"}, "data": data,
		},
	}
}

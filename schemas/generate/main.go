// Command generate writes the JSON files of package schemas from the Go types, and the page and dashboard of the reports.
// It runs in that package's folder.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

type object = map[string]any

func main() {
	files, err := generate("..")
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(name, content, 0o644) //nolint:gosec // source files
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// generate returns each file by its path under schemas/. Descriptions are the comments in the source under root.
func generate(root string) (map[string][]byte, error) {
	comments, err := readComments(root)
	if err != nil {
		return nil, err
	}
	// A policy is refused for an unknown field. Answers and events may gain fields.
	closed := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: special, CommentMap: comments}
	open := &jsonschema.Reflector{Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true, Mapper: special, CommentMap: comments}

	policySchema := closed.Reflect(policy.Document{})
	relaxForCatalog(policySchema.Definitions, "")
	documents := object{"policy.json": policySchema, "openapi.json": openAPI(comments), "../deploy/grafana-dashboard.json": dashboard()}
	for _, data := range events.Types() {
		documents["events/"+data.Type()+".json"] = cloudEvent(data.Type(), open.Reflect(data))
	}
	files := map[string][]byte{"../docs/queries.md": queriesPage()}
	for name, document := range documents {
		encoded, err := json.Marshal(document)
		if err != nil {
			return nil, err
		}
		if encoded, err = jsontext.AppendFormat(nil, encoded, jsontext.WithIndent("  ")); err != nil {
			return nil, err
		}
		files[name] = append(encoded, '\n')
	}
	return files, nil
}

func readComments(root string) (map[string]string, error) {
	const module = "github.com/remit-gateway/remit/"
	comments := map[string]string{}
	for _, dir := range []string{"api", "events", "internal/domain/policy"} {
		found, path := new(jsonschema.Reflector), filepath.Join(root, dir)
		if err := found.AddGoComments("", path, jsonschema.WithFullComment()); err != nil {
			return nil, err
		}
		for name, comment := range found.CommentMap {
			comments[module+dir+strings.TrimPrefix(name, path)] = strings.Join(strings.Fields(comment), " ")
		}
	}
	return comments, nil
}

// special describes the types whose JSON is not that of their Go kind.
func special(goType reflect.Type) *jsonschema.Schema {
	switch value := reflect.Zero(goType).Interface().(type) {
	case money.USD:
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string", Pattern: `^\d+(\.\d{1,9})?$`}, {Type: "number", Minimum: "0"}}}
	case policy.Duration, policy.Window:
		return &jsonschema.Schema{Type: "string"}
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

func cloudEvent(eventType string, data *jsonschema.Schema) object {
	description := data.Description
	data.Version, data.Description = "", ""
	return object{
		"$schema": jsonschema.Version, "title": eventType, "description": description, "type": "object",
		"required": []string{"specversion", "id", "source", "type", "time", "data"},
		"properties": object{
			"specversion": object{"const": "1.0"}, "id": object{"type": "string"}, "source": object{"type": "string"},
			"type": object{"const": eventType}, "time": object{"type": "string", "format": "date-time"}, "data": data,
		},
	}
}

package main

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway"
)

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	generic       = regexp.MustCompile(`^(\w+)\[.*\.(\w+)\]$`)
)

// describer collects the schemas that operations refer to.
type describer struct {
	reflector *jsonschema.Reflector
	schemas   jsonschema.Definitions
}

func openAPI(comments map[string]string) object {
	d := &describer{schemas: jsonschema.Definitions{}, reflector: &jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true, Mapper: special, CommentMap: comments, Namer: schemaName,
	}}
	paths := map[string]object{}
	for _, route := range gateway.Routes() {
		method, path, _ := strings.Cut(route.Pattern, " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = d.operation(route)
	}
	relaxForCatalog(d.schemas, "Policy")
	for _, schema := range d.schemas {
		relink(schema)
	}
	return object{
		"openapi": "3.1.0", "info": object{"title": "Remit", "version": "1"}, "paths": paths, "security": []object{{"key": []string{}}},
		"components": object{"schemas": d.schemas, "securitySchemes": object{"key": object{"type": "http", "scheme": "bearer"}}},
	}
}

// schemaName keeps the policy's types apart from the API's, and names a list after its items.
func schemaName(goType reflect.Type) string {
	if goType.PkgPath() == reflect.TypeFor[policy.Document]().PkgPath() {
		return "Policy" + goType.Name()
	}
	return generic.ReplaceAllString(goType.Name(), "${2}${1}")
}

func (d *describer) operation(route gateway.Route) object {
	success := object{route.Media: object{}}
	if route.Reply != nil {
		success = d.content("application/json", route.Reply)
	}
	status := cmp.Or(route.Status, http.StatusOK)
	operation := object{"operationId": route.Name, "summary": route.Summary, "responses": object{
		strconv.Itoa(status): object{"description": http.StatusText(status), "content": success},
		"default":            object{"description": "A problem", "content": d.content("application/problem+json", api.Problem{})},
	}}
	var parameters []object
	for _, match := range pathParameter.FindAllStringSubmatch(route.Pattern, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range route.Query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": object{"type": "string"}})
	}
	if parameters != nil {
		operation["parameters"] = parameters
	}
	if route.Body != nil {
		operation["requestBody"] = object{"required": true, "content": d.content("application/json", route.Body)}
	}
	if route.Public {
		operation["security"] = []object{}
	}
	return operation
}

func (d *describer) content(media string, value any) object {
	schema := d.reflector.Reflect(value)
	maps.Copy(d.schemas, schema.Definitions)
	reference := &jsonschema.Schema{Ref: schema.Ref}
	relink(reference)
	return object{media: object{"schema": reference}}
}

// relink points references at where OpenAPI keeps its schemas.
func relink(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	schema.Ref = strings.Replace(schema.Ref, "#/$defs/", "#/components/schemas/", 1)
	relink(schema.Items)
	for property := schema.Properties.Oldest(); property != nil; property = property.Next() {
		relink(property.Value)
	}
}

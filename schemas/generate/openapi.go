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
	// genericName matches the name of an instantiated type, such as List[example.com/api.Run].
	genericName = regexp.MustCompile(`^(\w+)\[.*\.(\w+)\]$`)
)

// describer turns routes into OpenAPI operations, and collects the schemas that those refer to.
type describer struct {
	reflector *jsonschema.Reflector
	schemas   jsonschema.Definitions
}

// openAPI returns the OpenAPI description of the gateway's routes.
func openAPI(comments map[string]string) object {
	d := &describer{schemas: jsonschema.Definitions{}, reflector: &jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true, Mapper: customSchema, CommentMap: comments, Namer: schemaName,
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
	relaxForGroups(d.schemas, "Policy")
	allowListOfTools(d.schemas, "Policy")
	for _, schema := range d.schemas {
		relink(schema)
	}
	return object{
		"openapi":    "3.1.0",
		"info":       object{"title": "Remit", "version": "1"},
		"paths":      paths,
		"security":   []object{{"key": []string{}}},
		"components": object{"schemas": d.schemas, "securitySchemes": object{"key": object{"type": "http", "scheme": "bearer"}}},
	}
}

// schemaName returns a type's name among the components. The policy's types get a prefix, because some share a name
// with a type of the API. A generic type is named after its argument, so List[Run] becomes RunList.
func schemaName(goType reflect.Type) string {
	if goType.PkgPath() == reflect.TypeFor[policy.Document]().PkgPath() {
		return "Policy" + goType.Name()
	}
	return genericName.ReplaceAllString(goType.Name(), "${2}${1}")
}

func (d *describer) operation(route gateway.Route) object {
	success := object{route.Media: object{}}
	if route.Reply != nil {
		success = d.content("application/json", route.Reply)
	}
	failure := d.content("application/problem+json", api.Problem{})
	if route.Pattern == "POST /oauth/token" {
		failure = d.content("application/json", api.OAuthError{})
	}
	status := cmp.Or(route.Status, http.StatusOK)
	operation := object{"operationId": route.Name, "summary": route.Summary, "responses": object{
		strconv.Itoa(status): object{"description": http.StatusText(status), "content": success},
		"default":            object{"description": "A problem", "content": failure},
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
		operation["requestBody"] = object{"required": true, "content": d.requestContent(route.Body)}
	}
	if route.Public {
		operation["security"] = []object{}
	}
	return operation
}

// requestContent is content for a request. A policy may also be sent as YAML, or as several files.
func (d *describer) requestContent(body any) object {
	if _, isForm := body.(api.TokenExchange); isForm {
		return d.content("application/x-www-form-urlencoded", body)
	}
	content := d.content("application/json", body)
	if _, isPolicy := body.(policy.Document); isPolicy {
		content["application/yaml"] = content["application/json"]
		content["multipart/form-data"] = object{"schema": object{"type": "object", "required": []string{"file"}, "properties": object{
			"file": object{
				"description": "The policy's files, in YAML or JSON. Errors and warnings call each by its filename.",
				"type":        "array", "items": object{"type": "string", "format": "binary"},
			},
		}}}
	}
	return content
}

// content returns the description of a body that has the type of value, and collects the schemas that it needs.
func (d *describer) content(media string, value any) object {
	schema := d.reflector.Reflect(value)
	maps.Copy(d.schemas, schema.Definitions)
	reference := &jsonschema.Schema{Ref: schema.Ref}
	relink(reference)
	return object{media: object{"schema": reference}}
}

// relink rewrites a schema's references from JSON Schema's $defs to OpenAPI's components.
func relink(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	schema.Ref = strings.Replace(schema.Ref, "#/$defs/", "#/components/schemas/", 1)
	relink(schema.Items)
	for _, choice := range schema.AnyOf {
		relink(choice)
	}
	for property := schema.Properties.Oldest(); property != nil; property = property.Next() {
		relink(property.Value)
	}
}

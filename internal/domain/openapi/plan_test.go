package openapi

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

const head = "openapi: 3.0.3\ninfo: {title: The CRM API, version: 2026-01-01}\nservers: [{url: 'https://crm.example/v1/'}]\n"

func tryPlan(source string, options Options, current *policy.Document) (*Plan, error) {
	spec, err := Read([]byte(source))
	if err != nil {
		return nil, err
	}
	options.Owner = "sales"
	return spec.Plan(options, cmp.Or(current, new(policy.Document)))
}

func plan(t *testing.T, source string, options Options, current *policy.Document) *Plan {
	t.Helper()
	planned, err := tryPlan(source, options, current)
	if err != nil {
		t.Fatal(err)
	}
	return planned
}

// checked returns the policy that has a plan's entries, as the policy's own reader completes it.
func checked(t *testing.T, planned *Plan) *policy.Policy {
	t.Helper()
	source, err := policyfile.Format(&policy.Document{
		Version: 1, APIServers: planned.Servers, Tools: planned.Tools, Approvers: []policy.Approver{{User: "ann"}},
		ApprovalPolicies: []policy.ApprovalPolicy{{Name: "default", Approvers: []string{"ann"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	file, err := policyfile.Read(source)
	if err != nil {
		t.Fatal(err)
	}
	return file.Policy
}

// text returns a value as JSON without its quotes.
func text(value any) string {
	encoded, _ := json.Marshal(value, json.Deterministic(true))
	return strings.ReplaceAll(string(encoded), `"`, "")
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s\nlacks %s", got, part)
		}
	}
}

func outcomes(planned *Plan) string {
	var lines []string
	for _, outcome := range planned.Outcomes {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(outcome.Status, " ", outcome.Operation, " ", outcome.ToolID, outcome.Cause)))
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestOperationsAsFrameworksWriteThem(t *testing.T) {
	planned := plan(t, head+`
paths:
  /items/{item-id}:
    parameters: [{$ref: '#/components/parameters/Id'}, {name: q, in: query, schema: {type: boolean}}]
    get:
      operationId: read_item_items__item_id__get
      parameters:
        - {name: q, in: query, schema: {anyOf: [{type: string, maxLength: "5"}, {type: "null"}]}}
        - {name: since, in: query, schema: {type: string, enum: [2026-01-01, 2]}}
        - {name: "ids[]", in: query, explode: false, schema: {type: array}}
        - {name: pageable, in: query, required: true, schema: {properties: {size: {type: integer, minimum: 0, exclusiveMinimum: true}}}}
        - {name: Authorization, in: header, required: true}
        - {name: session, in: cookie}
      responses: {200: {description: ok}}
  /items/latest: {get: {operationId: list}}
  /nodes/{name}:
    put:
      operationId: NodesController_replaceAll
      summary: "Replace {password}\nnow"
      requestBody: {content: {application/xml: {}, '*/*': {schema: {$ref: '#/components/schemas/Node'}}}}
  /nodes:
    get: {operationId: list}
    post:
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Cat'}}}}}
  /users/blocked: {get: {}}
  /upload: {post: {requestBody: {content: {multipart/form-data: {schema: {properties: {f: {type: string, format: binary}}}}}}}}
  /remote: {post: {requestBody: {$ref: 'other.yaml#/Body'}}}
  /host: {get: {parameters: [{name: Host, in: header, required: true}]}}
components:
  parameters: {Id: {name: item-id, in: path, schema: {type: integer}}}
  schemas:
    Base: {properties: {id: {type: integer, readOnly: true}, name: {type: string, required: true}}}
    Node:
      allOf:
        - $ref: '#/components/schemas/Base'
        - required: [id, name]
          properties: {parent: {allOf: [{$ref: '#/components/schemas/Node'}], nullable: true}, password: {type: string, nullable: true}}
    Pet: {oneOf: [{$ref: '#/components/schemas/Cat'}], properties: {kind: {type: string}}}
    Cat: {allOf: [{$ref: '#/components/schemas/Pet'}, {type: object}]}
`, Options{}, nil)
	contains(t, outcomes(planned),
		"added GET /items/latest crm.get_items_latest\n", "added GET /nodes crm.get_nodes\n", "added GET /users/blocked crm.get_users_blocked_",
		"skipped POST /upload it uploads a file", `skipped POST /remote the $ref "other.yaml#/Body" points outside`,
		`skipped GET /host it requires the header parameter "Host"`)
	contains(t, text(planned.Outcomes), `left_out:[the cookie parameter`)
	rules := checked(t, planned)
	contains(t, text(rules.APIServers), "url:https://crm.example/v1,owner_team:sales,auth:none")

	contains(t, text(rules.Tools["crm.read_item"].Tool), "risk_tier:read_only",
		"path:/items/{item-id},except_paths:[/items/latest],query:[q,since,ids,size],encoding:{ids:{name:ids[],explode:false}}}",
		"q:{maxLength:5,type:string}", "ids:{items:{},type:array}", "size:{exclusiveMinimum:0,type:integer}", "required:[item-id]")
	contains(t, string(rules.Tools["crm.read_item"].InputSchema), `"enum":["2026-01-01","2"]`)
	contains(t, text(rules.Tools["crm.nodes_controller_replace_all"].Tool), "risk_tier:irreversible_write",
		"request:{method:PUT,path:/nodes/{path_name},body:[name,parent,password]}", "password:{type:[string,null]}",
		"parent:{anyOf:[{$ref:#/$defs/Node},{type:null}]}", "required:[path_name,name]",
		"summary:Replace (password) now: PUT /nodes/{path_name} with name {name},visible_arguments:[path_name,name]")
	contains(t, text(rules.Tools["crm.post_nodes"].Tool), "whole_body:body",
		"body:{items:{properties:{kind:{type:string}},type:object},type:array}")
}

func TestSwagger(t *testing.T) {
	planned := plan(t, `{"swagger": "2.0", "host": "pets.example", "basePath": "/v2", "consumes": ["application/json"],
		"securityDefinitions": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
		"definitions": {"Pet": {"properties": {"name": {"type": "string", "description": "\ud83d\udc08"}}}},
		"paths": {"/pets": {
			"get": {"parameters": [{"name": "tags", "in": "query", "type": "array", "items": {"type": "string"}}]},
			"put": {"parameters": [{"name": "name", "in": "formData", "type": "string", "required": true}]},
			"patch": {"consumes": ["multipart/form-data"], "parameters": [{"name": "photo", "in": "formData", "type": "file"}]},
			"post": {"parameters": [{"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}]}}}}`, Options{Prefix: "pets"}, nil)
	contains(t, text(checked(t, planned).Document), "url:https://pets.example/v2", "auth:api_key,auth_header:X-Key,credential:pets",
		"query:[tags],encoding:{tags:{explode:false}}", "{method:POST,path:/pets,body:[name]}",
		"{method:PUT,path:/pets,body:[name],content_type:application/x-www-form-urlencoded}")
	contains(t, outcomes(planned), "skipped PATCH /pets it uploads a file")
}

func TestEachHostAndSchemeHasItsOwnCredential(t *testing.T) {
	source := head + `
security: [{token: []}]
components: {securitySchemes: {token: {type: http, scheme: Bearer}, admin: {type: http, scheme: basic}, old: {type: apiKey, in: query, name: k}}}
paths:
  /a: {get: {}, put: {security: []}, post: {security: [{admin: []}]}, delete: {security: [{old: []}]}}
  /b: {servers: [{url: 'https://{region}.example', variables: {region: {default: eu}}}], get: {}}
`
	planned := plan(t, source, Options{}, nil)
	if bindings := checked(t, planned).Document.Bindings(); len(bindings) != 3 || bindings[0].Subject == bindings[1].Subject {
		t.Errorf("the bindings are %v", bindings)
	}
	contains(t, text(planned.Servers), "url:https://eu.example,", "auth:basic,credential:crm-basic", "auth:bearer,credential:crm,")
	contains(t, outcomes(planned), `skipped DELETE /a its security scheme "old"`)

	moved := plan(t, source, Options{BaseURL: "https://staging.example", AuthHeader: "X-Key"}, nil)
	contains(t, outcomes(moved), "added DELETE /a", "skipped GET /b it has a server of its own")
	contains(t, text(moved.Warnings), "has the path /v1")
	relative := plan(t, "openapi: 3.1.0\nservers: [{url: /api}]\npaths: {/a: {get: {}}}", Options{Prefix: "a", BaseURL: "http://a.example/"}, nil)
	contains(t, text(relative.Servers), "url:http://a.example/api,")
}

func TestImportingAgainKeepsEditsAndReportsChanges(t *testing.T) {
	first := head + `paths:
  /a: {get: {operationId: a, tags: [Sales]}}
  /b: {get: {operationId: b}}
  /c: {get: {operationId: c}}
  /d: {get: {operationId: d}}
`
	current := checked(t, plan(t, first, Options{}, nil)).Document
	current.Tools[0].ToolID, current.Tools[0].Description = "crm.renamed", "Edited."
	current.APIServers[0].URL = "https://moved.example"
	second := head + `paths:
  /a: {get: {operationId: a, tags: [Sales]}}
  /b: {get: {operationId: b, parameters: [{name: q, in: query}]}}
  /b2: {get: {operationId: b}}
  /d2: {get: {operationId: d}}
`
	again := plan(t, second, Options{}, current)
	want := "unchanged GET /a crm.renamed\nchanged GET /b crm.b\nadded GET /b2 crm.get_b2\nchanged GET /d2 crm.d\nvanished GET /c crm.c\n"
	if got := outcomes(again); got != want || len(again.Tools) != 1 || again.Servers[0].URL != "https://moved.example" {
		t.Errorf("got\n%s%s", got, text(again))
	}
	if got := outcomes(plan(t, first, Options{Tags: []string{"sales"}, Operations: []string{"GET /c"}}, current)); got !=
		"unchanged GET /a crm.renamed\nunchanged GET /c crm.c\n" {
		t.Errorf("a choice gives\n%s", got)
	}
	_, err := tryPlan(head+"paths: {/other: {get: {}}}", Options{}, current)
	contains(t, fmt.Sprint(err), "already has the API crm")
}

func TestMistakesAreNamed(t *testing.T) {
	const paths = "paths: {/a: {get: {tags: [x]}}}\n"
	for _, test := range []struct {
		source  string
		options Options
		want    string
	}{
		{"", Options{}, "not an OpenAPI description"},
		{"a: [", Options{}, "not valid YAML or JSON"},
		{"a:\n\tb: 1", Options{}, "line 2 is indented with a tab"},
		{head, Options{}, "no paths"},
		{head + paths + paths, Options{}, "line 5 repeats the key"},
		{head + "paths: &a {/a: *a}", Options{}, "nests deeper"},
		{"openapi: 3.1.0\ninfo: {title: FastAPI}\n" + paths, Options{}, "--prefix"},
		{"openapi: 3.1.0\n" + paths, Options{Prefix: "a"}, "--base-url"},
		{head + paths, Options{Prefix: "a.b"}, "must be a short name"},
		{head + paths, Options{BaseURL: "crm.example"}, "starts with https://"},
		{head + paths, Options{Tags: []string{"y"}}, "the tags are: x"},
		{head + paths, Options{Operations: []string{"y"}}, "no operation is called"},
		{head + paths, Options{Auth: "api_key"}, "--auth-header"},
	} {
		_, err := tryPlan(test.source, test.options, nil)
		contains(t, fmt.Sprint(err), test.want)
	}
}

func TestRemitsOwnDescription(t *testing.T) {
	source, err := os.ReadFile("../../../schemas/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	rules := checked(t, plan(t, string(source), Options{Prefix: "remit", BaseURL: "https://remit.example"}, nil))
	if len(rules.Tools) < 50 {
		t.Errorf("only %d operations were imported", len(rules.Tools))
	}
}

func TestAThousandOperations(t *testing.T) {
	var source strings.Builder
	source.WriteString(head + "paths:\n")
	for i := range 500 {
		fmt.Fprintf(&source, "  /things%d/{id}: {get: {}, put: {requestBody: {content: {application/json: {schema: {type: array}}}}}}\n", i)
	}
	if rules := checked(t, plan(t, source.String(), Options{}, nil)); len(rules.Tools) != 1000 {
		t.Errorf("there are %d tools", len(rules.Tools))
	}
}

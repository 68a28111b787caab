package openapi

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxSchemaBytes limits an imported input_schema, which a model reads whenever it is offered the tool.
	//remit:limit Policies | bytes | The input_schema of an imported operation | The operation is not imported
	maxSchemaBytes = 256 << 10
	// maxSchemaNesting leaves room, within the nesting that a policy may have, for the levels above an input_schema.
	maxSchemaNesting = 58
)

// The places of an input, other than those that OpenAPI has for parameters.
const (
	inPath, inQuery, inHeader = "path", "query", "header"
	inBody, asWholeBody       = "body", "whole_body"
)

// input is one argument of an operation's tool.
type input struct {
	in string
	// name is what the API calls it, and argument is what the tool does.
	name, argument string
	schema         object
	required       bool
	encoding       policy.Encoding
}

// builder makes the entry of one operation.
type builder struct {
	*schemaSet
	op *operation
	// authHeader is the header that carries the API's key, or "".
	authHeader string

	inputs      []*input
	contentType string
	// leftOut says which optional inputs the tool lacks, and why.
	leftOut []string
}

// buildTool returns an operation's entry, without its id and its server.
func (s *Spec) buildTool(op *operation, authHeader string, exceptPaths []string) (tool *policy.Tool, leftOut []string, err error) {
	if !slices.Contains(policy.HTTPMethod("").Choices(), op.method) {
		return nil, nil, fmt.Errorf("the method %s is not supported", op.method)
	}
	if err := apirequest.CheckPath(op.path); err != nil {
		return nil, nil, fmt.Errorf("its path %w", err)
	}
	parameters, body, err := s.inputs(op)
	if err != nil {
		return nil, nil, err
	}
	b := &builder{schemaSet: newSchemaSet(s), op: op, authHeader: authHeader}
	b.addParameters(parameters)
	b.addBody(body)
	if b.err != nil {
		return nil, nil, b.err
	}
	b.nameArguments()

	tool = &policy.Tool{ExecutionType: policy.InternalAPI, Description: op.description(), RiskTier: policy.ReadOnly, Request: b.request()}
	tool.Request.ExceptPaths = exceptPaths
	if faults := apirequest.Check(tool.Request, authHeader); faults != nil {
		return nil, nil, fmt.Errorf("its request cannot be made: %s: %s", faults[0].Field, faults[0].Message)
	}
	schema := b.inputSchema()
	tool.InputSchema, err = encodeSchema(schema)
	if err != nil {
		return nil, nil, err
	}
	if op.method != "GET" && op.method != "HEAD" {
		tool.RiskTier = policy.IrreversibleWrite
	}
	shown := b.shownInputs(asObject(schema["$defs"]))
	tool.Summary = op.summary(tool.Request.Path, shown)
	for _, in := range shown {
		tool.VisibleArguments = append(tool.VisibleArguments, in.argument)
	}

	encoded, _ := json.Marshal([]any{tool.Request, tool.InputSchema, tool.Description}, json.Deterministic(true))
	if strings.Contains(string(encoded), api.SecretPrefix) {
		return nil, nil, errors.New("it contains what looks like the secret of one of Remit's keys")
	}
	sum := sha256.Sum256(encoded)
	tool.OperationHash = hex.EncodeToString(sum[:8])
	return tool, b.leftOut, nil
}

// leaveOut notes an input that Remit cannot send. If the input is required, the operation cannot be imported.
func (b *builder) leaveOut(what string, required bool, cause error) {
	if required {
		b.fail(fmt.Errorf("it requires %s: %w", what, cause))
	}
	b.leftOut = append(b.leftOut, fmt.Sprintf("%s: %v", what, cause))
}

// nameArguments gives each input a name that model APIs accept, and that no other has in any letter case. A field of the
// body keeps its name, and a parameter with the same one gets its place in front, as in path_id.
func (b *builder) nameArguments() {
	taken := map[string]bool{}
	isTaken := func(name string) bool { return taken[strings.ToLower(name)] }
	for _, place := range []string{inBody, asWholeBody, inPath, inQuery, inHeader} {
		for _, in := range b.inputs {
			if in.in != place {
				continue
			}
			name := argumentName(in.name)
			if isTaken(name) {
				name = argumentName(place + "_" + name)
			}
			in.argument = uniqueName(name, isTaken)
			taken[strings.ToLower(in.argument)] = true
		}
	}
}

func (b *builder) request() *policy.Request {
	request := &policy.Request{Method: policy.HTTPMethod(b.op.method), Encoding: map[string]policy.Encoding{}}
	if b.contentType != apirequest.MediaJSON {
		request.ContentType = b.contentType
	}
	placeholders := map[string]string{}
	for _, in := range b.inputs {
		switch in.in {
		case inPath:
			placeholders["{"+in.name+"}"] = "{" + in.argument + "}"
		case inQuery:
			request.Query = append(request.Query, in.argument)
		case inHeader:
			request.Headers = append(request.Headers, in.argument)
		case inBody:
			request.Body = append(request.Body, in.argument)
		case asWholeBody:
			request.WholeBody = in.argument
		}
		encoding := in.encoding
		isNameSent := in.in != inPath || encoding.Style == policy.StyleMatrix
		if isNameSent && in.name != in.argument {
			encoding.Name = in.name
		}
		if encoding != (policy.Encoding{}) {
			request.Encoding[in.argument] = encoding
		}
	}
	request.Path = apirequest.Placeholder.ReplaceAllStringFunc(b.op.path, func(placeholder string) string { return placeholders[placeholder] })
	return request
}

func (b *builder) inputSchema() object {
	properties := object{}
	var required []any
	for _, in := range b.inputs {
		properties[in.argument] = in.schema
		if in.required {
			required = append(required, in.argument)
		}
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		schema["required"] = required
	}
	if defs := b.finish(); len(defs) > 0 {
		schema["$defs"] = defs
	}
	return schema
}

// encodeSchema returns a schema as JSON, if a policy can have it.
func encodeSchema(schema object) ([]byte, error) {
	encoded, err := json.Marshal(schema, json.Deterministic(true))
	switch {
	case err != nil:
		return nil, fmt.Errorf("its schema is not valid: %.300w", err)
	case len(encoded) > maxSchemaBytes:
		return nil, fmt.Errorf("its schema is larger than %d KiB", maxSchemaBytes>>10)
	case nesting(schema) > maxSchemaNesting:
		return nil, fmt.Errorf("its schema nests deeper than %d levels", maxSchemaNesting)
	}
	if _, err := policy.CompileSchema(encoded); err != nil {
		return nil, fmt.Errorf("its schema is not valid: %.300w", err)
	}
	return encoded, nil
}

func nesting(value any) (levels int) {
	for _, member := range asObject(value) {
		levels = max(levels, 1+nesting(member))
	}
	for _, item := range asList(value) {
		levels = max(levels, 1+nesting(item))
	}
	return levels
}

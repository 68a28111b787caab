package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit-gateway/remit/internal/domain/pattern"
	"github.com/remit-gateway/remit/internal/domain/toolschema"
)

const (
	// schemaURL and negatedURL are the names under which the compiler knows a schema and its negation.
	schemaURL  = "remit:///input_schema"
	negatedURL = "remit:///negated"
	// openAPIDialect is the $schema of OpenAPI 3.1, which only adds annotations to draft 2020-12.
	openAPIDialect = "https://spec.openapis.org/oas/3.1/dialect/base"

	// maxDescribedCost is the highest cost of a check whose errors are described. The validator keeps a record of every
	// error with its path, so above this cost it is asked only whether the arguments are valid.
	//remit:limit Policies | units | A schema check that explains its denial | The denial does not say where the error is
	maxDescribedCost = 50_000
	// maxConcurrentCost is the highest cost of a check that may run alongside others. Costlier checks run one at a
	// time, which limits the memory that all checks use together.
	maxConcurrentCost = 5_000
)

// ErrSchemaTooCostly means that the check was given up, so it is not known whether the arguments are valid.
var ErrSchemaTooCostly = errors.New("checking them takes too much work; send fewer values, or nest them less deeply")

// costlyChecks is held during a check that costs more than maxConcurrentCost.
var costlyChecks sync.Mutex

// Schema is a compiled input_schema.
type Schema struct {
	root *jsonschema.Schema
	// negated is {"not": root}. It gives a verdict cheaply, because the validator records no errors under a "not".
	negated  *jsonschema.Schema
	patterns *pattern.Set
}

// CompileSchema compiles a JSON Schema, as draft 2020-12 unless it names another. Formats are enforced. It loads no
// file or URL, so a $ref must point inside the schema. A schema that mixes drafts is converted to 2020-12.
func CompileSchema(source []byte) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	if object, isObject := document.(map[string]any); isObject && object["$schema"] == openAPIDialect {
		delete(object, "$schema")
	}
	schema, err := compileDocument(document)
	if err != nil && toolschema.Upgrade(document) {
		schema, err = compileDocument(document)
	}
	if _, outside := errors.AsType[*jsonschema.LoadURLError](err); outside {
		return nil, errors.New("a $ref must point inside the schema, and $schema must name draft 4, 6, 7, 2019-09 or 2020-12")
	}
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), schemaURL, "")), " "))
	}
	return schema, nil
}

func compileDocument(document any) (*Schema, error) {
	patterns := new(pattern.Set)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return patterns.Compile(source) })
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, err
	}
	if err := compiler.AddResource(negatedURL, map[string]any{"not": map[string]any{"$ref": schemaURL}}); err != nil {
		return nil, err
	}
	negated, err := compiler.Compile(negatedURL)
	addShortcuts(root, map[*jsonschema.Schema]bool{})
	return &Schema{root: root, negated: negated, patterns: patterns}, err
}

// Check returns an error if the arguments do not satisfy the schema. The message quotes only the schema, because the
// arguments may hold secrets. It is also an error if the check would cost more than MaxSchemaCost, or if a pattern
// reaches its limits, even under a "not".
func (s *Schema) Check(arguments map[string]any) error {
	var cost costCounter
	if s.patterns.Run(func() { cost.descend(s.root, arguments) }) != nil {
		return errPatternTooCostly
	}
	if cost.isOver() {
		return ErrSchemaTooCostly
	}
	if cost.units > maxConcurrentCost {
		costlyChecks.Lock()
		defer costlyChecks.Unlock()
	}
	var invalid error
	if s.patterns.Run(func() { invalid = s.validate(arguments, cost.units) }) != nil {
		return errPatternTooCostly
	}
	return invalid
}

var errPatternTooCostly = errors.New("a pattern takes too much work on these arguments")

// validate runs the validator on arguments whose cost has been counted.
func (s *Schema) validate(arguments map[string]any, cost int) error {
	const maxListed = 3 // errors in one message
	if cost > maxDescribedCost {
		if s.negated.Validate(arguments) == nil {
			return errors.New("arguments must satisfy the schema, and are too large to say where they do not")
		}
		return nil
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](s.root.Validate(arguments))
	if !failed {
		return nil
	}
	messages := slices.Compact(slices.Sorted(slices.Values(describeFailure(failure))))
	return errors.New(strings.Join(messages[:min(len(messages), maxListed)], "; "))
}

// describeFailure returns one message for each keyword that failed. It descends only through errors that group others,
// so a failed anyOf or oneOf is one message.
func describeFailure(failure *jsonschema.ValidationError) (messages []string) {
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			messages = append(messages, describeFailure(cause)...)
		}
	}
	if messages != nil {
		return messages
	}
	_, place, _ := strings.Cut(failure.SchemaURL, "#")
	place = strings.NewReplacer("/properties/", ".", "/items", "[]", "/", ".").Replace(place)
	return []string{fmt.Sprintf("arguments%s %.300s", place, describeRequirement(failure.ErrorKind))}
}

func describeRequirement(violation jsonschema.ErrorKind) string {
	switch violation := violation.(type) {
	case *kind.Required:
		return "must have " + strings.Join(violation.Missing, ", ")
	case *kind.Type:
		return "must be of type " + strings.Join(violation.Want, " or ")
	case *kind.Enum:
		wanted, _ := json.Marshal(violation.Want, json.Deterministic(true)) // it was decoded from JSON
		return "must be one of " + string(wanted)
	case *kind.AdditionalProperties:
		return "must have no keys but those in the schema"
	case *kind.Minimum:
		return "must be at least " + violation.Want.RatString()
	case *kind.Maximum:
		return "must be at most " + violation.Want.RatString()
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", violation.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", violation.Want)
	case *kind.Pattern:
		return "must match " + violation.Want
	case *kind.Format:
		return "must have the format " + violation.Want
	default:
		if keywords := violation.KeywordPath(); len(keywords) > 0 {
			return "must satisfy the schema's " + keywords[0]
		}
		return "must satisfy the schema"
	}
}

package policy

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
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
	schemaURL, negatedURL = "remit:///input_schema", "remit:///negated"
	// openAPIDialect is draft 2020-12 with some annotations more.
	openAPIDialect = "https://spec.openapis.org/oas/3.1/dialect/base"

	// The validator keeps a record of each fault, with its path. Past maxDescribedCost it is asked only for its verdict.
	maxDescribedCost = 50_000
	// Checks that cost more than maxConcurrentCost run one at a time, which bounds the memory of all together.
	maxConcurrentCost = 5_000
)

// ErrSchemaTooCostly means that it is not known whether the arguments fit.
var ErrSchemaTooCostly = errors.New("checking them takes too much work; send fewer values, or nest them less deeply")

var costlyChecks sync.Mutex

// Schema is a compiled input_schema.
type Schema struct {
	root *jsonschema.Schema
	// negated is {"not": root}. Under a not, the validator describes no fault.
	negated  *jsonschema.Schema
	patterns *pattern.Set
}

// CompileSchema compiles a JSON Schema, of draft 2020-12 unless it says otherwise. Formats are enforced.
// It reads no file and no address, so a $ref must point inside the schema.
// A schema that mixes drafts is read as 2020-12, with the older forms respelled.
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
	} else if err != nil {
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
	return &Schema{root, negated, patterns}, err
}

// Check says how arguments fail the schema, in words taken from the schema alone.
// Arguments that cost more than MaxSchemaCost fail too, as do those on which a pattern runs into its limits, even under a not.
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
	var fault error
	if s.patterns.Run(func() { fault = s.validate(arguments, cost.units) }) != nil {
		return errPatternTooCostly
	}
	return fault
}

var errPatternTooCostly = errors.New("a pattern takes too much work on these arguments")

func (s *Schema) validate(arguments map[string]any, cost int) error {
	const maxFaults = 3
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
	faults := slices.Compact(slices.Sorted(slices.Values(describeFailure(failure))))
	return errors.New(strings.Join(faults[:min(len(faults), maxFaults)], "; "))
}

func describeFailure(failure *jsonschema.ValidationError) (faults []string) {
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			faults = append(faults, describeFailure(cause)...)
		}
	}
	if faults != nil {
		return faults
	}
	_, place, _ := strings.Cut(failure.SchemaURL, "#")
	place = strings.NewReplacer("/properties/", ".", "/items", "[]", "/", ".").Replace(place)
	return []string{fmt.Sprintf("arguments%s %.300s", place, demand(failure.ErrorKind))}
}

func demand(broken jsonschema.ErrorKind) string {
	switch broken := broken.(type) {
	case *kind.Required:
		return "must have " + strings.Join(broken.Missing, ", ")
	case *kind.Type:
		return "must be of type " + strings.Join(broken.Want, " or ")
	case *kind.Enum:
		wanted, _ := json.Marshal(broken.Want, json.Deterministic(true)) // it was decoded from JSON
		return "must be one of " + string(wanted)
	case *kind.AdditionalProperties:
		return "must have no keys but those in the schema"
	case *kind.Minimum:
		return "must be at least " + broken.Want.RatString()
	case *kind.Maximum:
		return "must be at most " + broken.Want.RatString()
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", broken.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", broken.Want)
	case *kind.Pattern:
		return "must match " + broken.Want
	case *kind.Format:
		return "must have the format " + broken.Want
	default:
		if keywords := broken.KeywordPath(); len(keywords) > 0 {
			return "must satisfy the schema's " + keywords[0]
		}
		return "must satisfy the schema"
	}
}

// Names is what a schema says about the keys at one place in the arguments. Arrays are seen through.
type Names struct{ schemas []*jsonschema.Schema }

// Names starts at the arguments' own object.
func (s *Schema) Names() Names { return Names{}.with(s.root) }

// with adds a schema, and every schema that applies at the same place or to the elements of an array there.
func (n Names) with(schema *jsonschema.Schema) Names {
	if schema == nil || slices.Contains(n.schemas, schema) {
		return n
	}
	n.schemas = append(n.schemas, schema)
	items, _ := schema.Items.(*jsonschema.Schema)
	for _, part := range slices.Concat(
		[]*jsonschema.Schema{schema.Ref, schema.Then, schema.Else, schema.Items2020, items},
		schema.AllOf, schema.AnyOf, schema.OneOf, schema.PrefixItems,
	) {
		n = n.with(part)
	}
	return n
}

// Declared lists the keys that the schema names here, in order.
func (n Names) Declared() (names []string) {
	for _, schema := range n.schemas {
		names = slices.AppendSeq(append(names, schema.Required...), maps.Keys(schema.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Under moves to the value of a key.
func (n Names) Under(key string) (under Names) {
	for _, schema := range n.schemas {
		under = under.with(schema.Properties[key])
	}
	return under
}

// Lacks returns the first key of a path that is not among those that the schema lists there, and that list.
// Where it lists none, or describes further keys by a pattern or a schema, any key is possible.
func (s *Schema) Lacks(path []string) (key string, declared []string, lacks bool) {
	names := s.Names()
	for _, key := range path {
		declared := names.Declared()
		if !slices.Contains(declared, key) {
			return key, declared, len(declared) > 0 && !slices.ContainsFunc(names.schemas, describesOtherKeys)
		}
		names = names.Under(key)
	}
	return "", nil, false
}

func describesOtherKeys(schema *jsonschema.Schema) bool {
	_, described := schema.AdditionalProperties.(*jsonschema.Schema)
	return described || len(schema.PatternProperties) > 0
}

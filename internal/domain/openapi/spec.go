// Package openapi turns the operations of an OpenAPI description into entries of a policy.
//
// It reads only what a request needs, and one operation at a time, so that a fault elsewhere in a description costs at
// most the operations that it touches. It does no I/O, and so follows no $ref out of the description.
//
// Where things are:
//
//   - read.go and spec.go: reading a description, and listing its operations
//   - swagger.go: the differences of Swagger 2.0
//   - plan.go: which entries to add, given those that a policy has
//   - servers.go: the URL and the credential of each operation
//   - tool.go, parameters.go and body.go: one operation's entry
//   - schema.go and merge.go: its input_schema
//   - routes.go: the paths that a value could be taken for
//   - names.go and text.go: ids, descriptions and summaries
package openapi

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxRefChain limits how many references may lead one to the next, which stops those that form a circle.
const maxRefChain = 32

type object = map[string]any

// asObject, asList and asText return the zero value for a value of another kind.
func asObject(value any) object {
	found, _ := value.(object)
	return found
}

func asList(value any) []any {
	found, _ := value.([]any)
	return found
}

// asText also accepts a number or a boolean, which is what YAML makes of some text that is not in quotes.
func asText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case jsontext.Value:
		return string(value)
	case bool:
		return strconv.FormatBool(value)
	default:
		return ""
	}
}

func isTrue(value any) bool { return asText(value) == "true" }

func sortedKeys[V any](members map[string]V) []string { return slices.Sorted(maps.Keys(members)) }

// addMissing copies the members that target lacks.
func addMissing(target, source object) {
	for name, value := range source {
		if _, present := target[name]; !present {
			target[name] = value
		}
	}
}

// Spec is an OpenAPI description.
type Spec struct {
	root      object
	isSwagger bool
}

// lookUp returns what a $ref points to.
func (s *Spec) lookUp(ref string) (any, error) {
	pointer, isLocal := strings.CutPrefix(ref, "#/")
	if !isLocal {
		return nil, fmt.Errorf("the $ref %.200q points outside the description; bundle the description into one file", ref)
	}
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	var value any = s.root
	for token := range strings.SplitSeq(pointer, "/") {
		token = strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
		if index, err := strconv.Atoi(token); err == nil && index >= 0 && index < len(asList(value)) {
			value = asList(value)[index]
		} else {
			value = asObject(value)[token]
		}
	}
	if value == nil {
		return nil, fmt.Errorf("the $ref %.200q points to nothing", ref)
	}
	return value, nil
}

// resolve follows references until it reaches an object that is not one.
func (s *Spec) resolve(value any) (_ object, err error) {
	for range maxRefChain {
		ref, isRef := asObject(value)["$ref"].(string)
		if !isRef {
			return asObject(value), nil
		}
		value, err = s.lookUp(ref)
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("its references form a circle, or a chain of more than %d", maxRefChain)
}

// operation is one method of one path.
type operation struct {
	method, path string
	segments     []segment
	// fields is the operation's own object, and item is that of its path.
	fields, item object
	// err is set if the path's object cannot be read. The method is then "".
	err error
}

var methods = strings.Fields("get head post put patch delete options trace query")

// operations lists the operations by their paths.
func (s *Spec) operations() (all []*operation) {
	paths := asObject(s.root["paths"])
	for _, path := range sortedKeys(paths) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := s.resolve(paths[path])
		if err != nil {
			all = append(all, &operation{path: path, err: err})
		}
		for _, key := range sortedKeys(item) {
			if slices.Contains(methods, strings.ToLower(key)) {
				all = append(all, &operation{
					method: strings.ToUpper(key), path: path, segments: splitPath(path),
					fields: asObject(item[key]), item: item,
				})
			}
		}
	}
	return all
}

func (o *operation) String() string { return strings.TrimSpace(o.method + " " + o.path) }

func (o *operation) id() string { return asText(o.fields["operationId"]) }

func (o *operation) tags() (tags []string) {
	for _, tag := range asList(o.fields["tags"]) {
		tags = append(tags, asText(tag))
	}
	return tags
}

// inputs returns an operation's parameters, with those of its path that it does not override, and its request body, which
// is nil if it has none.
func (s *Spec) inputs(op *operation) (parameters []object, body object, err error) {
	for _, listed := range slices.Concat(asList(op.item["parameters"]), asList(op.fields["parameters"])) {
		parameter, err := s.resolve(listed)
		if err != nil {
			return nil, nil, err
		}
		parameters = slices.DeleteFunc(parameters, func(earlier object) bool { return parameterKey(earlier) == parameterKey(parameter) })
		parameters = append(parameters, parameter)
	}
	if s.isSwagger {
		parameters, body = s.upgradeInputs(op, parameters)
		return parameters, body, nil
	}
	body, err = s.resolve(op.fields["requestBody"])
	return parameters, body, err
}

func parameterKey(parameter object) string {
	in, name := asText(parameter["in"]), asText(parameter["name"])
	if in == "header" {
		name = strings.ToLower(name)
	}
	return in + " " + name
}

package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

const (
	// MaxBytes limits the size of a description.
	//remit:limit Policies | bytes | An OpenAPI description
	MaxBytes = 64 << 20
	// maxValues limits the values in a description once its YAML aliases are expanded.
	//remit:limit Policies | count | Values in an OpenAPI description, with its aliases expanded
	maxValues = 5_000_000
	// maxNesting limits how deeply a description nests, which also stops an alias that contains itself.
	//remit:limit Policies | levels | Nesting of an OpenAPI description
	maxNesting = 200
)

// Read reads an OpenAPI 3 or Swagger 2.0 description, in YAML or JSON.
func Read(source []byte) (*Spec, error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, err
	}
	value, err := new(reader).read(source)
	if err != nil {
		return nil, err
	}
	root := asObject(value)
	version := asText(root["openapi"])
	spec := &Spec{root: root, isSwagger: strings.HasPrefix(asText(root["swagger"]), "2")}
	switch {
	case version == "" && !spec.isSwagger:
		return nil, errors.New(`it is not an OpenAPI description, which has a line such as "openapi: 3.1.0" or "swagger: '2.0'"`)
	case !strings.HasPrefix(version, "3") && !spec.isSwagger:
		return nil, fmt.Errorf("it is OpenAPI %.20s, and Remit reads OpenAPI 3 and Swagger 2.0", version)
	case len(asObject(root["paths"])) == 0:
		return nil, errors.New("it has no paths, and so no operations")
	}
	return spec, nil
}

// reader decodes a file into maps, slices, strings, bools, nil and, for numbers, jsontext.Value. Keys and dates stay
// text, and numbers keep their digits.
type reader struct{ values int }

func (r *reader) read(source []byte) (any, error) {
	// The YAML parser rejects some valid JSON, such as an emoji that is escaped as a surrogate pair.
	if jsontext.Value(source).IsValid() {
		return r.fromJSON(jsontext.NewDecoder(bytes.NewBuffer(source)))
	}
	var found any
	for documents := yaml.NewDecoder(bytes.NewReader(source)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it is not valid YAML or JSON: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), policyfile.SyntaxHints(source))
		}
		value, err := r.fromYAML(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case value != nil && found != nil:
			return nil, fmt.Errorf("a second YAML document starts at line %d; put each description in a file of its own", document.Line)
		case value != nil:
			found = value
		}
	}
}

func (r *reader) count(depth int) error {
	r.values++
	if r.values > maxValues || depth > maxNesting {
		return fmt.Errorf("it has more than %d values, or nests deeper than %d levels", maxValues, maxNesting)
	}
	return nil
}

func (r *reader) fromJSON(decoder *jsontext.Decoder) (any, error) {
	if err := r.count(decoder.StackDepth()); err != nil {
		return nil, err
	}
	token, _ := decoder.ReadToken() // the text is valid
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return jsontext.Value(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case 'n':
		return nil, nil
	}
	isObject := token.Kind() == '{'
	items := []any{}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		item, err := r.fromJSON(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := decoder.ReadToken()
	if !isObject {
		return items, err
	}
	members := object{}
	for pair := range slices.Chunk(items, 2) {
		members[asText(pair[0])] = pair[1]
	}
	return members, err
}

func (r *reader) fromYAML(node *yaml.Node, depth int) (any, error) {
	if err := r.count(depth); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.fromYAML(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.fromMapping(node, depth)
	case yaml.SequenceNode:
		items := []any{}
		for _, child := range node.Content {
			item, err := r.fromYAML(child, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return nil, nil
	case tag == "!!bool":
		return strings.EqualFold(node.Value, "true"), nil
	case (tag == "!!int" || tag == "!!float") && jsontext.Value(node.Value).IsValid():
		return jsontext.Value(node.Value), nil
	default:
		return node.Value, nil
	}
}

func (r *reader) fromMapping(node *yaml.Node, depth int) (any, error) {
	members := object{}
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		value, err := r.fromYAML(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		_, isRepeated := members[key.Value]
		switch {
		case key.ShortTag() == "!!merge":
			merged = append(append(merged, value), asList(value)...)
		case isRepeated:
			return nil, fmt.Errorf("line %d repeats the key %.100q; remove one of the two, or join them", key.Line, key.Value)
		default:
			members[key.Value] = value
		}
	}
	for _, source := range merged {
		addMissing(members, asObject(source))
	}
	return members, nil
}

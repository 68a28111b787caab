package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

var yamlError = regexp.MustCompile(`^(?s)yaml: (?:line (\d+): )?(.*)$`)

// parse returns the file's one document, or nil once it has reported why there is none.
func parse(source []byte, faults *findings) *yaml.Node {
	// The YAML parser takes nearly all JSON, but not an emoji written as two escapes, as many encoders write it.
	if lenient := jsontext.AllowDuplicateNames(true); jsontext.Value(source).IsValid(lenient) {
		return (&jsonReader{source: source, decoder: jsontext.NewDecoder(bytes.NewBuffer(source), lenient), line: 1}).node()
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				faults.addf("", "the file is empty; a policy starts with \"version: 1\"")
			}
			return root
		case err != nil:
			reportSyntax(err, source, faults)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			faults.lines[""] = document.Line
			faults.addf("", "a second YAML document starts here; a policy is one document, so remove the ---")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// slips are what pasting and editors leave in a file, where the parser's own message would not name the cause.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, and YAML takes only spaces"},
	{regexp.MustCompile(`(?m)(^ *|:|-)\x{a0}`), "has a no-break space, where a plain one is needed"},
	{regexp.MustCompile(`(?m)^\s*//`), "has a // comment; comments start with #"},
}

func reportSyntax(err error, source []byte, faults *findings) {
	cause := err.Error()
	if parts := yamlError.FindStringSubmatch(cause); parts != nil {
		faults.lines[""], _ = strconv.Atoi(parts[1]) // 0 if the parser gives no line
		cause = parts[2]
	}
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(source); at != nil {
			cause += fmt.Sprintf(" (line %d %s)", bytes.Count(source[:at[1]], []byte("\n"))+1, slip.advice)
		}
	}
	faults.addf("", "this is not valid YAML or JSON: %s", cause)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// jsonReader turns valid JSON into the nodes that the same YAML would give.
type jsonReader struct {
	source  []byte
	decoder *jsontext.Decoder
	offset  int64
	line    int
}

var jsonTags = map[jsontext.Kind]string{'"': "!!str", '0': "!!float", 't': "!!bool", 'f': "!!bool", 'n': "!!null"}

// node returns the next value, or nil at the end of an object or array.
func (r *jsonReader) node() *yaml.Node {
	token, err := r.decoder.ReadToken()
	if err != nil || token.Kind() == '}' || token.Kind() == ']' {
		return nil
	}
	r.line += bytes.Count(r.source[r.offset:r.decoder.InputOffset()], []byte("\n"))
	r.offset = r.decoder.InputOffset()
	if tag, scalar := jsonTags[token.Kind()]; scalar {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: token.String(), Line: r.line}
	}
	node := &yaml.Node{Kind: yaml.SequenceNode, Line: r.line}
	if token.Kind() == '{' {
		node.Kind = yaml.MappingNode
	}
	for child := r.node(); child != nil; child = r.node() {
		node.Content = append(node.Content, child)
	}
	return node
}

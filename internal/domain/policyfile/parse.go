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

// parse returns the root node of the file's only document. If there is none, or more than one, it reports an error and
// returns nil.
func parse(source []byte, errs *findings) *yaml.Node {
	// JSON has its own reader, because the YAML parser rejects a character that is escaped as a surrogate pair, which is
	// how many JSON encoders write an emoji. Duplicate keys pass here, so that they are later reported with their lines.
	allowDuplicates := jsontext.AllowDuplicateNames(true)
	if jsontext.Value(source).IsValid(allowDuplicates) {
		reader := &jsonReader{source: source, decoder: jsontext.NewDecoder(bytes.NewBuffer(source), allowDuplicates), line: 1}
		return reader.node()
	}
	var root *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(source))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				errs.addf("", "the file is empty; a policy starts with \"version: 1\"")
			}
			return root
		case err != nil:
			reportSyntax(err, source, errs)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
			// An empty document, as after a final ---, is ignored.
		case root != nil:
			errs.lines[""] = document.Line
			errs.addf("", "a second YAML document starts here; a policy is one document, so remove the ---")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// commonMistakes lists what pasting and editors leave in a file, and for which the YAML parser's message does not name
// the cause.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, and YAML takes only spaces"},
	{regexp.MustCompile(`(?m)(^ *|:|-)\x{a0}`), "has a no-break space, where a plain one is needed"},
	{regexp.MustCompile(`(?m)^\s*//`), "has a // comment; comments start with #"},
}

func reportSyntax(err error, source []byte, errs *findings) {
	cause := err.Error()
	if parts := yamlError.FindStringSubmatch(cause); parts != nil {
		errs.lines[""], _ = strconv.Atoi(parts[1]) // 0 if the parser gives no line
		cause = parts[2]
	}
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindIndex(source); at != nil {
			cause += fmt.Sprintf(" (line %d %s)", bytes.Count(source[:at[1]], []byte("\n"))+1, mistake.advice)
		}
	}
	errs.addf("", "this is not valid YAML or JSON: %s", cause)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// jsonReader converts valid JSON into the nodes that the YAML parser would give for it.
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
